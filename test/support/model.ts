import { APICallError, type LanguageModelV4, type LanguageModelV4StreamPart } from "@ai-sdk/provider";
import { findPromptProblem } from "../../src/testing/check-prompt.ts";
import { scriptedModel, type ScriptRequest, type ScriptStep } from "../../src/testing/index.ts";
import { Log, SignalWatch } from "./log.ts";

type Command = { step: ScriptStep } | { refuse: unknown } | { break: unknown } | { end: true };
type Finish = Extract<ScriptStep, { finish: unknown }>;

/** One request to the mock model, which the test answers chunk by chunk. Nothing is sent until the test says so. */
export class MockReply {
  readonly request: ScriptRequest;
  readonly #commands = new Log<Command>("command");
  readonly #signal: SignalWatch;

  constructor(request: ScriptRequest) {
    this.request = request;
    this.#signal = new SignalWatch(request.abortSignal);
  }

  /** The generation id. */
  get id() {
    return this.request.id;
  }

  get prompt() {
    return this.request.prompt;
  }

  /** The whole prompt as JSON, to match against. */
  get json() {
    return JSON.stringify(this.prompt);
  }

  /** The text of every tool answer in the prompt, oldest first. */
  get answers() {
    return this.request.answers.map(({ text }) => text);
  }

  get tools() {
    return this.request.tools?.map(({ name }) => name) ?? [];
  }

  /** Whether the runtime has closed the connection. */
  get isClosed() {
    return this.#signal.fired;
  }

  closed() {
    return this.#signal.wait("the model's connection to close");
  }

  /** Sends the generation id and no content. */
  begin() {
    return this.send({ type: "ping" });
  }

  send(...steps: (ScriptStep | LanguageModelV4StreamPart)[]) {
    for (const step of steps) this.#commands.push({ step });
    return this;
  }

  text(...deltas: string[]) {
    return this.send(...deltas);
  }

  reasoning(reasoning: string) {
    return this.send({ reasoning });
  }

  /** Ends the reply: as `tool-calls` if it made any, with 100 tokens in and 10 out. */
  finish(finish?: Finish["finish"], usage?: Omit<Finish, "finish">) {
    this.#commands.push(finish === undefined ? { end: true } : { step: { finish, ...usage } });
    return this;
  }

  /** Sends the text and finishes. */
  say(text: string) {
    return this.text(text).finish();
  }

  /** Calls each tool, by name or as `[name, input]`, and finishes. */
  call(...calls: (string | [string, unknown])[]) {
    return this.send(...calls.map((to) => (Array.isArray(to) ? { call: to[0], input: to[1] } : { call: to }))).finish();
  }

  /** Answers the request with an HTTP error, or rejects it with any error. It must be the first thing done. */
  refuse(status: number | Error, message = "Refused", responseHeaders?: Record<string, string>) {
    const request = { url: "mock", requestBodyValues: undefined };
    const refuse =
      status instanceof Error ? status : new APICallError({ ...request, statusCode: status, message, responseHeaders });
    this.#commands.push({ refuse });
    return this;
  }

  /** Makes the stream throw, as a lost connection does. */
  break(error: unknown = new Error("Network connection lost.")) {
    this.#commands.push({ break: error });
    return this;
  }

  /** Runs inside the session. Like the worst providers, it does not end its stream when its signal fires. */
  async runCommands() {
    const take = () => this.#commands.take(() => this.isClosed);
    const first = await take();
    if ("refuse" in first) throw first.refuse;
    return (async function* () {
      for (let command: Command = first; !("end" in command); command = await take()) {
        if ("step" in command) yield command.step;
        else throw "break" in command ? command.break : command.refuse;
      }
    })();
  }
}

export type MockModel = ReturnType<typeof mockModel>;

/** A model that the test drives. `faults` lists the malformed prompts that it refused. */
export function mockModel({ modelId = "mock" } = {}) {
  const replies = new Log<MockReply>("model request");
  const faults: string[] = [];
  const scripted = scriptedModel((request) => {
    const reply = new MockReply(request);
    replies.push(reply);
    return reply.runCommands();
  });
  const model: LanguageModelV4 = {
    ...scripted,
    modelId,
    doStream(options) {
      const fault = findPromptProblem(options.prompt);
      if (fault) faults.push(fault);
      return scripted.doStream(options);
    },
  };
  const next = () =>
    replies.next().catch((error: unknown) => {
      throw faults.length ? new Error(`The model refused a malformed prompt: ${faults.join("; ")}`) : error;
    });
  return { ...model, faults, requests: replies.all, next };
}

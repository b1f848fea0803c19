// A provider that keeps its own record of what it billed, and fails in the ways that real ones do.
import {
  APICallError,
  type LanguageModelV4,
  type LanguageModelV4StreamPart as Part,
  type LanguageModelV4StreamResult,
} from "@ai-sdk/provider";
import type { Outcome, Why } from "./auxiliary.ts";
import type { SimObject } from "./object.ts";
import type { Purpose } from "./monitor.ts";
import { checkRound } from "./round-options.ts";
import type { SeenRun } from "./seen.ts";
import { checkTypedRequest, typedReply } from "./typed-answers.ts";
import { IDLE_MS } from "./tool-kinds.ts";
import { tokensIn } from "./prompts.ts";

/** What the provider really bills for one request. */
export interface Generation {
  lookUps?: number;
  run: SeenRun;
  /** The session was sent its end while it still listened, and no crash undid that. */
  finished?: boolean;
  inputTokens: number;
  outputTokens: number;
}

/** A request that has reached the provider. */
interface ModelRequest {
  purpose: Purpose;
  run: SeenRun;
  signal: AbortSignal;
  outcome: Outcome;
}

const REASONS = { 400: "invalid", 401: "unauthorized", 503: "other" } as const;

/** The model that `prepareRound` has chosen stands in the main model's place, and goes by its id. */
export function modelFor(
  object: SimObject,
  name: "main" | "chosen" | "fallback" | "summarizer" | "vision",
): LanguageModelV4 {
  const modelId = name === "chosen" ? "main" : name;
  const { world, monitor } = object;
  return {
    specificationVersion: "v4",
    provider: "sim",
    modelId,
    supportedUrls: {},
    doGenerate: () => Promise.reject(new Error("The runtime only streams.")),
    doStream(options) {
      const { prompt, abortSignal } = options;
      const signal = abortSignal!;
      // The agent has no instructions, so only a request for a summary has a system message.
      const purpose = modelId === "vision" ? "description" : prompt[0]?.role === "system" ? "summary" : "reply";
      return world.request(object, `the model, for a ${purpose},`, () => {
        const { run, outcome } = monitor.requested(purpose, modelId, prompt, signal);
        if (purpose === "reply") checkTypedRequest(world, run, options);
        if (purpose === "reply" && world.setup.prepareRound && !monitor.depth) checkRound(world, run, name, options);
        const request = { purpose, run, signal, outcome } as const;
        if (purpose !== "reply") watchAuxiliary(object, request);
        else watchReply(object, request);
        return () => {
          const { providerLimit, flagged, fallback } = world.setup;
          if (purpose === "reply" && providerLimit && tokensIn(prompt) > providerLimit)
            throw refusal(object, request, 400, "too long");
          if (flagged && JSON.stringify(prompt).includes(flagged)) throw refusal(object, request, 400, "invalid");
          const odds = { 400: flagged ? 0 : 2, 401: fallback ? 1 : 0, 503: fallback ? 6 : 2 };
          const status = world.random.weighted({ 200: purpose === "reply" ? 30 : 15, ...odds });
          if (status === "200") return streamFor(object, request);
          throw refusal(object, request, Number(status), REASONS[status]);
        };
      });
    },
  };
}

function refusal(object: SimObject, request: ModelRequest, statusCode: number, why: Why) {
  if (why === "invalid") request.run.wasRefused = true;
  if (!request.signal.aborted) object.record(() => request.outcome.failed(why));
  const message = why === "too long" ? "The prompt is too long" : `Refused with ${statusCode}`;
  return new APICallError({ statusCode, message, url: "sim", requestBodyValues: undefined });
}

/** A reply that is cut off after this long may have timed out, which counts as its model's failure. */
function watchReply(object: SimObject, { signal }: ModelRequest) {
  const began = object.world.now;
  signal.addEventListener("abort", () => {
    if (object.world.now - began >= IDLE_MS) object.record(() => object.monitor.conversation.tries.mayHaveFailed());
  });
}

/** Tells a request that timed out, which has failed, from one that a stop or a crash cut. */
function watchAuxiliary(object: SimObject, { purpose, run, signal, outcome }: ModelRequest) {
  const { world } = object;
  const began = world.now;
  const crashed = () => world.reached(`a ${purpose} cut by a crash`);
  const aborted = () => {
    object.crashListeners.delete(crashed);
    const isLate = world.now - began >= IDLE_MS;
    object.record(() => {
      if (run.stop) return world.reached(`a ${purpose} stopped`);
      if (!isLate) return;
      outcome.failed("other");
      world.reached(`a ${purpose} timed out`);
    });
  };
  object.crashListeners.add(crashed);
  signal.addEventListener("abort", aborted);
}

function streamFor(object: SimObject, { purpose, run, signal, outcome }: ModelRequest) {
  const { world, runtime } = object;
  const id = world.uniqueWord("generation");
  const bill: Generation = { run, inputTokens: 100 + world.generations.size, outputTokens: 0 };
  world.generations.set(id, bill);
  const stream = new PartStream();
  const isOver = () => signal.aborted || object.runtime !== runtime;

  let text = "";
  const write = () => {
    const word = world.uniqueWord(purpose === "reply" ? "word" : purpose);
    const opening = () =>
      run.sent?.outputSchema ? typedReply(world, world.sometimesLong(word)) : world.sometimesLong(word);
    const delta = purpose === "reply" && !text ? opening() : word;
    text += delta;
    bill.outputTokens++;
    stream.send({ type: "text-delta", id: "text", delta });
    world.later(goOn, isOver);
  };
  const finish = (unified: "stop" | "tool-calls" | "length") => {
    const usage = {
      inputTokens: { total: bill.inputTokens, noCache: undefined, cacheRead: undefined, cacheWrite: undefined },
      outputTokens: { total: bill.outputTokens, text: undefined, reasoning: undefined },
    };
    object.record(() => {
      bill.finished = true;
      outcome.finished(text);
      if (purpose === "summary" && unified === "length") outcome.failed("other");
    });
    stream.send({ type: "finish", finishReason: { unified, raw: unified }, usage }, undefined);
  };
  const call = () => {
    const tools = purpose === "reply" ? world.setup.callsFor(object.monitor.depth, run.replies.length + 1) : [];
    for (const toolName of tools) {
      const input = JSON.stringify({ task: world.sometimesLong(world.uniqueWord("task")) });
      // Like some real providers, it gives every call the same id.
      stream.send({ type: "tool-call", toolCallId: "0", toolName, input });
    }
    return tools.length;
  };
  const steps = {
    finishes: () => finish(call() ? "tool-calls" : "stop"),
    writes: write,
    "runs out of tokens"() {
      call();
      finish("length");
    },
    "ends early"() {
      call();
      object.record(() => outcome.failed("other"));
      stream.send(undefined);
    },
    stalls: () => {},
  };
  const goOn = () => {
    const step = world.random.weighted({
      finishes: 40,
      writes: 6,
      "runs out of tokens": 1,
      "ends early": 3,
      stalls: 1,
    });
    return object.turn(`the model ${step}`, steps[step]);
  };

  stream.send({ type: "response-metadata", id });
  write();
  return { stream: stream } as unknown as LanguageModelV4StreamResult;
}

/** As much of a stream as a reader needs. Node's own would take a large share of a schedule's time. */
class PartStream {
  readonly #parts: (Part | undefined)[] = [];
  #wake?: () => void;

  /** `undefined` ends the stream. */
  send(...parts: (Part | undefined)[]) {
    this.#parts.push(...parts);
    this.#wake?.();
  }

  getReader() {
    return this;
  }

  async read() {
    if (!this.#parts.length) await new Promise<void>((wake) => (this.#wake = wake));
    const value = this.#parts.shift();
    return { done: !value, value };
  }

  async cancel() {
    this.send(undefined);
  }
}

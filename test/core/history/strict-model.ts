// A model that enforces a rule on its prompts, and says so in one of the ways that providers do.
import { APICallError } from "@ai-sdk/provider";
import type { AgentOptions } from "../../../src/agent/options.ts";
import type { RunInput } from "../../../src/protocol/shapes/input.ts";
import { scriptedModel, type ScriptReply, type ScriptRequest } from "../../../src/testing/index.ts";
import { manualTool, start, until } from "../../support/index.ts";

export type Rule = (json: string, request: ScriptRequest) => boolean;

export const status =
  (statusCode: number, message = "No.") =>
  (): never => {
    throw new APICallError({ statusCode, message, url: "mock", requestBodyValues: undefined });
  };

export const REFUSALS = {
  "a 400": status(400),
  "a 403": status(403),
  "a 409": status(409),
  "a 422 with no words": status(422, ""),
  "an error in the stream": (): ScriptReply => [{ type: "error", error: { message: "No.", code: 400 } }],
};
export const filtered = (): ScriptReply => [{ finish: "content-filter" }];
export const tooLong = status(400, "The prompt is too long.");

export const flagged: Rule = (json) => json.includes("FLAGGED");
export const longerThan = (chars: number) => (json: string) => json.length > chars;

/** A PDF whose base64 is the same in any prompt. */
export const pdf = (name: string, bytes = 30) => ({
  type: "file" as const,
  mediaType: "application/pdf",
  data: btoa(`%PDF-1.4 ${name} `.padEnd(bytes, "~")),
});

export const png = (name: string) => ({
  type: "file" as const,
  mediaType: "image/png",
  data: btoa(`\x89PNG\r\n\x1a\n ${name}`),
});

export const saying = (text: string, ...files: ReturnType<typeof pdf>[]): RunInput => [
  { type: "text", text },
  ...files,
];

/** `refuses` is the rule, and `script` the replies to come, after which it says "OK". Tests may change both. */
export function strictModel(refuses: Rule, refusal: () => ScriptReply = status(400), modelId = "strict") {
  const provider = { refuses, refusal, script: [] as ScriptReply[], sent: [] as string[], taken: [] as string[] };
  const model = scriptedModel((request) => {
    const json = JSON.stringify(request.prompt);
    provider.sent.push(json);
    if (provider.refuses(json, request)) return provider.refusal();
    provider.taken.push(json);
    return provider.script.shift() ?? "OK";
  });
  return { provider, model: { ...model, modelId } };
}

/** A session on such a model. Its tool `echo` returns `text` in capitals, throws it, or returns `file`. */
export function startStrict(refuses: Rule, refusal?: () => ScriptReply, options: Partial<AgentOptions> = {}) {
  const { provider, model } = strictModel(refuses, refusal);
  const echo = manualTool({
    execute: ({ text = "", fails }) => {
      if (fails) throw new Error(String(text).toUpperCase());
      return String(text).toUpperCase();
    },
  });
  const download = manualTool({
    execute: ({ name }) => String(name),
    toModelOutput: ({ output }) => {
      const { data, mediaType } = png(String(output));
      const file = { type: "file", mediaType, data: { type: "data", data } } as const;
      return { type: "content", value: [{ type: "text", text: "Downloaded." }, file] };
    },
  });
  const agent = { model, ...options, tools: { echo, download, ...options.tools } };
  const { session } = start(agent);

  /** Runs one turn to its end, with the waits between tries cut short. `tries` counts its requests. */
  async function turn(input: RunInput = "Go on.", ...script: ScriptReply[]) {
    const before = provider.sent.length;
    provider.script = script;
    const run = await session.send(input);
    const result = await until(async () => {
      const { result: ended } = await session.getRun(run, { wait: 0.02 });
      if (!ended) await session.passTime(1000);
      return ended;
    }, "the run to end");
    return { ...result, tries: provider.sent.length - before, prompt: provider.taken.at(-1) ?? "" };
  }

  /** Turns of about 600 characters, whose inputs start with "Turn 1.", "Turn 2." and so on. */
  let turns = 0;
  async function talk(count: number) {
    const results = [];
    for (let left = count; left; left--) results.push(await turn(`Turn ${++turns}. ${"Words. ".repeat(70)}`));
    return results;
  }

  /** A run that is stopped before the provider has said whether it takes the prompt. */
  async function stopBeforeReply(input: string) {
    const { refuses: rule } = provider;
    const sent = provider.sent.length;
    provider.refuses = () => false;
    provider.script = [[{ waitMs: 60_000 }]];
    await session.send(input);
    await until(() => provider.sent.length > sent);
    await session.abort();
    provider.refuses = rule;
  }
  return { session, agent, provider, turn, talk, stopBeforeReply };
}

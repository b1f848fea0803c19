import {
  APICallError,
  UnsupportedFunctionalityError,
  type LanguageModelV4,
  type LanguageModelV4FinishReason,
  type LanguageModelV4StreamPart,
} from "@ai-sdk/provider";
import { convertAsyncIteratorToReadableStream, delay } from "@ai-sdk/provider-utils";
import type { Awaitable } from "../tools/tool.ts";
import { findPromptProblem } from "./check-prompt.ts";
import { readRequest, type ScriptRequest } from "./request.ts";

/** One piece of a reply. A string is a delta of text, and a stream part is passed on as it is. */
export type ScriptStep =
  | string
  | {
      /** A delta of reasoning. */
      reasoning: string;
    }
  | {
      /** Calls the tool with this name. */
      call: string;
      /**
       * The call's input.
       * @default {}
       */
      input?: unknown;
    }
  | {
      /** Pauses for this many milliseconds, or until the request is aborted. */
      waitMs: number;
    }
  | {
      /** Ends the reply for this reason. `false` ends it with no finish, as a dropped stream does. */
      finish: LanguageModelV4FinishReason["unified"] | false;
      /**
       * The input tokens that the reply reports.
       * @default 100
       */
      inputTokens?: number;
      /**
       * The output tokens that the reply reports.
       * @default 10
       */
      outputTokens?: number;
    }
  | LanguageModelV4StreamPart;

/** One reply: text, which is streamed word by word, or its steps. */
export type ScriptReply = string | Iterable<ScriptStep> | AsyncIterable<ScriptStep>;

/** The replies to a user's message, one a round, or a function that makes each reply. */
export type Script = ScriptReply[] | ((request: ScriptRequest) => Awaitable<ScriptReply>);

/**
 * A model that follows a script, and refuses a malformed prompt as real providers do. It keeps no state, so a
 * script carries on in the right place after a stop or a restart.
 */
export function scriptedModel(script: Script): LanguageModelV4 {
  return {
    specificationVersion: "v4",
    provider: "belay",
    modelId: "scripted",
    supportedUrls: { "*/*": [/^https?:/] },
    doGenerate: () => Promise.reject(new UnsupportedFunctionalityError({ functionality: "doGenerate" })),
    async doStream(options) {
      const problem = findPromptProblem(options.prompt);
      if (problem) throw refusal(`The prompt is malformed: ${problem}.`);
      const request = readRequest(options);
      const reply = typeof script === "function" ? await script(request) : script[request.round - 1];
      if (reply === undefined) throw refusal(`The script has no reply for round ${request.round}.`);
      return { stream: convertAsyncIteratorToReadableStream(streamReply(reply, request)) };
    },
  };
}

function refusal(message: string): APICallError {
  return new APICallError({ message, statusCode: 400, url: "scripted", requestBodyValues: undefined });
}

async function* streamReply(reply: ScriptReply, request: ScriptRequest): AsyncGenerator<LanguageModelV4StreamPart> {
  let open: { kind: "text" | "reasoning"; id: string } | undefined;
  let parts = 0;
  let finish: Extract<ScriptStep, { finish: unknown }> = { finish: "stop" };

  function* close(): Generator<LanguageModelV4StreamPart> {
    if (open) yield { type: `${open.kind}-end`, id: open.id };
    open = undefined;
  }
  function* write(kind: "text" | "reasoning", delta: string): Generator<LanguageModelV4StreamPart> {
    if (open?.kind !== kind) {
      yield* close();
      open = { kind, id: `part-${parts++}` };
      yield { type: `${kind}-start`, id: open.id };
    }
    yield { type: `${kind}-delta`, id: open.id, delta };
  }

  yield { type: "stream-start", warnings: [] };
  yield { type: "response-metadata", id: request.id };
  for await (const step of typeof reply === "string" ? reply.split(/(?<=\s)(?=\S)/) : reply) {
    request.abortSignal?.throwIfAborted();
    if (typeof step === "string") yield* write("text", step);
    else if ("type" in step) {
      if (step.type === "finish") return yield* [...close(), step];
      yield step;
    } else if ("reasoning" in step) yield* write("reasoning", step.reasoning);
    else if ("waitMs" in step) await delay(step.waitMs, { abortSignal: request.abortSignal });
    else if ("call" in step) {
      yield* close();
      // Real providers reuse ids from one reply to the next.
      yield* callParts(`call-${parts++}`, step.call, JSON.stringify(step.input ?? {}));
      finish = { finish: "tool-calls" };
    } else {
      finish = step;
      break;
    }
  }
  if (!finish.finish) return;
  yield* close();
  const { inputTokens = 100, outputTokens = 10 } = finish;
  yield {
    type: "finish",
    finishReason: { unified: finish.finish, raw: finish.finish },
    usage: {
      inputTokens: { total: inputTokens, noCache: inputTokens, cacheRead: undefined, cacheWrite: undefined },
      outputTokens: { total: outputTokens, text: outputTokens, reasoning: undefined },
    },
  };
}

function callParts(id: string, toolName: string, input: string): LanguageModelV4StreamPart[] {
  return [
    { type: "tool-input-start", id, toolName },
    { type: "tool-input-delta", id, delta: input },
    { type: "tool-input-end", id },
    { type: "tool-call", toolCallId: id, toolName, input },
  ];
}

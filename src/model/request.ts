// One model request: reads its stream into a draft, and gives up if the stream stalls.
import type { LanguageModelV4, LanguageModelV4CallOptions, LanguageModelV4StreamPart } from "@ai-sdk/provider";
import type { Failure } from "../core/outcomes.ts";
import type { Clock } from "../protocol/clock.ts";
import { adaptRequest } from "./adapt.ts";
import { Assembler } from "./assembler.ts";
import type { Draft } from "./draft.ts";
import { BrokenStream, failureOf } from "./failure.ts";
import { loggableWarnings, type Warning } from "./warnings.ts";

export interface Finish {
  finishReason: string;
  paused?: boolean;
  timeToFirstChunkMs: number;
  reasoningMs?: number;
  durationMs: number;
}

export interface Request {
  model: LanguageModelV4;
  options: LanguageModelV4CallOptions;
  timeouts: { firstChunkMs: number; idleMs: number };
  clock: Clock;
  /** Whether to mark the prompt for the provider's cache. Writing to it costs extra, so a one-off request should not. */
  cache: boolean;
  onWarning: (warning: Warning) => void;
}

/** Throws only when the signal has fired. */
export async function streamReply(
  { model, options, timeouts, clock, cache, onWarning }: Request,
  draft: Draft,
  signal: AbortSignal,
): Promise<Finish | { failure: Failure }> {
  const connection = new AbortController();
  // Some providers ignore their signal, so every wait is raced against this promise.
  const disconnected = Promise.withResolvers<never>();
  let reader: ReadableStreamDefaultReader<LanguageModelV4StreamPart> | undefined;
  let isDisconnected = false;
  const disconnect = (reason: unknown): void => {
    if (isDisconnected) return;
    isDisconnected = true;
    connection.abort(reason);
    reader?.cancel().catch(() => {});
    draft.close();
    disconnected.reject(reason);
  };
  signal.addEventListener("abort", () => disconnect(signal.reason));
  const timer = new ReplyTimer(clock, timeouts, (ms) =>
    disconnect(new BrokenStream(`The model sent nothing for ${ms} ms.`)),
  );

  const read = async (): Promise<Finish> => {
    const adapted = adaptRequest(model, options, cache);
    const { stream, response } = await model.doStream({
      ...adapted.options,
      abortSignal: connection.signal,
    });
    reader = stream.getReader();
    if (isDisconnected) await reader.cancel();
    draft.generationId = response?.headers?.["x-generation-id"];
    const assembler = new Assembler(draft, model.provider, adapted.restoreCall);
    for (let next = await reader.read(); !next.done && !isDisconnected; next = await reader.read()) {
      if (next.value.type === "stream-start") loggableWarnings(next.value.warnings).forEach((each) => onWarning(each));
      assembler.add(next.value);
      timer.record(next.value.type, draft.chars > 0);
      draft.firstChunkMs = timer.firstChunkMs;
    }
    const ending = assembler.ending();
    adapted.stamp(draft);
    return { ...ending, ...timer.read() };
  };

  try {
    return await Promise.race([disconnected.promise, read()]);
  } catch (error) {
    signal.throwIfAborted();
    disconnect(error);
    return { failure: failureOf(error, reader !== undefined) };
  } finally {
    timer.stop();
    draft.close();
  }
}

/** Times a reply, and notices when it stalls. One timer serves any number of chunks. */
class ReplyTimer {
  readonly #clock: Clock;
  readonly #began: number;
  readonly #timeouts: Request["timeouts"];
  readonly #stalled: (ms: number) => void;
  #cancelTimer?: () => void;
  #last: number;
  #first?: number;
  #reasoningSince?: number;
  #reasoningMs?: number;

  constructor(clock: Clock, timeouts: Request["timeouts"], stalled: (ms: number) => void) {
    this.#clock = clock;
    this.#began = this.#last = clock.now();
    this.#timeouts = timeouts;
    this.#stalled = stalled;
    this.#watch();
  }

  get firstChunkMs(): number | undefined {
    return this.#first === undefined ? undefined : this.#first - this.#began;
  }

  record(type: LanguageModelV4StreamPart["type"], hasContent: boolean): void {
    const now = (this.#last = this.#clock.now());
    if (type === "reasoning-start") this.#reasoningSince ??= now;
    if (type === "reasoning-end" && this.#reasoningSince !== undefined) {
      this.#reasoningMs = (this.#reasoningMs ?? 0) + now - this.#reasoningSince;
      this.#reasoningSince = undefined;
    }
    // A model may think for minutes between its headers and its first token.
    if (hasContent || type === "tool-call") this.#first ??= now;
  }

  read(): Omit<Finish, "finishReason"> {
    const [first, last] = [this.#first ?? this.#last, this.#last];
    return { timeToFirstChunkMs: first - this.#began, reasoningMs: this.#reasoningMs, durationMs: last - this.#began };
  }

  stop(): void {
    this.#cancelTimer?.();
  }

  #watch(): void {
    const waiting = this.#first === undefined;
    const limit = waiting ? this.#timeouts.firstChunkMs : this.#timeouts.idleMs;
    const left = (waiting ? this.#began : this.#last) + limit - this.#clock.now();
    if (left <= 0) this.#stalled(limit);
    else this.#cancelTimer = this.#clock.setTimer(() => this.#watch(), Math.min(left, this.#timeouts.idleMs));
  }
}

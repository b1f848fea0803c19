// The provider's responses, each as a round with its charge.
import type { Experimental_RealtimeModelV4Usage as RealtimeUsage } from "@ai-sdk/provider";
import { tokensIn } from "../core/window/size.ts";
import type { ModelRequest } from "../core/runs/records.ts";
import type { Draft } from "../model/draft.ts";
import type { ServerEvent } from "./provider-socket.ts";
import { count, dig } from "../protocol/json.ts";
import type { Usage } from "../protocol/shapes/usage.ts";
import { isPrivate, replyOf } from "../work/request.ts";
import { randomId } from "../work/ids.ts";
import type { ConnectionContext } from "./context.ts";

/** An event that begins a response or adds to it. */
export type ReplyEvent = Extract<
  ServerEvent,
  { type: "response-created" | `${string}-delta` | "function-call-arguments-done" }
>;

interface OpenResponse {
  id: string;
  requestId: string;
  draft: Draft;
  began: number;
  firstChunk?: number;
  isGenerated?: true;
}

/** A budget's estimate for audio that is billed by its length. */
const TOKENS_PER_SECOND = 10;

export class Replies {
  readonly #connection: ConnectionContext;
  #open?: OpenResponse;
  /** Responses that nothing can open again, with their charges' ids. Google's calls do not end theirs. */
  readonly #over = new Map<string, string | undefined>();
  /** The response that we have cancelled and the provider has not yet ended. */
  #cancelling?: string;
  #lateText = "";
  /** The last charge. Google gives a reply's usage after the fact. */
  #lastCharge?: string;
  /** We have asked for a response that has not begun. */
  #isRequested = false;
  /** The provider is about to begin a response by itself. */
  #isDue = false;
  /** An estimate of the tokens that the next response reads. */
  #tokens: number;

  constructor(connection: ConnectionContext) {
    this.#connection = connection;
    this.#tokens = tokensIn(connection.config);
    connection.signal.addEventListener("abort", () => this.#open?.draft.close());
  }

  get isOpen(): boolean {
    return this.#open !== undefined;
  }

  /** The provider has yet to begin, go on with or end a response. */
  get isAwaited(): boolean {
    return this.#open ? !this.#open.isGenerated : this.#isDue || !this.isIdle;
  }

  get isRequested(): boolean {
    return this.#isRequested;
  }

  /** A provider takes one response at a time, and refuses to be asked for a second. */
  get isIdle(): boolean {
    return !this.#open && !this.#isRequested && !this.#cancelling;
  }

  isCurrent(id: string): boolean {
    return this.#open?.id === id;
  }

  isOver(id: string): boolean {
    return this.#over.has(id);
  }

  requested(): void {
    this.#isRequested = true;
  }

  /** Whether the provider is about to begin a response by itself. */
  expect(isDue: boolean): void {
    this.#isDue = isDue;
  }

  /** A response that is still open has been given up by the provider. */
  begin(id: string): void {
    this.cancel();
    const { ctx, run, model, tools } = this.#connection;
    const request = this.#request(model.modelId);
    const round = (ctx.state.head.active?.rounds ?? 0) + 1;
    const draft = ctx.openDraft(request.id, { runId: run.id, round, isPrivate: (tool) => isPrivate(tools, tool) });
    draft.generationId = id;
    this.#open = { id, requestId: request.id, draft, began: Date.now() };
    this.#isRequested = this.#isDue = false;
    this.#cancelling = undefined;
    this.#connection.report({ kind: "began", request });
  }

  append(event: ReplyEvent): void {
    if (!this.#open || event.type === "response-created") return;
    const { draft } = this.#open;
    this.#open.firstChunk ??= Date.now();
    if (this.#lateText) draft.append(draft.openPart("text", event.itemId), this.#lateText);
    this.#lateText = "";
    if (event.type === "function-call-arguments-done") {
      draft.parts.push({ type: "tool-call", toolCallId: event.callId, toolName: event.name, input: event.arguments });
    } else if (event.type === "audio-transcript-delta" || event.type === "text-delta") {
      draft.append(draft.openPart("text", event.itemId), event.delta);
    }
  }

  /** Google's transcript keeps its own pace. Between two replies it may be either's, and only the next can take it. */
  keepLate(event: ReplyEvent): void {
    if (event.type === "audio-transcript-delta" && event.responseId !== this.#cancelling) this.#lateText += event.delta;
  }

  /** Google says nothing from here until the reply has had time to play. */
  generated(): void {
    if (this.#open) this.#open.isGenerated = true;
  }

  cancel(): void {
    if (!this.#open) return;
    this.#cancelling = this.#open.id;
    this.#over.set(this.#open.id, this.#open.requestId);
    this.finish("cancelled");
  }

  /** The provider has ended a response. */
  done(id: string, usage: RealtimeUsage | undefined): void {
    this.used(usage, this.#over.get(id));
    // Google can end a turn in which it said nothing.
    if (!this.#over.has(id)) this.#isRequested = false;
    this.#over.set(id, undefined);
    if (this.#cancelling === id) this.#cancelling = undefined;
  }

  /** Usage is the open response's, or else the last one's. */
  used(reported: RealtimeUsage | undefined, charge = this.#open ? undefined : this.#lastCharge): void {
    const usage = tokenUsage(reported);
    if (!usage) return;
    this.#tokens = usage.inputTokens + usage.outputTokens;
    if (charge) this.#connection.report({ kind: "used", id: charge, usage });
    else if (this.#open) this.#open.draft.usage = usage;
  }

  /** Transcribing the user is a model request of its own. One that is billed by its length has no known cost. */
  transcribed(reported: RealtimeUsage | undefined): void {
    if (!reported) return;
    const { model, config } = this.#connection;
    // The adapter chooses a model if the options name none.
    const chosen = dig(model.buildSessionConfig(config), "audio", "input", "transcription", "model");
    const name = typeof chosen === "string" ? chosen : (config.inputAudioTranscription?.model ?? model.modelId);
    const request = { ...this.#request(name), tokens: Math.ceil((reported.seconds ?? 0) * TOKENS_PER_SECOND) };
    const usage = tokenUsage(reported) ?? { inputTokens: 0, outputTokens: 0, complete: false };
    this.#connection.report({ kind: "used", id: request.id, request, usage });
  }

  /** Stores the open response, and returns its calls with the provider's ids. Only a completed one has any. */
  finish(status: string): [callId: string, providerId: string][] {
    if (!this.#open) return [];
    const { requestId, draft, began, firstChunk = began } = this.#open;
    this.#open = undefined;
    this.#lastCharge = requestId;
    draft.close();

    const timing = { timeToFirstChunkMs: firstChunk - began, durationMs: Date.now() - began };
    const reply = replyOf(this.#connection.ctx, this.#connection.tools, draft, { ...timing, finishReason: "stop" });
    if (status !== "completed") {
      const parts = reply.parts.filter((part) => part.type !== "call");
      const finishReason = status === "incomplete" ? "length" : "interrupted";
      this.#connection.report({ kind: "replied", reply: { ...reply, parts, calls: [], finishReason } });
      return [];
    }
    this.#connection.report({
      kind: "replied",
      reply: reply.calls.length ? { ...reply, finishReason: "tool-calls" } : reply,
    });
    return reply.parts.flatMap((part) =>
      part.type === "call" ? [[part.callId, part.providerId] as [string, string]] : [],
    );
  }

  #request(model: string): ModelRequest {
    const { agent } = this.#connection.conversation.limits;
    const { provider } = this.#connection.model;
    const purpose = { kind: "reply" } as const;
    return { id: randomId(), purpose, provider, model, tokens: this.#tokens, price: agent.prices?.[model] };
  }
}

function tokenUsage(usage: RealtimeUsage | undefined): Usage | undefined {
  const inputTokens = count(usage?.inputTokens);
  if (inputTokens === undefined) return undefined;
  const cachedInputTokens = count(usage?.cachedInputTokens) || undefined;
  return { inputTokens, outputTokens: count(usage?.outputTokens) ?? 0, cachedInputTokens, complete: true };
}

// The provider's responses, each as a round with its charge.
import { tokensIn } from "../core/window/size.ts";
import type { Draft } from "../model/draft.ts";
import type { ServerEvent } from "./provider-socket.ts";
import { dig } from "../protocol/json.ts";
import type { Usage } from "../protocol/shapes/usage.ts";
import { isPrivate, replyOf } from "../work/request.ts";
import { type ExpectedRequests, newRequest, UNKNOWN_USAGE } from "./charges.ts";
import type { ConnectionContext } from "./context.ts";
import { isThought } from "./google.ts";

/** An event that begins a response or adds to it. */
export type ReplyEvent = Extract<
  ServerEvent,
  { type: "response-created" | `${string}-delta` | "function-call-arguments-done" }
>;

/** The `finishReason` of a response that did not reach its end. */
export type Cut = "length" | "content-filter" | "interrupted";

export function cutOf({ status, raw }: Extract<ServerEvent, { type: "response-done" }>): Cut | undefined {
  if (status === "completed") return undefined;
  if (status !== "incomplete") return "interrupted";
  return dig(raw, "response", "status_details", "reason") === "content_filter" ? "content-filter" : "length";
}

interface OpenResponse {
  id: string;
  requestId: string;
  draft: Draft;
  began: number;
  firstChunk?: number;
  isGenerated?: true;
}

export class Replies {
  readonly #connection: ConnectionContext;
  readonly #expected: ExpectedRequests;
  #open?: OpenResponse;
  /** Responses that nothing can open again, with their charges' ids. Google's calls do not end theirs. */
  readonly #over = new Map<string, string | undefined>();
  /** The response that we have cancelled and the provider has not yet ended. */
  #cancelling?: string;
  #lateText = "";
  /** The last charge. Google gives a reply's usage after the fact. */
  #last?: { responseId: string; chargeId: string; isComplete: boolean; hadOutput?: boolean };
  /** Usage that came ahead of the response that we have asked for. */
  #earlyUsage?: Usage;
  /** We have asked for a response that has not begun. */
  #isRequested = false;
  /** The provider is about to begin a response by itself. */
  #isDue = false;
  /** An estimate of the tokens that the next response reads. */
  nextTokens: number;

  constructor(connection: ConnectionContext, expected: ExpectedRequests) {
    this.#connection = connection;
    this.#expected = expected;
    this.nextTokens = tokensIn(connection.config);
    connection.signal.addEventListener("abort", () => this.#open?.draft.close());
  }

  get isOpen(): boolean {
    return this.#open !== undefined;
  }

  get hasOutput(): boolean {
    return this.#open?.firstChunk !== undefined;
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
    this.#expected.addResponse(this.nextTokens);
  }

  /** Whether the provider is about to begin a response by itself. */
  expect(isDue: boolean): void {
    this.#isDue = isDue;
    if (isDue) this.#expected.addResponse(this.nextTokens);
    else if (!this.#isRequested) this.#expected.removeResponse();
  }

  /** A response that is still open has been given up by the provider. */
  begin(id: string): void {
    this.cancel();
    const { ctx, run, tools } = this.#connection;
    const request = newRequest(this.#connection, this.nextTokens);
    const round = (ctx.state.head.active?.rounds ?? 0) + 1;
    const draft = ctx.openDraft(request.id, { runId: run.id, round, isPrivate: (tool) => isPrivate(tools, tool) });
    draft.generationId = id;
    this.#open = { id, requestId: request.id, draft, began: Date.now() };
    this.#isRequested = this.#isDue = false;
    this.#expected.removeResponse();
    this.#cancelling = this.#earlyUsage = undefined;
    this.#connection.report({ kind: "began", request });
  }

  append(event: ReplyEvent): void {
    if (!this.#open || event.type === "response-created") return;
    const { draft } = this.#open;
    this.#open.firstChunk ??= Date.now();
    draft.firstChunkMs = this.#open.firstChunk - this.#open.began;
    if (this.#lateText) draft.append(draft.openPart("text", event.itemId), this.#lateText);
    this.#lateText = "";
    if (event.type === "text-delta" && isThought(event)) {
      return draft.append(draft.openPart("reasoning", event.itemId), event.delta);
    }
    const thought = draft.latestPart("reasoning", event.itemId);
    if (thought) draft.endPart(thought);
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
    this.finish("interrupted");
  }

  /** The provider has ended a response. */
  done(id: string, usage: Usage | undefined): void {
    const cancelled = this.#over.get(id);
    if (cancelled || this.#open) this.used(usage, cancelled);
    else this.#endSilentTurn(id, usage);
    this.#over.set(id, undefined);
    if (this.#cancelling === id) this.#cancelling = undefined;
  }

  /** Usage is the open response's, or else the last one's. */
  used(usage: Usage | undefined, chargeId?: string): void {
    if (!usage) return;
    const last = this.#last;
    // No request has an empty prompt, so zeros are true only of a response that ended before it produced anything.
    if (usage.inputTokens) this.nextTokens = usage.inputTokens + usage.outputTokens;
    else if (this.#open && !chargeId ? this.hasOutput : last?.hadOutput) return;
    if (this.#open && !chargeId) {
      this.#open.draft.usage = usage;
    } else if (last && !last.isComplete && (chargeId ?? last.chargeId) === last.chargeId) {
      last.isComplete = true;
      this.#connection.report({ kind: "used", id: last.chargeId, usage });
    } else if (chargeId) {
      this.#connection.report({ kind: "used", id: chargeId, usage });
    } else if (this.#isRequested) {
      this.#earlyUsage = usage;
    }
  }

  /** No response is coming, though one was asked for or was due. */
  declined(): void {
    this.#isRequested = this.#isDue = false;
    this.#expected.removeResponse();
  }

  /** Takes back the open response, which has failed. It is free unless it had produced something. */
  retract(): void {
    this.declined();
    if (!this.#open) return;
    const { draft, firstChunk } = this.#open;
    this.#open = undefined;
    if (firstChunk === undefined) draft.usage ??= { ...UNKNOWN_USAGE, complete: true };
    draft.close();
    this.#connection.report({ kind: "retracted" });
  }

  /** Stores the open response, and returns its calls with the provider's ids. Only one that was not cut has any. */
  finish(cutBy?: Cut): [callId: string, providerId: string][] {
    if (!this.#open) return [];
    const { id, requestId, draft, began, firstChunk = began } = this.#open;
    this.#last = { responseId: id, chargeId: requestId, isComplete: !!draft.usage, hadOutput: this.hasOutput };
    this.#open = undefined;
    draft.close();

    const timing = { timeToFirstChunkMs: firstChunk - began, durationMs: Date.now() - began };
    const reply = replyOf(this.#connection.ctx, this.#connection.tools, draft, { ...timing, finishReason: "stop" });
    if (cutBy) {
      const parts = reply.parts.filter((part) => part.type !== "call");
      this.#connection.report({ kind: "replied", reply: { ...reply, parts, calls: [], finishReason: cutBy } });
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

  /**
   * Google ends a turn with no response open in two cases, and under the id of the last response in both. Either that
   * response made calls, and this is its end, or the model had nothing to say. Such a turn is no round, but is billed.
   */
  #endSilentTurn(id: string, reported: Usage | undefined): void {
    const wasRequested = this.#isRequested;
    const usage = reported ?? this.#earlyUsage;
    this.#earlyUsage = undefined;
    this.declined();
    const endsCalls = this.#last?.responseId === id && !this.#over.has(id);
    if (endsCalls && !(this.#last?.isComplete && wasRequested && usage)) return this.used(usage);
    if (!usage && !wasRequested) return;
    const request = newRequest(this.#connection, this.nextTokens);
    this.#last = { responseId: id, chargeId: request.id, isComplete: !!usage };
    this.#connection.report({ kind: "used", id: request.id, request, usage: usage ?? UNKNOWN_USAGE });
  }
}

// What the provider's usage reports become in the ledger.
import type { ModelRequest } from "../core/runs/records.ts";
import { count, dig } from "../protocol/json.ts";
import type { Usage } from "../protocol/shapes/usage.ts";
import { randomId } from "../work/ids.ts";
import type { ConnectionContext } from "./context.ts";
import { thoughtTokensOf } from "./google.ts";
import type { ServerEvent } from "./provider-socket.ts";

/** A budget's estimate for audio that is billed by its length. */
const TOKENS_PER_SECOND = 10;

export const UNKNOWN_USAGE: Usage = { inputTokens: 0, outputTokens: 0, complete: false };

export type UsageEvent = Extract<ServerEvent, { type: "response-done" | "custom" | "input-transcription-completed" }>;

/** `tokens` is an estimate of what the request reads. */
export function newRequest(connection: ConnectionContext, tokens: number, name?: string): ModelRequest {
  const { provider, modelId } = connection.model;
  const model = name ?? modelId;
  const price = connection.conversation.limits.agent.prices?.[model];
  return { id: randomId(), purpose: { kind: "reply" }, provider, model, tokens, price };
}

export function usageIn(event: UsageEvent): Usage | undefined {
  const { usage } = event;
  const inputTokens = count(usage?.inputTokens);
  if (inputTokens === undefined) return undefined;
  const cachedInputTokens = count(usage?.cachedInputTokens) || undefined;
  const reasoningTokens = thoughtTokensOf(event);
  // Google's adapter counts thoughts as output only in a turn that has other output.
  const outputTokens = count(usage?.outputTokens) ?? reasoningTokens ?? 0;
  return { inputTokens, outputTokens, cachedInputTokens, reasoningTokens, complete: true };
}

/** Transcribing the user is a model request of its own. One that is billed by its length has no known cost. */
export function chargeTranscription(connection: ConnectionContext, event: UsageEvent): void {
  if (!event.usage) return;
  const tokens = Math.ceil((event.usage.seconds ?? 0) * TOKENS_PER_SECOND);
  const request = newRequest(connection, tokens, transcriberOf(connection));
  connection.report({ kind: "used", id: request.id, request, usage: usageIn(event) ?? UNKNOWN_USAGE });
}

/** The adapter chooses a model if the options name none. */
function transcriberOf({ model, config }: ConnectionContext): string | undefined {
  const chosen = dig(model.buildSessionConfig(config), "audio", "input", "transcription", "model");
  return typeof chosen === "string" ? chosen : config.inputAudioTranscription?.model;
}

/** The requests that the provider has yet to announce. They are stored, so that any end of the connection charges them. */
export class ExpectedRequests {
  readonly #connection: ConnectionContext;
  /** A transcription by its item's id, and the next response under `null`. */
  readonly #requests = new Map<string | null, ModelRequest>();

  constructor(connection: ConnectionContext) {
    this.#connection = connection;
  }

  /** `tokens` is an estimate of what it reads. */
  addResponse(tokens: number): void {
    if (!this.#requests.has(null)) this.#add(null, newRequest(this.#connection, tokens));
  }

  removeResponse(): void {
    if (this.#requests.delete(null)) this.#report();
  }

  addTranscription(itemId: string): void {
    const name = transcriberOf(this.#connection);
    if (name) this.#add(itemId, newRequest(this.#connection, 0, name));
  }

  removeTranscription(itemId: unknown): void {
    if (typeof itemId === "string" && this.#requests.delete(itemId)) this.#report();
  }

  #add(key: string | null, request: ModelRequest): void {
    this.#requests.set(key, request);
    this.#report();
  }

  #report(): void {
    this.#connection.report({ kind: "expecting", requests: [...this.#requests.values()] });
  }
}

// What each caller may do. Every route, socket command and adapter passes through here.
import type { Allowance } from "../protocol/billing.ts";
import { Scope, type OperationName } from "../protocol/commands.ts";
import { Refusal } from "../protocol/errors.ts";
import { isRecord } from "../protocol/json.ts";
import type { Caller } from "../protocol/shapes.ts";

export interface Grant {
  caller: Caller;
  scopes: Scope[];
  /** The API key, or RPC. */
  key?: true;
  /** The one session that it opens. */
  sessionId?: string;
  /** The one call whose result it may post. */
  callId?: string;
  /** Milliseconds since 1970. */
  expiresAt?: number;
  /** The runs that it sends make no model request once the session has used this much. */
  budget?: Allowance;
  /** It was issued to a visitor with no login, who may renew it. */
  guest?: true;
  /** The most that a guest's session may hold. A token from the first release names none. */
  storedBytes?: number;
}

export const GUEST_STORED_BYTES: number = 20 * 1024 * 1024;

export const KEY_GRANT: Grant = { key: true, caller: { id: "key", claims: {} }, scopes: Scope.options };

export const DEFAULT_SCOPES: Scope[] = ["read", "send", "stop", "respond"];

/** Any one of an operation's scopes opens it. With none, only the key does. */
const SCOPES: Record<OperationName, Scope[]> = {
  send: ["send"],
  abort: ["stop"],
  cancelToolCall: ["stop"],
  decide: ["approve", "respond"],
  submitResult: ["respond"],
  answer: ["respond"],
  getRun: ["read"],
  listRuns: ["read"],
  getCall: ["read"],
  getFile: ["read"],
  getSession: ["read"],
  setContext: [],
  destroy: ["delete"],
};

/** Checks what can be told from the request alone. */
export function permit(grant: Grant, operation: OperationName, args?: unknown): void {
  if (grant.key) return;
  const { callId, caller, ifBusy } = isRecord(args) ? args : {};
  if (grant.callId !== undefined) {
    if (operation === "submitResult" && callId === grant.callId) return;
    throw new Refusal("forbidden", "This token only posts the result of one call.");
  }
  demand(grant, SCOPES[operation], "This");
  if (operation === "send" && caller !== undefined) demand(grant, [], "Naming a caller");
  if (operation === "send" && ifBusy === "interrupt") demand(grant, ["stop"], "Interrupting");
}

/** Checks what depends on the call. */
export function permitOnCall(
  grant: Grant,
  operation: "decide" | "submitResult" | "answer",
  call: { review?: { approver?: "user" }; private?: true; traits: { kind: string } },
): void {
  if (grant.key || grant.callId !== undefined) return;
  if (operation === "decide" && call.review?.approver !== "user") demand(grant, ["approve"], "Deciding this call");
  if (operation === "answer" && call.private) demand(grant, ["inspect"], "Answering a private call");
  if (operation === "submitResult" && call.traits.kind !== "posted") {
    throw new Refusal("forbidden", "This call's result takes the API key or the call's own resultToken().");
  }
}

function demand(grant: Grant, anyOf: Scope[], what: string): void {
  if (anyOf.some((scope) => grant.scopes.includes(scope))) return;
  const needed = anyOf.length ? `the ${anyOf.join(" or the ")} scope` : "the API key";
  throw new Refusal("forbidden", `${what} needs ${needed}.`);
}

// What each caller may do. Every route, socket command and adapter passes through here.
import type { Allowance } from "../protocol/billing.ts";
import type { OperationName } from "../protocol/operations.ts";
import { Scope } from "../protocol/tokens.ts";
import { Refusal } from "../protocol/errors.ts";
import { isRecord } from "../protocol/json.ts";
import type { Caller } from "../protocol/shapes/basics.ts";

export interface Grant {
  caller: Caller;
  scopes: Scope[];
  /** The API key, or RPC. */
  key?: true;
  /** The one session that it opens. */
  sessionId?: string;
  /** It opens only this tenant's sessions: those of `owner`, or for staff all of them. */
  tenant?: string;
  owner?: string;
  /** When a tenant's token was issued, in milliseconds since 1970. */
  issuedAt?: number;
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
  getHistory: ["read"],
  select: ["send"],
  getMessages: ["inspect"],
  appendMessages: ["send", "operate"],
  setFeedback: ["respond"],
  handOff: ["operate"],
  endHandoff: ["operate"],
  undo: ["approve", "respond"],
  settle: ["operate"],
  setSchedule: ["operate"],
  listSchedules: ["read"],
  removeSchedule: ["stop"],
};

/** Checks what can be told from the request alone. */
export function permit(grant: Grant, operation: OperationName, args?: unknown): void {
  if (grant.key) return;
  const { callId, caller, ifBusy, outputSchema, by, messages } = isRecord(args) ? args : {};
  if (grant.callId !== undefined) {
    if (operation === "submitResult" && callId === grant.callId) return;
    throw new Refusal("forbidden", "This token only posts the result of one call.");
  }
  demand(grant, SCOPES[operation], "This");
  if (operation === "send" && caller !== undefined) demand(grant, [], "Naming a caller");
  if (operation === "send" && ifBusy === "interrupt") demand(grant, ["stop"], "Interrupting");
  if (operation === "send" && outputSchema !== undefined) demand(grant, ["operate"], "Asking for a typed answer");
  if (operation === "decide" && by !== undefined) demand(grant, [], "Naming who decided");
  const index = operation === "appendMessages" && Array.isArray(messages) ? messages.findIndex(needsOperate) : -1;
  if (index >= 0) demand(grant, ["operate"], `messages.${index}: Another role than user, an author or a time`);
}

/** As much of a session's state as says whose it is. */
export interface Ownership {
  filing?: { tenant: string; owner?: string; tokensAfter?: number };
  closed?: true;
  /** Set in a sub-agent's object, which only its parent can reach. */
  lineage?: object;
}

/** Whether the grant opens this session. Only the session itself knows whose it is. */
export function opens({ tenant, owner, issuedAt = Infinity }: Grant, { filing, closed, lineage }: Ownership): boolean {
  if (tenant === undefined || lineage) return true;
  if (closed || filing?.tenant !== tenant) return false;
  return owner === undefined || (filing.owner === owner && issuedAt > (filing.tokensAfter ?? 0));
}

/** A session of someone else and one that does not exist are refused in the same words. */
export function permitOnSession(grant: Grant, session: Ownership): void {
  if (!opens(grant, session)) throw new Refusal("forbidden", "This token does not open that session.");
}

/** The key has every scope, also when a Worker of an earlier release has listed fewer. */
export function hasScope(grant: Grant, scope: Scope): boolean {
  return !!grant.key || grant.scopes.includes(scope);
}

/** Whether a message is one that a user may append for themselves. */
export function isUsersOwn({ role, author, at }: { role?: unknown; author?: unknown; at?: unknown }): boolean {
  return role === "user" && author === undefined && at === undefined;
}

/** What is no message at all is left for validation to refuse, with a clearer error. */
function needsOperate(message: unknown): boolean {
  return isRecord(message) && message.role !== undefined && !isUsersOwn(message);
}

/** Checks what depends on the call. */
export function permitOnCall(
  grant: Grant,
  operation: "decide" | "submitResult" | "answer" | "undo",
  call: {
    review?: { approver?: "user" };
    private?: true;
    traits: { kind: string; undoes?: boolean; userUndoes?: boolean };
  },
): void {
  if (grant.key || grant.callId !== undefined) return;
  if (operation === "decide" && call.review?.approver !== "user") demand(grant, ["approve"], "Deciding this call");
  if (operation === "undo" && call.traits.undoes && !call.traits.userUndoes)
    demand(grant, ["approve"], "Undoing this call");
  if (operation === "answer" && call.private) demand(grant, ["inspect"], "Answering a private call");
  if (operation === "submitResult" && call.traits.kind !== "posted") {
    throw new Refusal("forbidden", "This call's result takes the API key or the call's own resultToken().");
  }
}

/** Refuses a grant that has none of these scopes. `what` begins the sentence that says so. */
export function demand(grant: Grant, anyOf: Scope[], what: string): void {
  if (anyOf.some((scope) => grant.scopes.includes(scope))) return;
  const needed = anyOf.length ? `the ${anyOf.join(" or the ")} scope` : "the API key";
  throw new Refusal("forbidden", `${what} needs ${needed}.`);
}

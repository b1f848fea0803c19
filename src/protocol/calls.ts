import type { Scope } from "./tokens.ts";
import type { Call } from "./shapes/call.ts";

export function isOpen({ status }: Pick<Call, "status">): boolean {
  return status === "checking" || status === "awaiting_approval" || status === "running" || status === "waiting";
}

/** Whether the call has closed without ever starting. */
export function neverStarted({ status, unstarted }: Call): boolean {
  return status === "denied" || status === "not_started" || !!unstarted;
}

/** The calls, each followed by its sub-agent's. */
export function flattenCalls(calls: Call[] = []): Call[] {
  return calls.flatMap((call) => [call, ...flattenCalls(call.children)]);
}

/**
 * Merges versions of calls, oldest first, into one of each. A call keeps the place of its first version and the fields
 * of its last.
 */
export function mergeCalls(versions: Call[]): Call[] {
  const byId = new Map<string, Call>();
  for (const call of versions) byId.set(call.id, mergeCall(byId.get(call.id), call));
  return [...byId.values()];
}

/** A call after an update, which may hold only some of its children. */
export function mergeCall(known: Call | undefined, update: Call): Call {
  if (!known?.children || !update.children) return update;
  const { moreChildren, ...call } = update;
  const children = mergeCalls([...known.children, ...update.children]);
  return moreChildren && known.moreChildren ? { ...call, children, moreChildren } : { ...call, children };
}

export type AwaitedOperation = "decide" | "submitResult" | "answer";

/** The operation that the call waits for from a client with these scopes, if there is one. */
export function awaitedOperation(scopes: Scope[], call: Call): AwaitedOperation | undefined {
  const responds = scopes.includes("respond");
  if (call.status === "awaiting_approval") {
    return scopes.includes("approve") || (responds && call.approver === "user") ? "decide" : undefined;
  }
  if (!responds || !isOpen(call) || (call.private && !scopes.includes("inspect"))) return undefined;
  return call.client ? "submitResult" : call.question === undefined ? undefined : "answer";
}

/** The calls that wait for the client, or none if anything else can move the run on. */
export function blockingCalls(calls: Call[] | undefined, canAnswer: (call: Call) => unknown): Call[] {
  const each = (calls ?? [])
    .filter((call) => isOpen(call) && !call.background)
    .map((call) => (canAnswer(call) ? [call] : blockingCalls(call.children, canAnswer)));
  return each.every(({ length }) => length) ? each.flat() : [];
}

/** Why a run is stopped when all that it waits for is a user who has sent another message. */
export const MOVED_ON = "The user sent a new message instead of answering.";

/** The `decision` to send. A reason of one word is quoted, or a denial with the reason "ok" would be read as an approval. */
export function decisionOf(approved: boolean, reason = ""): boolean | string {
  if (approved || !reason.trim()) return approved;
  return /\p{L}\s+\p{L}/u.test(reason) ? reason : `"${reason}"`;
}

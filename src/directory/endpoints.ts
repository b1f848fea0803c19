// The internal requests to a directory's object, and to a session's about it. Only code with the binding can make one.
import { callSession, INTERNAL_ORIGIN, readAnswer, UPGRADE_HEADER } from "../access/endpoints.ts";
import { stubOf } from "../access/stubs.ts";
import { Refusal } from "../protocol/errors.ts";
import { platformCauseOf } from "../protocol/platform-errors.ts";
import type { Home, SessionMessage } from "./messages.ts";
import type { OwnerToken, Tenant } from "./tenant/tenant.ts";
import type { Watcher } from "./tenant/watchers.ts";

/** The methods of a `Tenant` that a request may name. */
export const METHODS = [
  "admit",
  "report",
  "listSessions",
  "listCalls",
  "getUsage",
  "getBudget",
  "setBudget",
  "halt",
  "getReceipt",
  "liftHalt",
  "eraseOwner",
  "logins",
  "register",
  "listTenants",
] as const;
export type Method = (typeof METHODS)[number];

export interface Envelope<Args = unknown> {
  home: Home;
  args: Args;
  /** The request's place in its chain of subrequests, if it comes from another object. */
  depth?: number;
}

export type WatchArgs = Watcher & OwnerToken;

export async function callDirectory<Name extends Method>(
  env: unknown,
  home: Home,
  method: Name,
  args: Parameters<Tenant[Name]>[0],
  depth?: number,
): Promise<Awaited<ReturnType<Tenant[Name]>>> {
  const body = JSON.stringify({ home, args, depth } satisfies Envelope);
  return (await readAnswer(await fetchFrom(env, home, method, { method: "POST", body }))) as never;
}

/** Opens the socket of a live list. */
export function watchDirectory(env: unknown, home: Home, args: WatchArgs): Promise<Response> {
  const envelope = encodeURIComponent(JSON.stringify({ home, args } satisfies Envelope));
  return fetchFrom(env, home, "watch", { headers: { upgrade: "websocket", [UPGRADE_HEADER]: envelope } });
}

/** If the session is `unnamed`, then `session` is its object's id. */
export async function messageSession<Answer>(
  env: unknown,
  { sessions, placement }: Home,
  { session, unnamed }: { session: string; unnamed?: number },
  message: SessionMessage,
  depth?: number,
): Promise<Answer> {
  const stub = stubOf(env, sessions, unnamed ? { id: session } : { name: session }, placement);
  return (await readAnswer(
    await callSession(stub, "directory", message, { sessionId: session, placement, depth }),
  )) as Answer;
}

async function fetchFrom(env: unknown, home: Home, endpoint: string, init: RequestInit): Promise<Response> {
  // Two agents may share the binding. Their sessions' ids can be the same, so each has its own objects.
  const stub = stubOf(env, home.directories, { name: `${home.sessions}/${home.tenant}` }, home.placement);
  try {
    return await stub.fetch(`${INTERNAL_ORIGIN}/${endpoint}`, init);
  } catch (error) {
    const { tenant } = home;
    console.warn(JSON.stringify({ belay: "directory.unreachable", tenant, endpoint, cause: platformCauseOf(error) }));
    throw new Refusal("unavailable", "The directory restarted or is overloaded. Try again.", { cause: error });
  }
}

// The internal requests that carry a grant to a session's object. Only code with the binding can make one.
// A deploy runs Workers and objects of neighbouring releases side by side, so paths and fields are only ever added.
import type { ThreadClaim } from "../protocol/chat-ids.ts";
import type { OperationName } from "../protocol/operations.ts";
import { type ErrorBody, Refusal } from "../protocol/errors.ts";
import type { Placement } from "../protocol/placement.ts";
import { platformCauseOf } from "../protocol/platform-errors.ts";
import type { Grant } from "./grant.ts";

export const INTERNAL_ORIGIN = "https://belay.invalid";
/** A WebSocket upgrade has no body, so its request goes in this header. */
export const UPGRADE_HEADER = "belay-knock";
const SENDER_HEADER = "belay-sender";
/** An operation's answer carries these, which tell the Worker what the object understands. */
export const VERSION_HEADERS = { "belay-version": "2" };

/**
 * Ends the address of a request with a tenant's grant. An object of the first release would take that grant for one
 * that opens any session, and does not know this address.
 */
export const FOR_TENANT = "?tenant";

/** The object that counts new guests. No route can name it, since a session's id has no slash. */
export const GUEST_COUNTER = "/guests";

export interface EndpointRequests {
  /** One operation. `movesOn` and `requestId` are for a send: see `SendCommand`. Another `thread` is refused. */
  verb: {
    grant: Grant;
    verb: OperationName;
    args: unknown;
    movesOn?: boolean;
    requestId?: string;
    thread?: ThreadClaim;
  };
  /** The frames after a cursor, or those of one run from its start to its end. With `send`, that run is sent first. */
  events: { grant: Grant; after?: number; runId?: string; send?: unknown };
  socket: { grant: Grant; after: number };
  live: { grant: Grant; runId?: string };
  /** Counts a new guest. */
  admit: { visitor: string; perHour: number; perDay: number };
  limits: null;
  /** A message from a parent or a sub-agent. */
  peer: unknown;
  /** A message about the session's place in the directory. */
  directory: unknown;
}

/** Whether this answer to an operation came from an object that runs the first release. */
export function isFirstRelease(response: Response): boolean {
  return !response.headers.has("belay-version");
}

/** What the sender of an internal request says about itself. The first release says nothing. */
export interface SenderInfo {
  /** How it reached the object, which is how the object reaches its sub-agents. */
  placement?: Placement;
  /** The request's place in its chain of subrequests, if it comes from another object. */
  depth?: number;
  /** The valid `traceparent` header of the request that it is serving. */
  traceparent?: string;
}

export function senderOf(request: Request): SenderInfo {
  return JSON.parse(request.headers.get(SENDER_HEADER) ?? "{}") as SenderInfo;
}

/**
 * Calls an internal endpoint. `sessionId` is only for the log. This is not an async function, which would hold a large
 * body in memory, twice, until the answer came.
 */
export function callSession<Endpoint extends keyof EndpointRequests>(
  stub: Fetcher,
  endpoint: Endpoint,
  body: EndpointRequests[Endpoint],
  { sessionId, forTenant, ...sender }: SenderInfo & { sessionId?: string; forTenant?: boolean },
): Promise<Response> {
  const json = JSON.stringify(body);
  const headers = { [SENDER_HEADER]: JSON.stringify(sender) };
  const init: RequestInit =
    endpoint === "socket" || endpoint === "live"
      ? { headers: { ...headers, upgrade: "websocket", [UPGRADE_HEADER]: encodeURIComponent(json) } }
      : { method: "POST", headers, body: body === null ? undefined : json };
  const refuse = (error: unknown): never => {
    console.warn(JSON.stringify({ belay: "session.unreachable", sessionId, endpoint, cause: platformCauseOf(error) }));
    const message = "The session restarted or is overloaded. Try again; name the runId to be safe.";
    throw new Refusal("unavailable", message, { cause: error });
  };
  try {
    return stub.fetch(`${INTERNAL_ORIGIN}/${endpoint}${forTenant ? FOR_TENANT : ""}`, init).catch(refuse);
  } catch (error) {
    return Promise.reject(error).catch(refuse);
  }
}

/** An object's JSON answer. Its refusal is thrown. */
export async function readAnswer(response: Response): Promise<unknown> {
  if (response.ok) return response.json();
  const { error } = await response.json<{ error: ErrorBody }>();
  throw new Refusal(error.code, error.message);
}

export function refusalResponse(refusal: Refusal): Response {
  const headers = refusal.code === "unauthorized" ? { "www-authenticate": "Bearer" } : undefined;
  return Response.json({ error: refusal }, { status: refusal.status, headers });
}

// The internal requests that carry a grant to a session's object. Only code with the binding can make one.
// A deploy runs Workers and objects of neighbouring releases side by side, so paths and fields are only ever added.
import type { OperationName } from "../protocol/commands.ts";
import { type ErrorBody, Refusal } from "../protocol/errors.ts";
import { isRecord } from "../protocol/json.ts";
import type { Grant } from "./grant.ts";

export const INTERNAL_ORIGIN = "https://belay.invalid";
/** A WebSocket upgrade has no body, so its request goes in this header. */
export const UPGRADE_HEADER = "belay-knock";
/** An operation's answer carries these, which tell the Worker what the object understands. */
export const VERSION_HEADERS = { "belay-version": "2" };

/** The object that counts new guests. No route can name it, since a session's id has no slash. */
export const GUEST_COUNTER = "/guests";

export interface EndpointRequests {
  /** One operation. `movesOn` is for a send: see `SendCommand`. */
  verb: { grant: Grant; verb: OperationName; args: unknown; movesOn?: boolean };
  /** The frames after a cursor, or those of one run from its start to its end. With `send`, that run is sent first. */
  events: { grant: Grant; after?: number; runId?: string; send?: unknown };
  socket: { grant: Grant; after: number };
  live: { grant: Grant; runId?: string };
  /** Counts a new guest. */
  admit: { visitor: string; perHour: number; perDay: number };
  limits: null;
  /** A message from a parent or a sub-agent. */
  peer: unknown;
}

/** Whether this answer to an operation came from an object that runs the first release. */
export function isFirstRelease(response: Response): boolean {
  return !response.headers.has("belay-version");
}

export function namespaceOf(env: unknown, binding: string): DurableObjectNamespace {
  const namespace = isRecord(env) && env[binding];
  if (isRecord(namespace) && "getByName" in namespace) return namespace as unknown as DurableObjectNamespace;
  throw new Refusal("not_configured", `No Durable Object is bound as ${binding}. Add the binding to wrangler.toml.`);
}

export async function callSession<Endpoint extends keyof EndpointRequests>(
  stub: Fetcher,
  endpoint: Endpoint,
  body: EndpointRequests[Endpoint],
): Promise<Response> {
  const json = JSON.stringify(body);
  const init: RequestInit =
    endpoint === "socket" || endpoint === "live"
      ? { headers: { upgrade: "websocket", [UPGRADE_HEADER]: encodeURIComponent(json) } }
      : { method: "POST", body: body === null ? undefined : json };
  try {
    return await stub.fetch(`${INTERNAL_ORIGIN}/${endpoint}`, init);
  } catch {
    throw new Refusal("unavailable", "The session restarted or is overloaded. Try again; name the runId to be safe.");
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

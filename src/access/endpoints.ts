// The private requests that carry a grant to a session's object. Only code with the binding can make one.
import type { OperationName } from "../protocol/commands.ts";
import { type ErrorBody, Refusal } from "../protocol/errors.ts";
import { isRecord } from "../protocol/json.ts";
import type { Grant } from "./grant.ts";

export const INTERNAL_ORIGIN = "https://belay.invalid";
/** An upgrade has no body, so its knock goes here. */
export const UPGRADE_HEADER = "belay-knock";

export interface EndpointRequests {
  verb: { grant: Grant; verb: OperationName; args: unknown };
  /** The frames after a cursor; or those of one run, from its start to its end, which `send` makes first. */
  events: { grant: Grant; after?: number; runId?: string; send?: unknown };
  socket: { grant: Grant; after: number };
  live: { grant: Grant; runId?: string };
  /** Counts a new guest. */
  admit: { visitor: string; perHour: number; perDay: number };
  limits: null;
  peer: unknown;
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

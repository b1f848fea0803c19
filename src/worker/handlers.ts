// Each handler turns a request into a verb, and the object does the rest.
import { convertBase64ToUint8Array } from "@ai-sdk/provider-utils";
import { permit } from "../access/grant.ts";
import type { OperationName } from "../protocol/commands.ts";
import { Refusal } from "../protocol/errors.ts";
import { SUBPROTOCOL, subprotocolsOf } from "./authenticate.ts";
import { asObject } from "./body.ts";
import { cursor, numberIn, pageIn } from "./query.ts";
import type { SessionRequest } from "./session-request.ts";

export async function send(visit: SessionRequest): Promise<Response> {
  const { c, grant } = visit;
  const wait = numberIn(visit, "wait");
  const streams = c.req.header("accept")?.includes("text/event-stream");
  permit(grant, "send");
  if (wait !== undefined) permit(grant, "getRun");
  const body = asObject(await visit.body());
  if (streams) return visit.callSession("events", { grant, send: body });
  const run = await visit.ask("send", body);
  return wait === undefined ? c.json(run as object, 202) : relay(visit, "getRun", { runId: run.id, wait });
}

export function listRuns(visit: SessionRequest): Promise<Response> {
  return relay(visit, "listRuns", pageIn(visit));
}

export function getRun(visit: SessionRequest): Promise<Response> {
  return relay(visit, "getRun", { runId: visit.c.req.param("runId"), wait: numberIn(visit, "wait") });
}

export async function abort(visit: SessionRequest): Promise<Response> {
  // A runId in the query would be ignored, and everything stopped.
  const [stray] = Object.keys(visit.c.req.query());
  if (stray) throw new Refusal("invalid_request", `${stray.slice(0, 50)}: Put it in the JSON body, not in the query`);
  permit(visit.grant, "abort");
  return relay(visit, "abort", asObject(await visit.body()));
}

export function onCall(verb: OperationName): (visit: SessionRequest) => Promise<Response> {
  return async (visit) => {
    permit(visit.grant, verb, callOf(visit));
    const body = asObject(await visit.body());
    if ("callId" in body) throw new Refusal("invalid_request", "callId: It belongs in the path, not in the body");
    return relay(visit, verb, { ...body, ...callOf(visit) });
  };
}

export async function getFile(visit: SessionRequest): Promise<Response> {
  const { mediaType, base64 } = await visit.ask("getFile", { fileId: visit.c.req.param("fileId") });
  // A user's file must never run as a page of this origin.
  const headers = {
    "content-type": /^[\w.+-]+\/[\w.+-]+/.exec(mediaType)?.[0] ?? "application/octet-stream",
    "content-disposition": "attachment",
    "content-security-policy": "sandbox; default-src 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "private, no-store",
  };
  return new Response(convertBase64ToUint8Array(base64), { headers });
}

export function events(visit: SessionRequest): Promise<Response> {
  // An EventSource reconnects to the same URL, so its header is the newer of the two.
  const after =
    cursor("Last-Event-ID", visit.c.req.header("last-event-id")) ?? cursor("after", visit.c.req.query("after"));
  return visit.callSession("events", { grant: visit.grant, after });
}

export async function socket(visit: SessionRequest): Promise<Response> {
  const after = cursor("after", visit.c.req.query("after")) ?? 0;
  return upgrade(visit, () => visit.callSession("socket", { grant: visit.grant, after }));
}

export function live(visit: SessionRequest): Promise<Response> {
  return upgrade(visit, () => visit.callSession("live", { grant: visit.grant, runId: visit.c.req.query("runId") }));
}

async function upgrade({ c }: SessionRequest, open: () => Promise<Response>): Promise<Response> {
  if (c.req.header("upgrade")?.toLowerCase() !== "websocket") {
    throw new Refusal("invalid_request", "This route is a WebSocket. Send `Upgrade: websocket`, or use /events.");
  }
  const response = await open();
  if (!response.webSocket || !subprotocolsOf(c.req.raw).includes(SUBPROTOCOL)) return response;
  return new Response(null, {
    status: 101,
    webSocket: response.webSocket,
    headers: { "sec-websocket-protocol": SUBPROTOCOL },
  });
}

export async function setContext(visit: SessionRequest): Promise<Response> {
  permit(visit.grant, "setContext");
  return visit.ask("setContext", { context: await visit.body() }).then(noContent);
}

export function getCall(visit: SessionRequest): Promise<Response> {
  return relay(visit, "getCall", callOf(visit));
}

export function getSession(visit: SessionRequest): Promise<Response> {
  return relay(visit, "getSession", {});
}

export function destroy(visit: SessionRequest): Promise<Response> {
  return visit.ask("destroy", {}).then(noContent);
}

function relay(visit: SessionRequest, verb: OperationName, args: unknown): Promise<Response> {
  return visit.callSession("verb", { grant: visit.grant, verb, args });
}

function callOf({ c }: SessionRequest): { callId: string | undefined } {
  return { callId: c.req.param("callId") };
}

function noContent(): Response {
  return new Response(null, { status: 204 });
}

// Each handler turns a request into an operation, which the session's Durable Object carries out.
import { permit } from "../access/grant.ts";
import { FeedbackBody, SelectBody } from "../protocol/commands.ts";
import type { OperationName } from "../protocol/operations.ts";
import { validate } from "../protocol/validate.ts";
import { Refusal } from "../protocol/errors.ts";
import { decodeBase64 } from "../protocol/files/base64.ts";
import { isNearMiss } from "../protocol/near-miss.ts";
import { ScheduleBody } from "../protocol/schedules.ts";
import { SUBPROTOCOL, subprotocolsOf } from "./authenticate.ts";
import { asObject } from "./body.ts";
import { cursor, numberIn, pageIn } from "./query.ts";
import type { SessionRequest } from "./session-request.ts";

export async function send(request: SessionRequest): Promise<Response> {
  const { c, grant } = request;
  const wait = numberIn(request, "wait");
  const streams = c.req.header("accept")?.includes("text/event-stream");
  permit(grant, "send");
  if (wait !== undefined) permit(grant, "getRun");
  // The body has no variable, which would keep its files in memory until the answer came.
  if (streams) return request.callSession("events", { grant, send: asObject(await request.body()) });
  const run = await request.call("send", asObject(await request.body()));
  return wait === undefined ? c.json(run as object, 202) : relay(request, "getRun", { runId: run.id, wait });
}

export function listRuns(request: SessionRequest): Promise<Response> {
  return relay(request, "listRuns", pageIn(request));
}

export function getRun(request: SessionRequest): Promise<Response> {
  return relay(request, "getRun", { runId: request.c.req.param("runId"), wait: numberIn(request, "wait") });
}

export async function abort(request: SessionRequest): Promise<Response> {
  // A runId in the query would be ignored, and everything stopped.
  const [stray] = Object.keys(request.c.req.query());
  if (stray) throw new Refusal("invalid_request", `${stray.slice(0, 50)}: Put it in the JSON body, not in the query`);
  permit(request.grant, "abort");
  return relay(request, "abort", asObject(await request.body()));
}

export function callHandler(operation: OperationName): (request: SessionRequest) => Promise<Response> {
  return async (request) => {
    permit(request.grant, operation, callOf(request));
    const body = asObject(await request.body());
    if ("callId" in body) throw new Refusal("invalid_request", "callId: It belongs in the path, not in the body");
    return relay(request, operation, { ...body, ...callOf(request) });
  };
}

export async function getFile(request: SessionRequest): Promise<Response> {
  const { mediaType, base64 } = await request.call("getFile", { fileId: request.c.req.param("fileId") });
  // A user's file must never run as a page of this origin.
  const headers = {
    "content-type": /^[\w.+-]+\/[\w.+-]+/.exec(mediaType)?.[0] ?? "application/octet-stream",
    "content-disposition": "attachment",
    "content-security-policy": "sandbox; default-src 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "private, no-store",
  };
  return new Response(decodeBase64(base64), { headers });
}

export function events(request: SessionRequest): Promise<Response> {
  // An EventSource reconnects to the same URL, so its header is the newer of the two.
  const after =
    cursor("Last-Event-ID", request.c.req.header("last-event-id")) ?? cursor("after", request.c.req.query("after"));
  return request.callSession("events", { grant: request.grant, after });
}

export async function socket(request: SessionRequest): Promise<Response> {
  const after = cursor("after", request.c.req.query("after")) ?? 0;
  return upgrade(request, () => request.callSession("socket", { grant: request.grant, after }));
}

export function live(request: SessionRequest): Promise<Response> {
  return upgrade(request, () =>
    request.callSession("live", { grant: request.grant, runId: request.c.req.query("runId") }),
  );
}

async function upgrade({ c }: SessionRequest, open: () => Promise<Response>): Promise<Response> {
  if (c.req.header("upgrade")?.toLowerCase() !== "websocket") {
    throw new Refusal("invalid_request", "This route is a WebSocket. Send `Upgrade: websocket`, or use /events.");
  }
  return withSubprotocol(c.req.raw, await open());
}

/** A browser that has offered subprotocols drops a socket whose answer chooses none. */
export function withSubprotocol(request: Request, response: Response): Response {
  if (!response.webSocket || !subprotocolsOf(request).includes(SUBPROTOCOL)) return response;
  return new Response(null, {
    status: 101,
    webSocket: response.webSocket,
    headers: { "sec-websocket-protocol": SUBPROTOCOL },
  });
}

export async function setContext(request: SessionRequest): Promise<Response> {
  permit(request.grant, "setContext");
  return request.call("setContext", { context: await request.body() }).then(noContent);
}

export function getCall(request: SessionRequest): Promise<Response> {
  return relay(request, "getCall", callOf(request));
}

export function getSession(request: SessionRequest): Promise<Response> {
  return relay(request, "getSession", {});
}

export async function destroy(request: SessionRequest): Promise<Response> {
  // A misspelling would leave the id open, and nothing would say so.
  const misspelt = Object.keys(request.c.req.query()).find(
    (name) => name !== "forever" && isNearMiss(name, "forever", true),
  );
  if (misspelt) throw new Refusal("invalid_request", `${misspelt.slice(0, 50)}: Did you mean forever?`);
  const forever = request.c.req.query("forever") ?? "false";
  if (forever !== "true" && forever !== "false")
    throw new Refusal("invalid_request", "forever: Expected true or false");
  // An object of the first release refuses a field that it does not know, so a plain erasure sends none.
  await request.call("destroy", forever === "true" ? { forever: true } : {});
  return noContent();
}

export function getHistory(request: SessionRequest): Promise<Response> {
  return relay(request, "getHistory", pageIn(request));
}

export async function select(request: SessionRequest): Promise<Response> {
  permit(request.grant, "select");
  return relay(request, "select", { entryId: validate(SelectBody, asObject(await request.body())).id });
}

export function getMessages(request: SessionRequest): Promise<Response> {
  return relay(request, "getMessages", {
    after: request.c.req.query("after") || undefined,
    limit: numberIn(request, "limit"),
  });
}

/** For an operation whose arguments are the request's body. */
export function bodyHandler(operation: OperationName): (request: SessionRequest) => Promise<Response> {
  return async (request) => {
    permit(request.grant, operation);
    return relay(request, operation, asObject(await request.body()));
  };
}

export async function setFeedback(request: SessionRequest): Promise<Response> {
  permit(request.grant, "setFeedback");
  const body = validate(FeedbackBody, asObject(await request.body()));
  return relay(request, "setFeedback", { ...body, runId: request.c.req.param("runId") });
}

export function endHandoff(request: SessionRequest): Promise<Response> {
  return request.call("endHandoff", {}).then(noContent);
}

export function listSchedules(request: SessionRequest): Promise<Response> {
  return relay(request, "listSchedules", {});
}

export async function setSchedule(request: SessionRequest): Promise<Response> {
  permit(request.grant, "setSchedule");
  const body = validate(ScheduleBody, asObject(await request.body()));
  return relay(request, "setSchedule", { ...body, scheduleId: request.c.req.param("scheduleId") });
}

export function removeSchedule(request: SessionRequest): Promise<Response> {
  return request.call("removeSchedule", { scheduleId: request.c.req.param("scheduleId") }).then(noContent);
}

/** Runs an operation, and returns the Durable Object's response as it is. */
function relay(request: SessionRequest, operation: OperationName, args: unknown): Promise<Response> {
  return request.callSession("verb", { grant: request.grant, verb: operation, args });
}

function callOf({ c }: SessionRequest): { callId: string | undefined } {
  return { callId: c.req.param("callId") };
}

function noContent(): Response {
  return new Response(null, { status: 204 });
}

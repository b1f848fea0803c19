// The internal endpoints, through which a Worker, a parent or a sub-agent reaches a session's object.
import {
  type EndpointRequests,
  FOR_TENANT,
  INTERNAL_ORIGIN,
  type SenderInfo,
  senderOf,
  UPGRADE_HEADER,
  VERSION_HEADERS,
} from "../access/endpoints.ts";
import { permit, permitOnSession } from "../access/grant.ts";
import { Refusal } from "../protocol/errors.ts";
import type { PeerMessage } from "../work/context.ts";
import { receiveFromPeer } from "../work/sub-agents.ts";
import { admitGuest } from "./guest-limiter.ts";
import { runOperation } from "./operations/handlers.ts";
import { eventStream } from "./readers/event-stream.ts";
import type { Sockets } from "./sockets/sockets.ts";
import { acceptVoiceSocket } from "./sockets/voice-socket.ts";
import type { Runtime } from "./runtime.ts";
import type { Storage } from "./storage/chunked-store.ts";

export interface OpenSession {
  runtime: Runtime;
  sockets: Sockets;
}

export async function serveEndpoint(request: Request, storage: Storage, open: () => OpenSession): Promise<Response> {
  if (request.url !== `${INTERNAL_ORIGIN}/admit`) return serveSession(request, open());
  return Response.json(admitGuest(storage, await request.json<EndpointRequests["admit"]>(), Date.now()));
}

async function serveSession(request: Request, { runtime, sockets }: OpenSession): Promise<Response> {
  const { traceparent } = request.url.startsWith(`${INTERNAL_ORIGIN}/`) ? noteSender(runtime, request) : {};
  // A visitor's request that an app forwards as it is has another origin, and so cannot bring its own grant.
  switch (request.url.replace(FOR_TENANT, "")) {
    case `${INTERNAL_ORIGIN}/verb`: {
      const { grant, verb, args, movesOn, requestId, thread } = await request.json<EndpointRequests["verb"]>();
      return Response.json(
        await runOperation(runtime, grant, verb, args, { movesOn, requestId, thread, traceparent }),
        {
          headers: VERSION_HEADERS,
        },
      );
    }
    case `${INTERNAL_ORIGIN}/events`: {
      const { grant, after = 0, runId, send } = await request.json<EndpointRequests["events"]>();
      permit(grant, "getSession");
      permitOnSession(grant, runtime.state.head);
      const run = send === undefined ? undefined : await runOperation(runtime, grant, "send", send, { traceparent });
      const followed =
        run ?? (runId === undefined ? undefined : await runOperation(runtime, grant, "getRun", { runId }));
      return eventStream(runtime, { grant, runId: followed?.id }, followed ? followed.seq - 1 : after);
    }
    case `${INTERNAL_ORIGIN}/socket`: {
      const { grant, after } = inHeader<"socket">(request);
      permit(grant, "getSession");
      permitOnSession(grant, runtime.state.head);
      return new Response(null, { status: 101, webSocket: sockets.accept(grant, after) });
    }
    case `${INTERNAL_ORIGIN}/live`:
      return new Response(null, {
        status: 101,
        webSocket: await acceptVoiceSocket(runtime, { ...inHeader<"live">(request), traceparent }),
      });
    case `${INTERNAL_ORIGIN}/limits`:
      return Response.json(runtime.limits);
    case `${INTERNAL_ORIGIN}/peer`:
      return Response.json(await receiveFromPeer(runtime, await request.json<PeerMessage>()));
    case `${INTERNAL_ORIGIN}/directory`:
      return Response.json(await runtime.needDirectory().receive(await request.json()));
    default:
      throw new Refusal("not_found", "A session's object serves no routes. Use createWorker(), or its RPC methods.");
  }
}

function noteSender({ state, depth }: Runtime, request: Request): SenderInfo {
  const sender = senderOf(request);
  if (sender.placement) state.place(sender.placement);
  if (request.url === `${INTERNAL_ORIGIN}/peer`) depth.receivedFromPeer(sender.depth);
  else depth.received(sender.depth);
  return sender;
}

function inHeader<Endpoint extends keyof EndpointRequests>(request: Request): EndpointRequests[Endpoint] {
  return JSON.parse(decodeURIComponent(request.headers.get(UPGRADE_HEADER) ?? "")) as EndpointRequests[Endpoint];
}

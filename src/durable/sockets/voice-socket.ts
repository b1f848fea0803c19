// A socket that starts or rejoins a voice conversation, and reads that run's frames. It never hibernates.
// Audio and commands are left to the agent's `live` option. An agent without one still reports its run's error here.
import type { EndpointRequests, SenderInfo } from "../../access/endpoints.ts";
import { permit, permitOnSession } from "../../access/grant.ts";
import { findRun } from "../../core/runs/read.ts";
import { validate } from "../../protocol/validate.ts";
import { Refusal } from "../../protocol/errors.ts";
import { CLOSE } from "../../protocol/frames.ts";
import { Id } from "../../protocol/shapes/basics.ts";
import { randomId } from "../../work/ids.ts";
import type { VoiceClient } from "../../work/voice-run.ts";
import { checkGuestStorage } from "../guest-storage.ts";
import type { Runtime } from "../runtime.ts";
import type { Subscription } from "../readers/reader.ts";

type VoiceRequest = EndpointRequests["live"] & Pick<SenderInfo, "traceparent">;

/** Returns the client's end. A browser cannot read a refused upgrade, so a refusal goes down the socket. */
export async function acceptVoiceSocket(runtime: Runtime, request: VoiceRequest): Promise<WebSocket> {
  permit(request.grant, "send");
  permit(request.grant, "getRun");
  permitOnSession(request.grant, runtime.state.head);
  const { 0: client, 1: server } = new WebSocketPair();
  server.binaryType = "arraybuffer";
  server.accept();
  try {
    await join(runtime, server, request);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    server.send(JSON.stringify({ type: "error", error }));
    server.close(CLOSE.refused, "The request was refused.");
  }
  return client;
}

/** The client gets its end only after this, so it cannot send a message before there is code to receive it. */
async function join(runtime: Runtime, socket: WebSocket, request: VoiceRequest): Promise<void> {
  const { grant, traceparent } = request;
  const runId = validate(Id.optional(), request.runId) ?? randomId();
  checkGuestStorage(runtime, grant, "startVoice", { runId });
  runtime.dispatch({ type: "startVoice", runId, caller: grant.caller, budget: grant.budget, traceparent });
  const client = followRun(runtime, socket, { grant, runId });
  // The alarm may now have a token's expiry to keep.
  runtime.wake();

  const run = runtime.state.head.active;
  // A stop that arrived before the run has ended it already.
  if (run?.id !== runId || client.closed.aborted) return;
  const closed = new Promise<undefined>((resolve) => client.closed.addEventListener("abort", () => resolve(undefined)));
  // A failure to load also fails the run, and the client reads it there.
  const voice = await Promise.race([runtime.loadVoice(run).catch(() => undefined), closed]);
  voice?.attach(client);
}

function followRun({ readers, state }: Runtime, socket: WebSocket, subscription: Required<Subscription>): VoiceClient {
  const isOpen = (): boolean => socket.readyState === WebSocket.OPEN;
  const closing = new AbortController();
  const reader = readers.add(
    {
      send: (json) => isOpen() && socket.send(json),
      unsent: () => socket.bufferedAmount,
      close: (code, reason) => {
        closing.abort();
        if (isOpen()) socket.close(code, reason);
      },
    },
    subscription,
  );
  for (const type of ["close", "error"] as const) socket.addEventListener(type, () => reader.close(1000, ""));
  reader.resume((findRun(state, subscription.runId)?.seq ?? 1) - 1);
  return {
    socket,
    closed: closing.signal,
    close: (code, reason) => reader.close(code, reason),
    closeIfExpired: () => reader.closeIfExpired(),
  };
}

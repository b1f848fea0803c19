// A live run's client: a reader of that run's frames that also carries audio. It never hibernates.
import type { EndpointRequests } from "../access/endpoints.ts";
import { permit } from "../access/grant.ts";
import { findRun } from "../core/runs/read.ts";
import { validate } from "../protocol/commands.ts";
import { Refusal } from "../protocol/errors.ts";
import { CLOSE } from "../protocol/frames.ts";
import { parseJson, tooLarge } from "../protocol/json.ts";
import { LiveCommand } from "../protocol/live.ts";
import { Id } from "../protocol/shapes.ts";
import { randomId } from "../work/ids.ts";
import type { Runtime } from "./runtime.ts";

/** Five seconds of audio. */
const LARGEST_MESSAGE = 240_000;

/** Returns the client's end. A browser cannot read a refused upgrade, so a refusal goes down the socket. */
export function acceptLive(runtime: Runtime, request: EndpointRequests["live"]): WebSocket {
  permit(request.grant, "send");
  permit(request.grant, "getRun");
  const { 0: client, 1: server } = new WebSocketPair();
  server.binaryType = "arraybuffer";
  server.accept();
  if (!refusing(server, () => join(runtime, server, request))) server.close(CLOSE.refused, "The request was refused.");
  return client;
}

function join(runtime: Runtime, socket: WebSocket, { grant, runId: named }: EndpointRequests["live"]): void {
  const runId = validate(Id.optional(), named) ?? randomId();
  runtime.dispatch({ type: "startVoice", runId, caller: grant.caller, budget: grant.budget });
  const { clientChannel, readers, state, limits } = runtime;
  const isOpen = (): boolean => socket.readyState === WebSocket.OPEN;
  let left: (() => void) | undefined;

  const reader = readers.add(
    {
      send: (json) => isOpen() && socket.send(json),
      unsent: () => socket.bufferedAmount,
      close: (code, reason) => {
        left?.();
        if (isOpen()) socket.close(code, reason);
      },
    },
    { grant, runId },
  );
  reader.resume((findRun(state, runId)?.seq ?? 1) - 1);
  // A stop that overtook the run has ended it already.
  if (state.head.active?.id !== runId) return;
  left = clientChannel.attach(
    (message) => {
      if (!isOpen() || reader.closeIfExpired()) return;
      if (!(message instanceof Uint8Array)) socket.send(JSON.stringify(message));
      // Audio that a slow client would play late is not worth keeping.
      else if (socket.bufferedAmount < limits.unsentBytes) socket.send(message);
    },
    () => reader.close(CLOSE.dropped, "Another socket has taken over this conversation."),
  );
  // The alarm may now have a token's expiry to keep.
  runtime.wake();

  const receive = (data: string | ArrayBuffer): void => {
    if ((typeof data === "string" ? data.length : data.byteLength) > LARGEST_MESSAGE) throw tooLarge(LARGEST_MESSAGE);
    const message = typeof data === "string" ? validate(LiveCommand, parseJson(data)) : data;
    if ("type" in message && message.type === "end") return runtime.dispatch({ type: "hangUp", runId });
    if (!clientChannel.speak(message)) throw new Refusal("rate_limited", "The line is not ready. Wait for live.ready.");
  };
  socket.addEventListener("message", ({ data }) => {
    if (!reader.closeIfExpired()) refusing(socket, () => receive(data as string | ArrayBuffer));
  });
  for (const type of ["close", "error"] as const) socket.addEventListener(type, () => reader.close(1000, ""));
}

/** False if the act was refused, which the client is then told. */
function refusing(socket: WebSocket, act: () => void): boolean {
  try {
    act();
    return true;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    socket.send(JSON.stringify({ type: "error", error }));
    return false;
  }
}

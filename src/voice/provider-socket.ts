// A socket to a realtime provider. The AI SDK only translates its events, so the socket is ours.
import type {
  Experimental_RealtimeModelV4 as RealtimeModel,
  Experimental_RealtimeModelV4ClientEvent as ClientEvent,
  Experimental_RealtimeModelV4ServerEvent as ServerEvent,
  Experimental_RealtimeModelV4SessionConfig as SessionConfig,
} from "@ai-sdk/provider";

export type { ClientEvent, RealtimeModel, ServerEvent, SessionConfig };

export interface ProviderSocket {
  send: (event: ClientEvent) => void;
}

export interface Listener {
  /** The events of one message. */
  receive: (events: ServerEvent[]) => void;
  fail: (error: unknown) => void;
}

/** Trying again would fail the same way. */
export class ConnectionRefused extends Error {}

/** Opens the socket. Once the signal fires it is closed, and the listener is not called again. */
export async function openProviderSocket(
  model: RealtimeModel,
  listener: Listener,
  signal: AbortSignal,
): Promise<ProviderSocket> {
  const socket = await upgrade(model, signal);
  const close = (): void => socket.close(1000, "The conversation has ended.");
  socket.binaryType = "arraybuffer";
  socket.accept();
  if (signal.aborted) close();
  signal.throwIfAborted();
  signal.addEventListener("abort", close);

  const fail = (error: unknown): void => (signal.aborted ? undefined : listener.fail(error));
  // Some adapters keep state between events, so each socket gets a parser of its own.
  const parse = model.createServerEventParser?.() ?? ((raw: unknown) => model.parseServerEvent(raw));
  socket.addEventListener("message", ({ data }) => {
    if (signal.aborted) return;
    try {
      const raw: unknown = JSON.parse(typeof data === "string" ? data : new TextDecoder().decode(data as ArrayBuffer));
      const pong = model.getHealthCheckResponse?.(raw);
      if (pong) socket.send(JSON.stringify(pong));
      listener.receive([parse(raw)].flat());
    } catch (error) {
      fail(error);
    }
  });
  socket.addEventListener("close", ({ code, reason }) => fail(new Error(`The provider hung up (${code}). ${reason}`)));
  socket.addEventListener("error", () => fail(new Error("The provider's socket broke.")));

  // Translating can be async, and the order must hold.
  let sending = Promise.resolve();
  const write = async (event: ClientEvent): Promise<void> => {
    const message = await model.serializeClientEvent(event);
    if (message && !signal.aborted) socket.send(JSON.stringify(message));
  };
  return {
    send: (event) => {
      sending = sending.then(() => write(event)).catch(fail);
    },
  };
}

async function upgrade(model: RealtimeModel, signal: AbortSignal): Promise<WebSocket> {
  const connection = await model.getServerWebSocketConfig?.();
  if (!connection) throw new ConnectionRefused("This realtime model offers no server-side WebSocket.");
  const headers = new Headers({ ...connection.headers, upgrade: "websocket" });
  if (connection.protocols) headers.set("sec-websocket-protocol", connection.protocols.join(", "));
  // The signal only ends the handshake. An open socket is closed properly.
  const handshake = new AbortController();
  const giveUp = (): void => handshake.abort();
  signal.addEventListener("abort", giveUp);
  const response = await fetch(connection.url.replace(/^ws/, "http"), { headers, signal: handshake.signal });
  signal.removeEventListener("abort", giveUp);
  if (response.webSocket) return response.webSocket;

  await response.body?.cancel();
  const { status } = response;
  const message = `The provider answered ${status} in place of opening a socket.`;
  throw status === 408 || status === 429 || status >= 500 ? new Error(message) : new ConnectionRefused(message);
}

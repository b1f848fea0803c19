// A socket to a realtime provider. The AI SDK only translates its events, so the socket is ours.
import type {
  Experimental_RealtimeModelV4 as RealtimeModel,
  Experimental_RealtimeModelV4ClientEvent as ClientEvent,
  Experimental_RealtimeModelV4ServerEvent as ServerEvent,
  Experimental_RealtimeModelV4SessionConfig as SessionConfig,
} from "@ai-sdk/provider";
import { ConnectionRefused } from "./failures.ts";

export type { ClientEvent, RealtimeModel, ServerEvent, SessionConfig };

export interface ProviderSocket {
  send: (event: ClientEvent) => void;
  /** For a message in the provider's own format, which its adapter cannot make. */
  sendRaw: (message: object) => void;
}

export interface Listener {
  /** The events of one message. */
  receive: (events: ServerEvent[]) => void;
  fail: (error: unknown) => void;
}

/** Google refuses a model or a setup by closing with one of these codes before it has said anything. */
const REFUSAL_CODES = [1007, 1008];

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
  let hasAnswered = false;
  socket.addEventListener("message", ({ data }) => {
    if (signal.aborted) return;
    hasAnswered = true;
    try {
      const raw: unknown = JSON.parse(typeof data === "string" ? data : new TextDecoder().decode(data as ArrayBuffer));
      const pong = model.getHealthCheckResponse?.(raw);
      if (pong) socket.send(JSON.stringify(pong));
      listener.receive([parse(raw)].flat());
    } catch (error) {
      fail(error);
    }
  });
  socket.addEventListener("close", ({ code, reason }) => {
    const message = `The provider hung up (${code}). ${reason}`;
    fail(!hasAnswered && REFUSAL_CODES.includes(code) ? new ConnectionRefused(message) : new Error(message));
  });
  socket.addEventListener("error", () => fail(new Error("The provider's socket broke.")));

  // Translating can be async, and the order must hold.
  let sending = Promise.resolve();
  const write = (translate: () => unknown): void => {
    sending = sending
      .then(translate)
      .then((message) => (message && !signal.aborted ? socket.send(JSON.stringify(message)) : undefined))
      .catch(fail);
  };
  return {
    send: (event) => write(() => model.serializeClientEvent(event)),
    sendRaw: (message) => write(() => message),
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
  if (status !== 408 && status !== 429 && status < 500) throw new ConnectionRefused(message);
  throw Object.assign(new Error(message), { retryAfterMs: Number(response.headers.get("retry-after")) * 1000 });
}

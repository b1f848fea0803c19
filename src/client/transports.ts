import type { CLOSE } from "../protocol/frames.ts";
import { type Api, unreachable } from "./api.ts";
import { lineSplitter } from "./lines.ts";
import { pause } from "./pause.ts";

export interface ConnectionOptions {
  after: number;
  /** Closes the connection. */
  signal: AbortSignal;
  onOpen: () => void;
  /** The token has run out, so the connection has ended although nothing is wrong. */
  onExpiry: () => void;
  /** Called with a frame's JSON, or with nothing for a heartbeat. */
  onMessage: (json?: string) => void;
}

/** Holds one connection, and settles when it is over. */
export type Transport = (api: Api, connection: ConnectionOptions) => Promise<void>;

export const PING_MS = 20_000;
/** A server that sends nothing for this long after a ping has hung. */
const PONG_MS = 8000;
const CLOSING_MS = 2500;
const MAX_FAILED_SOCKETS = 3;
// Typed by the protocol's own numbers, since importing them would bring zod along.
const EXPIRED: typeof CLOSE.expired = 4401;
const NO_CODE = 1005;
const DROPPED: typeof CLOSE.dropped = 4429;

export const overEvents: Transport = async (api, { after, signal, onOpen, onExpiry, onMessage }) => {
  const response = await api.open("GET", `/events?after=${after}`, { signal });
  const token = api.token();
  const reader = (response.body as ReadableStream<Uint8Array>).getReader();
  const disconnect = (): void => void reader.cancel().catch(() => {});
  // A service binding's fetch may not pass the signal on to the body.
  signal.addEventListener("abort", disconnect);
  onOpen();
  const linesIn = lineSplitter();
  while (!signal.aborted) {
    const { done, value } = await reader.read().catch((cause: unknown) => {
      throw unreachable(response.url, cause);
    });
    if (done) break;
    for (const line of linesIn(value)) onMessage(line.startsWith("data:") ? line.slice(5) : undefined);
  }
  // A stream does not say why it ended. A plain request renews the token if that was it.
  if (!signal.aborted) await api.json("GET", "", { signal, retries: 0 });
  if (!api.holds(token)) onExpiry();
};

/**
 * A transport for one reader that prefers a WebSocket. Sockets can keep failing where a stream works: a proxy may refuse
 * them, and Node's closes at a frame of over about 4 MiB, which every resume sends again. A stream then takes over for
 * one connection.
 */
export function socketFirst(): Transport {
  let cursor: number | undefined;
  let failedSockets = 0;
  return async (api, connection) => {
    if (connection.after !== cursor) failedSockets = 0;
    cursor = connection.after;
    if (failedSockets >= MAX_FAILED_SOCKETS) {
      failedSockets = 0;
      return overEvents(api, connection);
    }
    const onMessage = (json?: string): void => {
      // A socket that lasts until its pong works, however quiet the session is.
      if (json === undefined) failedSockets = 0;
      connection.onMessage(json);
    };
    // In an outage this throws, and so does not count.
    await overSocket(api, { ...connection, onMessage });
    failedSockets++;
  };
}

const overSocket: Transport = async (api, connection) => {
  const { after, signal, onOpen, onMessage } = connection;
  const token = api.token();
  // A page that is signed in by a cookie has an empty token.
  const protocols = ["belay", await token].filter(Boolean);
  if (signal.aborted) return;
  let socket: WebSocket;
  try {
    socket = new WebSocket(api.url(`/ws?after=${after}`).replace(/^http/, "ws"), protocols);
  } catch {
    // A subprotocol cannot hold every key: base64 has `/` and `=`.
    return overEvents(api, connection);
  }
  const timers: ReturnType<typeof setInterval>[] = [];
  let deadline: ReturnType<typeof setTimeout> | undefined;
  const code = await new Promise<number | void>((resolve) => {
    socket.addEventListener("open", () => {
      timers.push(
        setInterval(() => {
          socket.send("ping");
          deadline = setTimeout(resolve, PONG_MS);
        }, PING_MS),
        // After its close frame workerd can leave the connection up, and Node holds back the close event until it ends.
        setInterval(() => socket.readyState === WebSocket.CLOSING && resolve(NO_CODE), CLOSING_MS),
      );
      onOpen();
    });
    socket.addEventListener("message", ({ data }) => {
      if (deadline) clearTimeout(deadline);
      onMessage(data === "pong" ? undefined : (data as string));
    });
    socket.addEventListener("close", (event) => resolve(event.code));
    socket.addEventListener("error", () => resolve());
    // On a dead network the closing handshake never ends, so this does not wait for it.
    signal.addEventListener("abort", () => resolve());
  });
  for (const timer of timers) clearInterval(timer);
  if (deadline) clearTimeout(deadline);
  socket.close();
  if (code === EXPIRED) api.forget(token);
  // Coming straight back to a full session would only push another reader out.
  if (code === DROPPED) await pause(PING_MS, signal);
  // A browser hides why a handshake failed, and a late close event why the server closed. A plain request shows why,
  // and renews the token if that was it.
  if ((timers.length === 0 || code === NO_CODE) && !signal.aborted) await api.json("GET", "", { signal, retries: 0 });
  if (!api.holds(token)) connection.onExpiry();
};

import type { Frame } from "../protocol/frames.ts";
import type { Api } from "./api.ts";
import { isTransient } from "./errors.ts";
import { backoff, onNetwork, pause } from "./pause.ts";
import { PING_MS, type Transport } from "./transports.ts";

/** The options of `Client.events`. */
export interface Reader {
  /** The `seq` of the last event already read, or 0 to read from the start. */
  after: number;
  /** Ends the reading. It stops nothing on the server. */
  signal: AbortSignal;
  /** Called with each frame in order. If it throws, the reading ends with that error. */
  onFrame: (frame: Frame) => void;
  /** Called when a connection opens, and when one is lost and will be tried again. Renewing a token is no loss. */
  onConnection?: (state: "open" | "reconnecting") => void;
}

/** Long enough for two pings or heartbeats to have gone missing. */
const SILENCE_MS = PING_MS * 2.5;

/**
 * Reads a session from a cursor, across as many connections as it takes. Resolves when the signal fires.
 * Rejects when the server refuses for good, or when `onFrame` throws.
 */
export async function follow(api: Api, transport: Transport, reader: Reader): Promise<void> {
  let { after } = reader;
  let failures = 0;

  let thrown: { error: unknown } | undefined;
  const isOver = (): boolean => reader.signal.aborted || thrown !== undefined;

  while (!isOver()) {
    const connection = new AbortController();
    const { signal } = connection;
    const disconnect = (): void => connection.abort();
    reader.signal.addEventListener("abort", disconnect, { signal });
    onNetwork("offline", disconnect, signal);
    let hasExpired = false;
    let silence = setTimeout(disconnect, SILENCE_MS);

    const onMessage = (json?: string): void => {
      if (signal.aborted) return;
      // Only a connection that carried something counts as having worked, so one that opens and dies backs off.
      failures = 0;
      clearTimeout(silence);
      silence = setTimeout(disconnect, SILENCE_MS);
      if (json === undefined) return;
      try {
        const frame = JSON.parse(json) as Frame;
        if ("seq" in frame) after = frame.seq;
        if (frame.type === "reset") after = 0;
        reader.onFrame(frame);
      } catch (error) {
        thrown = { error };
      }
      if (isOver()) disconnect();
    };

    try {
      await transport(api, {
        after,
        signal,
        onMessage,
        onExpiry: () => (hasExpired = true),
        onOpen: () => reader.onConnection?.("open"),
      });
    } catch (error) {
      if (!signal.aborted && !isTransient(error)) throw error;
    } finally {
      clearTimeout(silence);
      disconnect();
    }
    if (isOver()) break;
    if (!hasExpired) reader.onConnection?.("reconnecting");
    await pause(backoff(failures++), reader.signal);
  }
  if (thrown) throw thrown.error;
}

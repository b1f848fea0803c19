import type { FrameSink, Subscription } from "./reader.ts";
import type { Runtime } from "../runtime.ts";

/** A reader that has left is noticed only on a write. */
const HEARTBEAT_MS = 15_000;
const encoder = new TextEncoder();

/** The session's frames after a cursor, as server-sent events. */
export function eventStream(runtime: Runtime, subscription: Subscription, after: number): Response {
  let left: (() => void) | undefined;
  let open = true;
  const body = new ReadableStream<Uint8Array>(
    {
      start(controller) {
        const write = (text: string): void => {
          if (open) controller.enqueue(encoder.encode(text));
        };
        const heartbeat = setInterval(() => write(":\n\n"), HEARTBEAT_MS);
        const sink: FrameSink = {
          send: (json, seq) => write(`${seq === undefined ? "" : `id: ${seq}\n`}data: ${json}\n\n`),
          unsent: () => -(controller.desiredSize ?? 0),
          close: () => {
            clearInterval(heartbeat);
            if (open) controller.close();
            open = false;
          },
        };
        // Some clients and proxies hold the headers back until the first byte.
        write(":\n\n");
        const reader = runtime.readers.add(sink, subscription);
        left = () => reader.close(1000, "The reader left.");
        reader.resume(after);
      },
      cancel() {
        open = false;
        left?.();
        runtime.wake();
      },
    },
    { highWaterMark: 0, size: (chunk) => chunk.byteLength },
  );
  // The alarm may now have a token's expiry to keep.
  runtime.wake();
  const headers = { "content-type": "text/event-stream; charset=utf-8", "cache-control": "no-store, no-transform" };
  return new Response(body, { headers });
}

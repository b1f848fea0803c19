import { clip } from "../../protocol/json.ts";
import type { Runtime } from "../runtime.ts";
import { type FrameSink, SMALL_BACKLOG, type Subscription } from "./reader.ts";

/** A reader that has left is noticed only on a write. */
const KEEP_ALIVE_MS = 15_000;
const COMMENT = ":\n\n";
const encoder = new TextEncoder();

/** The session's frames after a cursor, as server-sent events. */
export function eventStream(runtime: Runtime, subscription: Subscription, after: number): Response {
  let sink: StreamSink;
  let left: (() => void) | undefined;
  const body = new ReadableStream<Uint8Array>(
    {
      start(controller) {
        sink = new StreamSink(controller);
        const reader = runtime.readers.add(sink, subscription);
        left = () => reader.close(1000, "The reader left.");
        reader.resume(after);
      },
      pull: () => sink.pull(),
      cancel() {
        sink.discard();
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

/** Turns text into bytes only as the client takes them. Until then a frame is a string that all readers share. */
class StreamSink implements FrameSink {
  readonly #controller: ReadableStreamDefaultController<Uint8Array>;
  readonly #heartbeat = setInterval(() => this.#beat(), KEEP_ALIVE_MS);
  #queue: string[] = [];
  #queuedChars = 0;
  #state: "open" | "ending" | "closed" = "open";
  #wasPulled = true;

  constructor(controller: ReadableStreamDefaultController<Uint8Array>) {
    this.#controller = controller;
    // Some clients and proxies hold the headers back until the first byte.
    this.#write(COMMENT);
  }

  send(json: string, seq?: number): void {
    const start = seq === undefined ? "data: " : `id: ${seq}\ndata: `;
    // Joining the pieces would copy the shared string.
    if (this.#queue.length || json.length > SMALL_BACKLOG) this.#write(start, json, "\n\n");
    else this.#write(`${start}${json}\n\n`);
  }

  unsent(): number {
    return this.#encodedBytes + this.#queuedChars;
  }

  /** A stream that ends normally is read to its end. Any other client resumes from the last whole event that it got. */
  close(code: number): void {
    if (this.#state !== "open") return;
    this.#state = "ending";
    if (code !== 1000) this.#queue = [];
    this.#flush();
  }

  pull(): void {
    this.#wasPulled = true;
    this.#flush();
  }

  discard(): void {
    clearInterval(this.#heartbeat);
    this.#queue = [];
    this.#state = "closed";
  }

  get #encodedBytes(): number {
    return -(this.#controller.desiredSize ?? 0);
  }

  #write(...texts: string[]): void {
    if (this.#state !== "open") return;
    this.#queue.push(...texts);
    for (const text of texts) this.#queuedChars += text.length;
    this.#flush();
  }

  #flush(): void {
    while (this.#queue.length && this.#encodedBytes < SMALL_BACKLOG) {
      const [text = ""] = this.#queue;
      const piece = clip(text, SMALL_BACKLOG);
      if (piece.length < text.length) this.#queue[0] = text.slice(piece.length);
      else this.#queue.shift();
      this.#queuedChars -= piece.length;
      this.#controller.enqueue(encoder.encode(piece));
    }
    if (this.#state !== "ending" || this.#queue.length) return;
    this.discard();
    this.#controller.close();
  }

  #beat(): void {
    // The client has stopped reading a stream that has ended.
    if (this.#state === "ending" && !this.#wasPulled) this.#queue = [];
    this.#wasPulled = false;
    if (this.#state === "open" && !this.#queue.length) this.#write(COMMENT);
    else this.#flush();
  }
}

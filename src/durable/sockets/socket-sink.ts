// The platform copies whatever is sent on a socket, and keeps the copy until the client takes it, even after a close.
// So a session's sockets share an allowance, and frames that do not fit wait as strings that all readers share.
import { CLOSE } from "../../protocol/frames.ts";
import { type FrameSink, SMALL_BACKLOG } from "../readers/reader.ts";

const RETRY_MS = 10;
/** A socket that has waited this long for room is dropped. A client that still reads connects again. */
const MAX_WAIT_MS = 5000;
/** A copy that nobody takes cannot be freed. It stops counting after this long, so that other sockets get their turn. */
const COUNTED_MS = 2 * MAX_WAIT_MS;

/** What the platform holds for all of a session's sockets. */
export class SocketAllowance {
  readonly #maxBytes: number;
  /** The sockets that may hold more than a little, and when each was last sent to. */
  readonly #sentAt = new Map<WebSocket, number>();

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  /** Whether a frame may be sent now. If so, it is counted. */
  take(socket: WebSocket, chars: number): boolean {
    if (socket.bufferedAmount + chars <= SMALL_BACKLOG) return true;
    const now = Date.now();
    let held = 0;
    for (const [other, sentAt] of this.#sentAt) {
      if (other.bufferedAmount && now - sentAt < COUNTED_MS) held += other.bufferedAmount;
      else this.#sentAt.delete(other);
    }
    if (held > this.#maxBytes) return false;
    this.#sentAt.set(socket, now);
    return true;
  }
}

export class SocketSink implements FrameSink {
  readonly #socket: WebSocket;
  readonly #allowance: SocketAllowance;
  readonly #drop: FrameSink["close"];
  #queue: string[] = [];
  #queuedChars = 0;
  #timer?: ReturnType<typeof setTimeout>;

  /** `drop` closes the socket's reader. */
  constructor(socket: WebSocket, allowance: SocketAllowance, drop: FrameSink["close"]) {
    this.#socket = socket;
    this.#allowance = allowance;
    this.#drop = drop;
  }

  send(json: string): void {
    this.#queue.push(json);
    this.#queuedChars += json.length;
    if (this.#timer === undefined) this.#flush();
  }

  unsent(): number {
    return this.#socket.bufferedAmount + this.#queuedChars;
  }

  close(code: number, reason: string): void {
    if (this.#timer !== undefined) clearTimeout(this.#timer);
    this.#queue = [];
    ignoringClosed(() => this.#socket.close(code, reason));
  }

  #flush(waitingSince?: number): void {
    this.#timer = undefined;
    for (let json = this.#queue[0]; json !== undefined; json = this.#queue[0]) {
      if (!this.#allowance.take(this.#socket, json.length)) return this.#wait(waitingSince ?? Date.now());
      waitingSince = undefined;
      this.#queue.shift();
      this.#queuedChars -= json.length;
      ignoringClosed(() => this.#socket.send(json));
    }
  }

  #wait(since: number): void {
    if (Date.now() - since < MAX_WAIT_MS) this.#timer = setTimeout(() => this.#flush(since), RETRY_MS);
    else this.#drop(CLOSE.behind, "The session's sockets are too far behind. Resume with the cursor.");
  }
}

function ignoringClosed(use: () => void): void {
  try {
    use();
  } catch {
    // The client has gone, and its close event is on the way.
  }
}

import { type Grant, opens } from "../../access/grant.ts";
import { frameFor, seesAll } from "../../access/redact.ts";
import type { EventRecord } from "../../core/events.ts";
import type { State } from "../../core/state.ts";
import { eventView } from "../../core/event-view.ts";
import { CLOSE, type Frame } from "../../protocol/frames.ts";
import type { Limits } from "../../protocol/limits.ts";
import type { SharedFrames } from "./shared-frames.ts";

/** Where a reader's frames go: a socket or an event stream. */
export interface FrameSink {
  send: (json: string, seq?: number) => void;
  /** Bytes that have been sent and not yet taken. */
  unsent: () => number;
  close: (code: number, reason: string) => void;
}

export interface Subscription {
  grant: Grant;
  /** Only this run's frames, up to its end. */
  runId?: string;
}

/** What all the readers of a session share. */
export interface ReaderSource {
  state: State;
  unsentBytes: number;
  shared: SharedFrames;
  /** The reply in progress, and the latest progress of each call. */
  framesInProgress: () => Frame[];
  closed: (reader: Reader) => void;
}

/** A frame's JSON with and without `inspect`, made once for all readers. */
export type Encoded = Map<boolean, string | undefined>;

/** How long a reader may stay too far behind. */
const BEHIND_MS = 1000;
/** The longest wait before sending more of a backlog. */
const MAX_PAUSE_MS = 50;
/** A reader that takes nothing of its backlog for this long is gone. */
const STUCK_MS = 30_000;
/** The same, while it holds memory that other readers may be waiting for. */
const CROWDED_STUCK_MS = 2000;

/** What any reader may have waiting, however many readers there are. */
export const SMALL_BACKLOG: number = 64 * 1024;

/** What all of a session's readers together may have waiting beyond that. One more frame may pass it. */
export function sharedBytes({ unsentBytes }: Limits): number {
  return Math.max(3 * unsentBytes, 16 * SMALL_BACKLOG);
}

/** One client's place in the journal. */
export class Reader {
  readonly grant: Grant;
  readonly #runId?: string;
  readonly #sink: FrameSink;
  readonly #source: ReaderSource;
  /** The seq that it has been sent up to. Set only while it is catching up. */
  #cursor?: number;
  #timer?: ReturnType<typeof setTimeout>;
  /** It has been sent the end of the run that it follows. */
  #hasEnded = false;
  #closed = false;

  constructor(sink: FrameSink, { grant, runId }: Subscription, source: ReaderSource) {
    this.grant = grant;
    this.#runId = runId;
    this.#sink = sink;
    this.#source = source;
  }

  /** Sends the stored events after the cursor, then what is in progress. */
  resume(after: number): void {
    const { seq, erasedSeq } = this.#source.state.head;
    const stale = after > seq || (after > 0 && after < erasedSeq);
    if (stale && !this.#runId) this.#send({ type: "reset" });
    this.#cursor = stale ? 0 : after;
    this.#catchUp();
  }

  push(frame: Frame, encoded: Encoded): void {
    // A reader that is catching up will come to this frame in the journal, unless the journal has been erased.
    if (this.#cursor !== undefined && frame.type !== "reset") return;
    this.#send(frame, encoded);
    if (this.#cursor === undefined) this.#watchBacklog();
  }

  /** A command's answer, which counts towards the backlog as a frame does. */
  reply(json: string): void {
    if (this.#closed) return;
    this.#sink.send(json);
    if (this.#cursor === undefined) this.#watchBacklog();
  }

  close(code: number, reason: string): void {
    if (this.#closed) return;
    this.#closed = true;
    if (this.#timer !== undefined) clearTimeout(this.#timer);
    this.#source.shared.release(this);
    this.#source.closed(this);
    this.#sink.close(code, reason);
  }

  /** A tenant's token also stops working when the session moves away, or is erased for ever. */
  closeIfExpired(): boolean {
    if (!opens(this.grant, this.#source.state.head))
      this.close(CLOSE.expired, "The token no longer opens this session.");
    if ((this.grant.expiresAt ?? Infinity) <= Date.now()) this.close(CLOSE.expired, "The token has expired.");
    return this.#closed;
  }

  /** A long backlog goes out only as fast as it is taken, so it never sits in memory. */
  #catchUp(stuck?: { since: number; unsent: number }): void {
    const { state, shared, framesInProgress } = this.#source;
    this.#timer = undefined;
    while (this.#cursor !== undefined && !this.#closed) {
      const unsent = this.#sink.unsent();
      if (unsent <= SMALL_BACKLOG) shared.release(this);
      if (unsent > SMALL_BACKLOG || shared.isFull) {
        return this.#pause(stuck && stuck.unsent <= unsent ? stuck : { since: Date.now(), unsent });
      }
      if (this.#hasEnded) return this.close(1000, "The run has ended.");
      stuck = undefined;
      const page = state.eventsAfter(Math.max(this.#cursor, state.head.erasedSeq));
      this.#cursor = page.at(-1)?.seq;
      // A row can hold the ends of a whole queue, so only those that this reader follows are built.
      for (const event of page) if (this.#follows(event.runId)) this.#replay(event);
      if (!page.length) for (const frame of framesInProgress()) this.#send(frame);
    }
  }

  #pause(stuck: { since: number; unsent: number }): void {
    const stuckMs = Date.now() - stuck.since;
    const isInTheWay = stuck.unsent > SMALL_BACKLOG && this.#source.shared.isFull;
    if (stuckMs >= (isInTheWay ? CROWDED_STUCK_MS : STUCK_MS)) {
      return this.close(CLOSE.behind, "The reader took nothing for too long.");
    }
    this.#timer = setTimeout(() => this.#catchUp(stuck), Math.min(1 + stuckMs, MAX_PAUSE_MS));
  }

  #replay(event: EventRecord): void {
    if (this.#hasEnded || this.closeIfExpired()) return;
    const { state, shared } = this.#source;
    const encode = (): string | undefined => JSON.stringify(frameFor(this.grant, eventView(state, event)));
    const json = shared.hold(this, `${event.seq}/${seesAll(this.grant)}`, encode);
    if (json) this.#sink.send(json, event.seq);
    this.#hasEnded = !!this.#runId && event.type === "run.ended";
  }

  #watchBacklog(): void {
    const behind = (): boolean => this.#sink.unsent() > this.#source.unsentBytes;
    if (this.#timer !== undefined || this.#closed || !behind()) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      if (behind()) this.close(CLOSE.behind, "The reader fell too far behind. Resume with its cursor.");
    }, BEHIND_MS);
  }

  #follows(runId: string): boolean {
    return !this.#runId || runId === this.#runId;
  }

  #send(frame: Frame, encoded: Encoded = new Map()): void {
    if ((frame.type !== "reset" && !this.#follows(frame.runId)) || this.closeIfExpired()) return;
    const audience = seesAll(this.grant);
    if (!encoded.has(audience)) encoded.set(audience, JSON.stringify(frameFor(this.grant, frame)));
    const json = encoded.get(audience);
    if (json) this.#sink.send(json, "seq" in frame ? frame.seq : undefined);
    if (this.#runId && (frame.type === "run.ended" || frame.type === "reset")) this.close(1000, "The run has ended.");
  }
}

// Cloudflare fails a chain of subrequests that is more than 16 deep, and takes each request that an object makes for
// part of the newest one that it has received. A parent and its sub-agents therefore get deeper with each exchange.
import { platformCauseOf } from "../protocol/platform-errors.ts";

const ALARM_DEPTH = 1;
/** A request from a Worker that a client has called. */
const OUTSIDE_DEPTH = 2;
/** The rest of the 16 is left for an app's own Workers, before the session and behind its tools. */
const MAX_DEPTH = 11;

/** Follows how deep the object is. When it is too deep, its messages wait for an alarm, which starts a new chain. */
export class RequestDepth {
  readonly #wake: () => void;
  #depth = OUTSIDE_DEPTH;
  #wait?: PromiseWithResolvers<void> & { since: number };

  /** `wake` makes the engine read `alarmAt`. */
  constructor(wake: () => void) {
    this.#wake = wake;
  }

  /** When an alarm is needed, or `Infinity`. */
  get alarmAt(): number {
    return this.#wait?.since ?? Infinity;
  }

  /** A request has come. A client's Worker does not say how deep it is. */
  received(depth: number = OUTSIDE_DEPTH): void {
    this.#depth = depth;
    if (depth >= MAX_DEPTH) return;
    this.#wait?.resolve();
    this.#wait = undefined;
  }

  /** A message has come from a parent or a sub-agent. The first release does not say how deep it is either. */
  receivedFromPeer(depth: number | undefined): void {
    this.received(depth ?? this.#depth + 2);
  }

  alarmRang(): void {
    this.received(ALARM_DEPTH);
  }

  /** Makes a request to another object, as soon as there is room for it. `request` is told its depth. */
  async send<Answer>(request: (depth: number) => Promise<Answer>): Promise<Answer> {
    const attempt = async (): Promise<Answer> => {
      while (this.#depth >= MAX_DEPTH) await this.#nextAlarm();
      return request(this.#depth + 1);
    };
    try {
      return await attempt();
    } catch (error) {
      if (platformCauseOf(error) !== "depth") throw error;
      // The chain was deeper than it seemed. The request never arrived, so it is safe to make again.
      this.#depth = MAX_DEPTH;
      return attempt();
    }
  }

  #nextAlarm(): Promise<void> {
    if (this.#wait) return this.#wait.promise;
    const { promise } = (this.#wait = { ...Promise.withResolvers<void>(), since: Date.now() });
    this.#wake();
    return promise;
  }
}

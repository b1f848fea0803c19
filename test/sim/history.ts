// The books of one object's history since its last erasure: the tree, its leaf and the queue. Each event that changes
// them must be the one that they call for.
import type { EventOf } from "../../src/protocol/frames.ts";
import type { AgentResult } from "../../src/protocol/shapes/result.ts";
import { type Batch, type SentMessage, textIn, turnOf } from "./messages.ts";
import { must } from "./must.ts";
import { justTimedOut, type SeenRun, type Turn } from "./seen.ts";
import type { World } from "./world.ts";

export interface Entry {
  id: string;
  parent?: Entry;
  run?: SeenRun;
  message?: SentMessage;
  /** What the model reads of it. A result is read with its call, so it has none. */
  turn?: Turn;
}

/** A follow-up joins any run of its caller's. */
function joins(run: SeenRun, active: SeenRun) {
  return run.follows ? run.sent?.callerId === active.sent?.callerId : run.steers === active;
}

export class History {
  /** Oldest first. */
  readonly entries = new Map<string, Entry>();
  /** Every message that was taken, whether or not its turn has come. */
  readonly messages = new Map<string, SentMessage>();
  leaf?: Entry;
  queue: (SeenRun | Batch)[] = [];
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  /** From the root down to this entry. */
  branch(to = this.leaf) {
    const entries: Entry[] = [];
    for (let entry = to; entry; entry = entry.parent) entries.unshift(entry);
    return entries;
  }

  turns() {
    return this.branch().flatMap(({ turn }) => turn ?? []);
  }

  select(entry: Entry) {
    const newest = [...this.entries.values()].findLast((each) => this.branch(each).includes(entry));
    if (newest !== this.leaf) this.#world.reached("switched branch");
    this.leaf = newest;
  }

  queued(run: SeenRun, active: SeenRun | undefined) {
    const { ifBusy } = run.sent ?? {};
    if (ifBusy === "steer" && active?.sent?.callerId === run.sent?.callerId) run.steers = active;
    if (ifBusy === "interrupt") this.queue.unshift(run);
    else this.queue.push(run);
  }

  /** What leaves the queue next. During a handoff, follow-ups wait and the rest pass them. */
  next(isHandedOff: boolean) {
    return this.queue.find((item) => !isHandedOff || Array.isArray(item) || !item.follows);
  }

  started(run: SeenRun, { parentId }: EventOf<"run.started">) {
    must(this.next(!!run.startedInHandoff) === run, "A run starts in its turn");
    this.queue.splice(this.queue.indexOf(run), 1);
    if (run.follows) this.#world.reached("a follow-up ran by itself");
    if (run.steers) this.#world.reached("a steering message ran by itself");
    if (run.sent?.replaces) {
      this.leaf = this.entries.get(run.sent.replaces)!.parent;
      must(parentId === (this.leaf?.id ?? null), "A run starts beside the entry that it replaces");
      this.#world.reached(run.sent.input ? "edited" : "regenerated");
    }
    this.#grow({ id: run.id, run, turn: run });
  }

  appended({ message }: EventOf<"message.appended">, isHandedOff: boolean) {
    const batch = this.next(isHandedOff);
    must(Array.isArray(batch), "A batch is placed once, in its turn");
    const sent = batch.shift()!;
    if (!batch.length) this.queue.splice(this.queue.indexOf(batch), 1);
    const isSame = message.id === sent.id && message.role === sent.role && message.author === sent.author;
    must(isSame && textIn(message) === sent.text, "A batch is placed whole, in order, and as it was screened");
    this.#grow({ id: sent.id, message: sent, turn: turnOf(sent) });
  }

  ended(run: SeenRun, { joined, stopReason, text }: AgentResult, active: SeenRun | undefined) {
    if (run === active) return must(!joined, "A run that has started joins no other");
    this.queue = this.queue.filter((item) => item !== run);
    if (!joined) {
      if (run.steers) this.#world.reached("a steering message was cancelled");
      return must(stopReason === "cancelled", "A run that never starts has joined another, or was cancelled");
    }
    must(active && joins(run, active), "A steering message joins only its caller's run that was active when it came");
    must(!run.stop && !active.stop, "Nothing joins after a stop");
    must(
      joined.runId === active.id && joined.round === active.replies.length + 1,
      "It joins the round that comes next",
    );
    must(stopReason === "completed" && !text, "A steering message that joins ends completed, with no text");
    active.steering.push({ run, round: joined.round });
    this.#world.reached(run.follows ? "a follow-up joined" : "a steering message joined");
  }

  requested(active: SeenRun) {
    const waits = this.queue.some(
      (item) => !Array.isArray(item) && joins(item, active) && !(item.follows && justTimedOut(item.follows)),
    );
    must(!waits, "A steering message joins before its run's next request for a reply");
  }

  #grow(entry: Entry) {
    must(!this.entries.has(entry.id), "Runs and messages share one set of ids");
    this.leaf = { ...entry, parent: this.leaf };
    this.entries.set(entry.id, this.leaf);
  }
}

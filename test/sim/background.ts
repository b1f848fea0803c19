// The rules for background calls: when a call becomes one, which stops reach it, and its follow-up.
import { isOpen } from "../../src/protocol/calls.ts";
import type { EventOf } from "../../src/protocol/frames.ts";
import type { Call } from "../../src/protocol/shapes/call.ts";
import type { AgentResult } from "../../src/protocol/shapes/result.ts";
import { childRunOf } from "./calls.ts";
import { must } from "./must.ts";
import { callsOf, type SeenCall, type SeenRun } from "./seen.ts";
import { BACKGROUND_MS } from "./tool-kinds.ts";
import type { World } from "./world.ts";

const MAX_FOLLOW_UPS = 25;

/** One object's background calls since its last erasure. */
export class Background {
  readonly calls = new Set<SeenCall>();
  readonly #world: World;
  /** They have closed by themselves, and have had no follow-up yet. */
  readonly #due = new Set<SeenCall>();
  /** A stop has named them or their run, or no run at all. */
  readonly #stopped = new Set<SeenCall>();
  /** They were stopped with their run, which has yet to end. */
  readonly #taken = new Set<SeenRun>();
  /** Since the last send or scheduled run. */
  #followUps = 0;
  #hasReachedLimit = false;

  constructor(world: World) {
    this.#world = world;
  }

  /** A call that has failed is still live while `retryCall` decides, and no event says when that is over. */
  mayBeRetried({ view, hasFollowUp }: SeenCall) {
    return !!this.#world.setup.retryCall && view.status === "failed" && !hasFollowUp;
  }

  stop(isReached: (call: SeenCall) => boolean) {
    for (const call of this.calls) {
      if (isReached(call)) this.#stopped.add(call);
      if (isReached(call) && this.mayBeRetried(call)) this.#due.delete(call);
      if (!isReached(call) && isOpen(call.view)) this.#world.reached("a stop left a background call alone");
    }
  }

  changed(call: SeenCall, before: Call | undefined) {
    const { view, run } = call;
    must(view.background ?? !before?.background, "A background call stays one");
    if (!view.background) return;
    if (!before?.background) this.#began(call);
    if (isOpen(view)) {
      must(!call.hasFollowUp, "A call that has had its follow-up stays closed");
      this.#due.delete(call);
    } else if (isOpen(before!) || !before!.background) {
      call.closedAt = this.#world.now;
      const wasStopped = view.status === "cancelled" || (view.status === "not_started" && !view.error);
      if (!wasStopped) {
        must(!this.#stopped.has(call), "A stop is what closes a background call that it reaches");
        this.#due.add(call);
      } else if (!this.#stopped.has(call) && !this.#wasHaltedBelow(call)) {
        must(run.stop && !run.result, "A background call is stopped only by a stop that is meant for it");
        this.#taken.add(run);
      }
      this.#world.reached(`a background call ${wasStopped ? "was stopped" : "closed"}`);
    }
  }

  /** A sub-agent stays with the tenant under which it began, so a halt can stop it and not its session. */
  #wasHaltedBelow({ view }: SeenCall) {
    return !!childRunOf(this.#world, view.id)?.result?.cancel?.reason?.startsWith("halt-");
  }

  #began(call: SeenCall) {
    const { view, run, kind, openedAt } = call;
    must(
      kind.background && !run.monitor.depth,
      "Only a session's own call of a background tool goes to the background",
    );
    must(this.#world.now >= openedAt + BACKGROUND_MS, "A call holds its round until its time has passed");
    must(!run.stop, "No call goes to the background while a stop waits for its round");
    const holdsRound = (other: SeenCall) => isOpen(other.view) && !other.kind.background;
    must(!callsOf(run).some(holdsRound), "A call goes to the background only when its round goes on");
    this.calls.add(call);
    call.leftAs = view.status;
    this.#world.reached(`in the background: ${kind.has[0] ?? view.tool}`);
    if (view.status === "awaiting_approval") this.#world.reached("in the background: an approval");
  }

  runEnded(run: SeenRun, { stopReason }: AgentResult) {
    if (stopReason !== "cancelled") return;
    if (this.#taken.delete(run)) this.#world.reached("a run took its background calls with it");
    for (const call of this.calls) {
      if (call.run !== run) continue;
      must(!isOpen(call.view), "A run that ends cancelled takes its background calls with it");
      if (this.mayBeRetried(call)) this.#due.delete(call);
    }
  }

  /** A person or a schedule has sent a run. */
  sent() {
    if (this.#followUps >= MAX_FOLLOW_UPS) this.#dropDue();
    this.#followUps = 0;
  }

  /** Returns the call that it follows. */
  followedUp(callId: string, { input, callerId }: EventOf<"run.queued">) {
    const world = this.#world;
    const call = world.calls.get(callId)!;
    const isDue = this.#due.delete(call) || (this.#hasReachedLimit && this.mayBeRetried(call));
    must(isDue, "A background call that closes by itself has one follow-up, and no other call has any");
    must(++this.#followUps <= MAX_FOLLOW_UPS, `${MAX_FOLLOW_UPS} follow-ups in a row are the most`);
    must(callerId === call.run.sent?.callerId, "A follow-up has the caller of its call's run");
    must(input && input === (world.followUpInput ??= input), "A follow-up's input is a fixed text");
    call.hasFollowUp = true;
    return call;
  }

  #dropDue() {
    if (this.#due.size) this.#world.reached("too many follow-ups");
    this.#hasReachedLimit = true;
    this.#due.clear();
  }

  /** When the active run's round goes on without its open calls, if it ever does. */
  roundGoesOnAt(active: SeenRun | undefined) {
    const open = active && !active.stop ? callsOf(active).filter(({ view }) => isOpen(view) && !view.background) : [];
    if (!open.length || !open.every(({ kind, run }) => kind.background && !run.monitor.depth)) return Infinity;
    return open[0]!.openedAt + BACKGROUND_MS;
  }

  checkAtRest(active: SeenRun | undefined, alarm: number) {
    if (this.#followUps >= MAX_FOLLOW_UPS) this.#dropDue();
    for (const call of this.#due) must(this.mayBeRetried(call), "A follow-up is sent as its call closes");
    for (const { view } of this.#stopped) must(!isOpen(view), "A stop closes the background calls that it reaches");
    must(!this.#taken.size, "A run's background calls are stopped with it only as it ends cancelled");
    for (const { view } of this.calls) must(!isOpen(view) || alarm < Infinity, "An open call has an alarm");
    if (this.#world.setup.retryCall) return;
    must(alarm <= this.roundGoesOnAt(active), "A round goes on as soon as it may");
  }

  /** Once calm. */
  audit() {
    must(!this.#due.size, "Every background call that closed by itself has had its follow-up");
    for (const { view } of this.calls) must(!isOpen(view), "Every background call closes");
  }
}

// The rules for the work that one object starts: when a handler, a poll or a cancel may run, and when a signal fires.
import { isOpen } from "../../src/protocol/calls.ts";
import type { Json } from "../../src/protocol/json.ts";
import type { ToolInvocation } from "../../src/tools/invocation.ts";
import type { Monitor } from "./monitor.ts";
import { must } from "./must.ts";
import { STEP_MS, TIMEOUT_MS } from "./tool-kinds.ts";
import type { World } from "./world.ts";

export class Work {
  readonly #world: World;
  readonly #monitor: Monitor;
  /** Signals that must have fired once their work is no longer wanted. */
  #signals: { signal: AbortSignal; what: string; unwanted: () => unknown }[] = [];

  constructor(world: World, monitor: Monitor) {
    this.#world = world;
    this.#monitor = monitor;
  }

  requested(signal: AbortSignal, unwanted: () => unknown) {
    this.#signals.push({ signal, what: "A model request", unwanted });
  }

  /** The gate has given a verdict, for the context that it was called with. */
  judged(callId: string, input: Json, context: Json | undefined, verdict: string) {
    const world = this.#world;
    const judgedIn = this.#monitor.depth ? undefined : context;
    world.calls.get(callId)!.verdicts.set(JSON.stringify([input, judgedIn]), verdict);
    if (judgedIn !== this.#monitor.context) world.reached("context changed while a gate decided");
  }

  /** A handler or a task's `start` has reached the world. */
  started({ callId }: ToolInvocation, starts: number) {
    const world = this.#world;
    const call = world.calls.get(callId);
    must(call?.view.status === "running", "A call is stored as running before its work starts");
    const { run, kind, view } = call;
    must((view.background ?? !run.result) && run.stop !== "now", "Nothing starts after a stop");
    must(starts === 1 || !run.stop || view.background, "Nothing starts again while a stop waits for the round");
    must(
      starts <= (kind.idempotent || kind.readOnly || kind.verifies ? 3 : Math.min(1 + call.retries, 3)),
      `Work is not started ${starts} times`,
    );
    const verdict = world.setup.gate ? call.verdicts.get(JSON.stringify([view.input, call.context])) : "allow";
    must(verdict === "allow" || verdict === "ask", "Only an input that the gate has passed, in this context, runs");
    must(
      call.approved || !(kind.needsApproval || verdict === "ask"),
      "Nothing runs without the approval that it needs",
    );
    world.member?.starting("handler");
    if (starts > 1) world.reached(kind.idempotent ? "started again" : "retried");
  }

  /** Holds the signal of a handler or a `start` to its rule, until the returned function says that it has answered. */
  watch({ callId, signal }: ToolInvocation, step: "execute" | "start") {
    const call = this.#world.calls.get(callId)!;
    const { finishOnStop, signalStart } = call.kind;
    const timeout = step === "start" ? this.#world.now + STEP_MS : call.startedAt! + TIMEOUT_MS;
    let isPending = true;
    const isSignalledOnStop = step === "execute" ? !finishOnStop : signalStart;
    if (isSignalledOnStop)
      this.#signals.push({ signal, what: `The ${step}`, unwanted: () => isPending && call.view.settlement });
    return () => {
      isPending = false;
      const mayFire = isSignalledOnStop || this.#world.now >= timeout;
      must(
        !signal.aborted || mayFire || call.view.settlement?.state === "completed",
        `Only its timeout signals this ${step}`,
      );
    };
  }

  polled({ callId }: ToolInvocation) {
    const { view, kind } = this.#world.calls.get(callId)!;
    must(isOpen(view) || (kind.finishOnStop && view.status === "cancelled"), "Polling stops when a call closes");
  }

  cancelling({ callId }: ToolInvocation) {
    must(this.#world.calls.get(callId)!.view.settlement, "Only a call that was cut short is cancelled");
  }

  crashed() {
    this.#signals = [];
  }

  checkAtRest() {
    for (const { signal, what, unwanted } of this.#signals)
      must(!unwanted() || signal.aborted, `${what} is signalled by a stop`);
  }
}

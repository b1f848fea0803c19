// The rules for `undo`: it runs only when asked for, in order, until it succeeds, and then never again.
import { type Grant, KEY_GRANT } from "../../src/access/grant.ts";
import { isOpen } from "../../src/protocol/calls.ts";
import { sameJson } from "../../src/protocol/json.ts";
import type { Call } from "../../src/protocol/shapes/call.ts";
import { outputOf } from "./calls.ts";
import { command } from "./command.ts";
import { must } from "./must.ts";
import { callsOf, hadItsTries, type SeenCall, type SeenRun } from "./seen.ts";
import type { World } from "./world.ts";

/** A user who may undo only the calls of a tool with `userMayUndo`. */
export const CUSTOMER: Grant = { caller: { id: "customer", claims: {} }, scopes: ["read", "stop", "respond"] };

export function undoCall(world: World, call: SeenCall, grant = KEY_GRANT) {
  const refusal = () => {
    if (call.run.erased) return "not_found";
    // A tool that was not active in its round counts as unknown, and so has no undo.
    if (call.view.error?.startsWith("There is no tool")) return "call_closed";
    if (grant === CUSTOMER && call.kind.undoes && !call.kind.userMayUndo) return "forbidden";
    return call.kind.undoes && outputOf(call.view) !== undefined ? undefined : "call_closed";
  };
  const committed = () => {
    if (mayBeAskedFor(call)) call.undo = { waitsFor: new Set() };
  };
  const answered = ({ undo }: Call) => must(undo && undo.state !== "available", "An undo that is asked for is begun");
  return command(world, "undo", { callId: call.view.id }, { grant, refusal, committed, answered });
}

/** A run's calls are asked for once it has ended. */
export function askToUndoRun(run: SeenRun, mayUndoAll: boolean) {
  run.undo = { mayUndoAll: mayUndoAll || !!run.undo?.mayUndoAll };
  if (!run.result) return;
  // An undo that is under way holds up the rest, even if its call is an earlier one.
  const blockers = new Set(callsOf(run).filter(({ undo, view }) => !undo?.isInOrder && view.undo?.state === "pending"));
  for (const call of callsOf(run).reverse()) {
    const isAsked = call.kind.undoes && (mayUndoAll || call.kind.userMayUndo) && mayBeAskedFor(call);
    if (isAsked) call.undo = { isInOrder: true, waitsFor: new Set(blockers) };
    if (holdsUp(call.view) || (isAsked && call.view.undo)) blockers.add(call);
  }
}

function mayBeAskedFor({ undo, view }: SeenCall) {
  return !undo || view.undo?.state === "failed";
}

function holdsUp(view: Call) {
  return isOpen(view) || view.settlement?.state === "pending" || view.undo?.state === "pending";
}

/** The undo of a run reaches its sub-agents' calls too. */
function isAskedFromAbove({ run, kind }: SeenCall) {
  while (run.monitor.parentCall) run = run.monitor.parentCall.run;
  return !!run.undo && (run.undo.mayUndoAll || !!kind.userMayUndo);
}

function isAskedFor(call: SeenCall) {
  return call.run.monitor.depth ? isAskedFromAbove(call) : !!call.undo;
}

/** An undo has reached the service. */
export function checkUndoAttempt(world: World, call: SeenCall, what: unknown, key: string) {
  const { view, run } = call;
  const { state, output, undo } = world.job(view.id);
  must(isAskedFor(call), "An undo runs only when someone who may has asked for it");
  must(state === "finished" && sameJson(what, { input: view.input, output }), "An undo gets what its call really did");
  must(!undo.isConfirmed && view.undo?.state !== "done", "An undo that has succeeded never runs again");
  must(!undo.isInFlight?.(), "One attempt at an undo is made at a time");
  must(key !== view.id && key === (undo.key ??= key), "An undo has a key of its own, which never changes");
  if (run.erased) world.reached("an undo after an erasure");
  if (run.monitor.depth) world.reached("a sub-agent's call was undone");

  const isInOrder = (each: SeenCall) => each.undo?.isInOrder ?? run.monitor.depth > 0;
  if (!isInOrder(call)) return;
  for (const other of callsOf(run).filter(isInOrder)) {
    const { isInFlight, isDone } = world.jobs.get(other.view.id)?.undo ?? {};
    must(!isInFlight?.(), "A run's calls are undone one at a time");
    if (isDone && other !== call) world.reached("several calls of a run were undone");
  }
  for (const blocker of call.undo?.waitsFor ?? []) {
    // After an erasure no event says that a call has moved on, so only the service's books can.
    const theirs = world.jobs.get(blocker.view.id)?.undo;
    const mayBeOver = blocker.view.undo?.state !== "pending" || theirs!.isDone || world.setup.undoFails;
    must(run.erased && mayBeOver, `The undo of ${view.id} waits for ${blocker.view.id}`);
  }
}

/** The call has changed. */
export function checkUndoState(world: World, call: SeenCall) {
  const { view, kind, run } = call;
  must(!!view.undo === (!!kind.undoes && outputOf(view) !== undefined), "A call with an output shows its undo");
  if (run.undo && !holdsUp(view)) for (const other of callsOf(run)) other.undo?.waitsFor.delete(call);
  if (!view.undo) return;
  const { state } = view.undo;
  const { isDone, attempts } = world.job(view.id).undo;
  world.reached(`undo ${state}${view.settlement ? ", after a stop" : ""}`);
  must(state === "available" || isAskedFor(call), "An undo is available until someone asks for it");
  must(state !== "done" || isDone, "A call that reads as undone was undone");
  must(state !== "failed" || hadItsTries(world, attempts), "An undo fails only after its tries");
}

/** Once calm. */
export function auditUndo(world: World, call: SeenCall) {
  const { view, run } = call;
  if (!view.undo || !isAskedFor(call)) return;
  const { isDone, attempts } = world.job(view.id).undo;
  must(
    isDone || hadItsTries(world, attempts),
    `The undo of ${view.id} is carried out, whatever came after it was asked for`,
  );
  must(run.erased || ["done", "failed"].includes(view.undo.state), `The undo of ${view.id} ends`);
}

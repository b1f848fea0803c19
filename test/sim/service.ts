// What the remote service answers to `verify` and `undo`. It goes by its own books, and never lies.
import type { ToolInvocation } from "../../src/tools/invocation.ts";
import { must } from "./must.ts";
import type { SimObject } from "./object.ts";
import { checkUndoAttempt } from "./undos.ts";
import type { Job, World } from "./world.ts";

/** Ends a job that still runs, one way or the other, so that what is said of it stays true. */
export function tookEffect({ random }: World, job: Job | undefined) {
  if (job?.state === "running") job.state = random.below(2) ? "finished" : "cancelled";
  return job?.state === "finished";
}

export function verify(object: SimObject, _input: unknown, { callId, idempotencyKey, signal }: ToolInvocation) {
  const { world } = object;
  return world.request(object, `verify ${callId}`, () => {
    const call = world.calls.get(callId)!;
    const { status, settlement } = call.view;
    must(idempotencyKey === callId, "verify gets the key that the call's work had");
    // A handler's late output can arrive in the turn that asked, before the request has left.
    const wasOvertaken = signal.aborted && settlement?.state === "completed";
    must(
      status === "running" || settlement?.state === "pending" || wasOvertaken,
      "Only a call whose outcome is in doubt is verified",
    );
    call.verifications++;
    const fate = world.setup.verifyFails
      ? "throws"
      : world.random.weighted({ answers: 12, pending: 4, throws: 3, hangs: 1 });
    if (fate === "hangs") return undefined;
    const job = world.jobs.get(idempotencyKey);
    const isDone = fate === "answers" && tookEffect(world, job);
    return () => {
      if (fate === "throws") throw new Error("The service could not be asked.");
      world.reached(`verify: ${fate === "pending" ? fate : isDone ? "done" : "absent"}`);
      if (!isDone) return { status: fate === "pending" ? fate : "absent" };
      if (!signal.aborted) object.record(() => (job!.gaveOutput = true));
      return { status: "done", output: job!.output };
    };
  });
}

export function undo(object: SimObject, what: unknown, invocation: ToolInvocation) {
  const { world, runtime } = object;
  const { callId, signal } = invocation;
  return world.request(object, `undo ${callId}`, () => {
    const job = world.job(callId);
    let isAnswered = false;
    checkUndoAttempt(world, world.calls.get(callId)!, what, invocation.idempotencyKey);
    job.undo.attempts++;
    job.undo.isInFlight = () => !isAnswered && !signal.aborted && object.runtime === runtime;
    const fate = world.setup.undoFails ? "throws" : world.random.weighted({ works: 12, throws: 4, hangs: 1 });
    if (fate === "hangs") return undefined;
    job.undo.isDone ||= fate === "works";
    return () => {
      isAnswered = true;
      if (fate === "throws") throw new Error("The undo failed.");
      if (!signal.aborted) object.record(() => (job.undo.isConfirmed = true));
    };
  });
}

// One tool of each kind, and the remote side that they act on.
import { jsonSchema } from "@ai-sdk/provider-utils";
import type { ToolInvocation } from "../../src/tools/invocation.ts";
import type { TaskStep } from "../../src/tools/tool.ts";
import { postResult } from "./client.ts";
import { outputWithImage } from "./files.ts";
import { kindOf, STEP_MS, TIMEOUT_MS, type ToolName } from "./tool-kinds.ts";
import type { SimObject } from "./object.ts";
import { checkStart } from "./effects.ts";
import { mayChangeSchedules } from "./scheduling.ts";
import { undo, verify } from "./service.ts";
import { must } from "./must.ts";
import type { Job } from "./world.ts";

const inputSchema = jsonSchema({ type: "object" }, { validate: (value) => ({ success: true, value }) });

export function toolFor(object: SimObject, name: ToolName) {
  const { has, givesImage, verifies, undoes, ...options } = kindOf(object.world.setup, name);
  const names = [...has, ...(verifies ? (["verify"] as const) : []), ...(undoes ? (["undo"] as const) : [])];
  const steps = Object.fromEntries(
    names.map((step) => [
      step,
      (input: unknown, call: ToolInvocation) =>
        object.connections.use(step, call, name, () => STEPS[step](object, input, call)),
    ]),
  );
  if (givesImage && object.world.setup.files) Object.assign(options, { toModelOutput: outputWithImage });
  return { description: name, inputSchema, timeoutMs: TIMEOUT_MS, pollIntervalMs: 2000, ...options, ...steps };
}

const STEPS = {
  verify,
  undo,

  execute: (object: SimObject, _input: unknown, call: ToolInvocation) =>
    object.world.request(object, `execute ${call.callId}`, () => {
      const { random } = object.world;
      const job = begin(object, call);
      const answered = object.monitor.work.watch(call, "execute");
      if (random.percent(4)) return undefined;
      return () => {
        answered();
        mayCancelRun(object, call);
        mayHandOff(object, call);
        mayChangeSchedules(object, call);
        const fails = job.state === "cancelled" || random.percent(call.signal.aborted ? 50 : 25);
        if (!fails) return finish(object, job).output;
        // A handler that gives up after a stop may leave its request to take effect, which only `verify` can find out.
        const { kind, view } = object.world.calls.get(call.callId)!;
        if (job.state === "running" && !(kind.verifies && view.settlement)) job.state = "failed";
        // Only a stored stop cancels a run, whatever an error calls itself.
        throw new DOMException(job.error, "AbortError");
      };
    }),

  start: (object: SimObject, _input: unknown, call: ToolInvocation) =>
    object.world.request(object, `start ${call.callId}`, () => {
      const { world } = object;
      const job = begin(object, call);
      const answered = object.monitor.work.watch(call, "start");
      const overdueAt = world.now + STEP_MS;
      const polled = world.calls.get(call.callId)!.kind.has.includes("poll");
      if (!polled) postResult(world, call.callId);
      if (world.random.percent(3)) return undefined;
      return (): TaskStep => {
        answered();
        const step = world.random.weighted({ pending: 14, done: 1, failed: 1, throws: 2 });
        if (step === "throws") throw new Error("The answer was lost.");
        if (step !== "pending" && polled) return report(object, job, step);
        // A call that was erased is forgotten once it is settled, and that may be before an overdue handle comes.
        object.record(() => (job.gaveHandle = !(world.calls.get(call.callId)!.run.erased && world.now >= overdueAt)));
        return { status: "pending", handle: job.output };
      };
    }),

  poll: (object: SimObject, handle: unknown, call: ToolInvocation) =>
    object.world.request(object, `poll ${call.callId}`, () => {
      const { random, jobs } = object.world;
      const job = jobs.get(call.idempotencyKey);
      must(job && handle === job.output, "A poll has the handle that its start gave");
      object.monitor.work.polled(call);
      return (): TaskStep => {
        mayCancelRun(object, call);
        const step = random.weighted({ done: 4, pending: 4, failed: 1, lost: 2, throws: 1 });
        if (step === "throws") throw new Error("The poll failed.");
        return step === "pending" ? { status: "pending", progress: random.below(3) } : report(object, job, step);
      };
    }),

  cancel: (object: SimObject, handle: unknown, call: ToolInvocation) =>
    object.world.request(object, `cancel ${call.callId}`, () => {
      const { random, jobs, setup } = object.world;
      const job = jobs.get(call.idempotencyKey);
      object.monitor.work.cancelling(call);
      must(
        handle === undefined ? !(job?.state === "running" && job.gaveHandle) : handle === job?.output,
        "A cancel has the handle that its start gave",
      );
      if (job) job.cancels++;
      return () => {
        if (setup.cancelsFail || random.percent(25)) throw new Error("The cancel failed.");
        if (!job) return undefined;
        if (handle === undefined && setup.cancelNeedsHandle) return { status: "lost" };
        if (job.state === "finished" || (job.state === "running" && random.percent(15))) return finish(object, job);
        if (job.state === "running") job.state = "cancelled";
        return undefined;
      };
    }),
};

/** A job exists from the moment that its request arrives, whatever becomes of the answer. */
function begin(object: SimObject, call: ToolInvocation) {
  const job = object.world.job(call.idempotencyKey);
  checkStart(object.world, object.world.calls.get(call.callId)!, job);
  Object.assign(job, { state: "running", starts: job.starts + 1, gaveHandle: false });
  object.monitor.work.started(call, job.starts);
  return job;
}

/** A running job ends as it is told to. One that has ended says how it did. */
function report(object: SimObject, job: Job, wish: "done" | "failed" | "lost"): TaskStep {
  if (job.state === "running") job.state = ({ done: "finished", failed: "failed", lost: "forgotten" } as const)[wish];
  if (job.state === "finished") return finish(object, job);
  return job.state === "forgotten" ? { status: "lost" } : { status: "failed", error: job.error };
}

function finish(object: SimObject, job: Job) {
  job.state = "finished";
  object.record(() => (job.gaveOutput = true));
  return { status: "done", output: job.output } as const;
}

/** A handler may outlive its run, and then stops whichever one is active. */
function mayHandOff(object: SimObject, { callId, handOff }: ToolInvocation) {
  const { world, monitor } = object;
  if (!world.setup.handoffs || monitor.depth || !world.random.percent(25)) return;
  object.record(() => {
    if (world.calls.get(callId)!.run.erased) return;
    monitor.handoff.asked("tool");
    if (monitor.active) monitor.stopping(monitor.active, "after_round");
  });
  handOff();
}

function mayCancelRun(object: SimObject, { callId, cancelRun }: ToolInvocation) {
  if (!object.world.random.percent(4)) return;
  object.record(() => object.monitor.stopped(object.world.calls.get(callId)!.run, "after_round"));
  cancelRun("Enough.");
}

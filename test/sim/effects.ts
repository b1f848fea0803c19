// The rules for `verify` and for a person's settlement: an effect happens once or not at all, and the record agrees.
import type { Call } from "../../src/protocol/shapes/call.ts";
import { outputOf } from "./calls.ts";
import { command } from "./command.ts";
import { must } from "./must.ts";
import { hadItsTries, type SeenCall } from "./seen.ts";
import { tookEffect } from "./service.ts";
import type { Job, World } from "./world.ts";

const MAX_STARTS = 3;

/** A handler or a `start` has reached the service, which has yet to act on it. */
export function checkStart(world: World, { kind, verifications }: SeenCall, job: Job) {
  if (!kind.verifies || !job.starts) return;
  must(job.state !== "running" && job.state !== "finished", "Work that can be verified never takes effect twice");
  if (verifications) world.reached("started again after verify");
}

export function checkSettlement(world: World, call: SeenCall, before: Call | undefined) {
  const { view, kind, run, verifications, settledAs } = call;
  const { state, effect, by } = view.settlement ?? {};
  const job = world.jobs.get(view.id);
  must(!by === !settledAs, "A settlement names a person if, and only if, one gave it");
  if (effect) {
    must(job?.state !== "running" && job?.state !== "finished", "A call that reads as having had no effect had none");
    const lackedLogin = world.setup.logins && !job;
    must(by ?? (verifications || lackedLogin), "Only verify or a person can say that a call that began had no effect");
  }
  if (effect && before?.status === "running" && !run.monitor.depth) {
    // A crash can keep a start from reaching the service.
    const mostStarts = (job?.starts ?? 0) + run.monitor.crashes;
    must(run.stop ?? mostStarts >= MAX_STARTS, "An open call that had no effect starts again, if it may");
  }
  if (!kind.verifies) return;
  must(state !== "stopped" || effect, "A call that can be verified is, before it settles as stopped");
  must(
    state !== "unknown" || hadItsTries(world, verifications),
    "A call that can be verified is unknown only after its tries",
  );
  if (state === "unknown") world.reached("verify used up its tries");
}

/** A person looks the call up in the service's books, and says what they find. */
export function settle(world: World, call: SeenCall) {
  const { id } = call.view;
  const isInDoubt = () => ["unknown", "stopped"].includes(call.view.settlement?.state ?? "");
  // A call's state is known only once its writes are safe, and a person cannot vouch for work that may start again.
  world.root.confirm();
  const job = world.jobs.get(id);
  const hasEffect = isInDoubt() ? tookEffect(world, job) : job?.state === "finished";
  const body = hasEffect ? { output: job!.output } : { effect: "none" };
  const finding = hasEffect ? "an output" : "no effect";
  return command(
    world,
    "settle",
    { callId: id, ...body },
    {
      refusal() {
        if (call.run.erased) return "not_found";
        return call.settledAs === finding || isInDoubt() ? undefined : "call_closed";
      },
      committed: () => (call.settledAs = finding),
      answered(view) {
        must(hasEffect ? outputOf(view) === job!.output : view.settlement?.effect, "A person's settlement stands");
        world.reached(`a person found ${finding}`);
      },
    },
  );
}

/** Once calm. */
export function auditEffect(world: World, { view, kind, run }: SeenCall) {
  if (!kind.verifies || run.erased || view.settlement?.state === "unknown") return;
  const job = world.jobs.get(view.id);
  must(job?.state !== "running", `The work of ${view.id}, which can be verified, has ended`);
  must((job?.state === "finished") === (outputOf(view) !== undefined), `${view.id} has an output if it took effect`);
}

// The rules that hold once the faults have ended and the session has had time.
import { sameJson } from "../../src/protocol/json.ts";
import type { Call, Run } from "../../src/protocol/shapes.ts";
import { command } from "./client.ts";
import type { SimObject } from "./object.ts";
import { childRunOf, outputOf } from "./truth.ts";
import type { Viewer } from "./viewer.ts";
import type { SeenCall, SeenRun } from "./witness.ts";
import { must } from "./must.ts";
import type { World } from "./world.ts";

const MAX_CANCELS = 10;
const MAX_LOOK_UPS = 10;
/** The words of users, models and tools. */
const CONTENT = /(input|word|task|job)-\w+\./;

export async function audit(world: World, viewer: Viewer) {
  for (const object of world.objects.values()) checkQuiet(object);
  for (const call of world.calls.values()) checkJob(world, call);
  for (const object of world.objects.values()) for (const run of object.witness.runs.values()) checkLedger(world, run);
  if (world.setup.onEvent && world.hasLoaded) {
    for (const seq of world.root.witness.seqs) must(world.hooked.has(seq), `onEvent gets event ${seq}`);
  }

  // What is read from here on comes from storage alone.
  if (world.dice.below(2)) world.root.crash("after");
  if (!viewer.isConnected) await viewer.connect();
  await command(world, "listRuns", { limit: 100 }, { answered: ({ runs }) => checkRuns(world, viewer, runs) });
  checkQuiet(world.root);
}

function checkQuiet({ name, disk, runtime, witness }: SimObject) {
  must(disk.alarm === Infinity && !runtime?.engine.inFlight.size, `${name} is quiet: no alarm, and nothing in flight`);
  for (const run of witness.runs.values()) must(run.result, `${run.id} ends`);
  const isErased = witness.depth ? witness.parentCall?.run.erased : !witness.runs.size && !witness.hasContext;
  if (!isErased) return;
  for (const [key, row] of disk.rows)
    must(!CONTENT.test(row), () => `An erasure leaves no content: ${name} has ${key} = ${row}`);
}

function checkJob(world: World, { view, kind, run }: SeenCall) {
  const child = childRunOf(world, view.id);
  if (child) must(child.result, `The sub-agent of ${view.id} ends`);
  if (view.tool === "subAgent" && !run.erased)
    must(view.settlement?.state !== "unknown", "A sub-agent's stop is confirmed");

  const job = world.jobs.get(view.id);
  if (!job) return;
  if (job.gaveOutput && !run.erased)
    must(outputOf(view) === job.output, `The output that ${view.id} was given is kept`);
  if (job.state !== "running" || !kind.has.includes("start")) return;
  must(run.erased || view.settlement?.state === "unknown", `The job of ${view.id} still runs, so it reads unknown`);
  if (!kind.has.includes("cancel")) return;
  const { cancelsFail, cancelNeedsHandle } = world.setup;
  must(job.cancels > 0, `The job of ${view.id} is sent a cancel`);
  must(cancelsFail || (cancelNeedsHandle && !job.gaveHandle), `The job of ${view.id} is cancelled`);
  if (job.cancels >= MAX_CANCELS) world.saw("cancels used up");
}

function checkLedger(world: World, run: SeenRun) {
  const below = [...world.calls.values()].flatMap(
    (call) => (call.run === run && childRunOf(world, call.view.id)) || [],
  );
  for (const [id, { usage }] of below.flatMap((child) => [...child.charges])) {
    must(sameJson(run.charges.get(id)?.usage, usage), `A sub-agent's charge ${id} is on its parent's run`);
  }
  const theirs = below.reduce((sum, child) => sum + child.charges.size, 0);
  must(run.charges.size - theirs >= run.requests, `Every model request of ${run.id} is in the ledger`);
  for (const { generationId = "", usage } of run.charges.values()) {
    const bill = world.generations.get(generationId);
    if (!bill) continue;
    const hasTriesLeft = (bill.lookUps ?? 0) < MAX_LOOK_UPS;
    if (world.setup.settleUsage && hasTriesLeft) must(usage.complete, `The usage of ${generationId} is settled`);
    const isRight = usage.inputTokens === bill.inputTokens && usage.outputTokens === bill.outputTokens;
    must(!usage.complete || isRight, `The usage of ${generationId} is what the provider billed`);
  }
}

function checkRuns(world: World, viewer: Viewer, runs: Run[]) {
  const { witness } = world.root;
  must(runs.length === witness.runs.size, "Every run is listed");
  must(runs.length === viewer.runs.length, "A reader that reconnected has every run, and no other");
  for (const run of runs) {
    witness.checkAnswer(run);
    const charges = [...witness.runs.get(run.id)!.charges.values()];
    const tokens = charges.reduce((sum, { usage }) => sum + usage.inputTokens, 0);
    must(run.usage.inputTokens === tokens, "A run's usage is the sum of its charges");
    must(
      run.usage.complete === charges.every(({ usage }) => usage.complete),
      "A run's usage is complete when all its charges are",
    );
    for (const call of run.calls) checkStored(world, call);

    const view = viewer.runs.find(({ id }) => id === run.id);
    const calls = view?.rounds.flatMap((round) => round.calls);
    must(sameJson(view?.result, run.result), "A reader that reconnected has the stored result");
    must(sameJson(calls?.map(lasting), run.calls.map(lasting)), "A reader that reconnected has the stored calls");
    must(view?.usage.inputTokens === tokens, "A reader that reconnected has the stored usage");
  }
}

function checkStored(world: World, call: Call) {
  must(
    sameJson(lasting(call), lasting(world.calls.get(call.id)!.view)),
    `The stored ${call.id} is as its last event had it`,
  );
  for (const child of call.children ?? []) checkStored(world, child);
}

/** Progress is not an event, so readers may differ on it. */
function lasting(call: Call): Call {
  return { ...call, progress: undefined, children: call.children?.map(lasting) };
}

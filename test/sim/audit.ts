// The rules that hold once the faults have ended and the session has had time.
import { KEY_GRANT } from "../../src/access/grant.ts";
import { sameJson } from "../../src/protocol/json.ts";
import type { Call } from "../../src/protocol/shapes/call.ts";
import type { Run } from "../../src/protocol/shapes/run.ts";
import { auditHistory } from "./audit-history.ts";
import { command } from "./command.ts";
import { auditEffect } from "./effects.ts";
import { auditRemoteSessions } from "./remote-sessions.ts";
import { auditUndo } from "./undos.ts";
import { CONTENT, linksOf } from "./files.ts";
import type { SimObject } from "./object.ts";
import { childRunOf, outputOf } from "./calls.ts";
import type { Viewer } from "./viewer.ts";
import type { SeenCall, SeenRun } from "./seen.ts";
import { must } from "./must.ts";
import type { World } from "./world.ts";

const MAX_CANCELS = 10;
const MAX_LOOK_UPS = 10;
const PAGE_SIZE = 100;

export async function audit(world: World, viewer: Viewer) {
  for (const object of world.objects.values()) checkQuiet(object);
  for (const call of world.calls.values()) for (const check of [checkJob, auditEffect, auditUndo]) check(world, call);
  auditRemoteSessions(world);
  world.root.monitor.background.audit();
  const { timetable, handoff } = world.root.monitor;
  must(!timetable.entries.size || handoff.isOn, "Every one-time schedule runs, unless a handoff holds it");
  for (const object of world.objects.values()) for (const run of object.monitor.runs.values()) checkLedger(world, run);
  for (const [id, { run, finished }] of world.generations) {
    const isCharged = () => [...run.charges.values()].some((each) => each.generationId === id && each.usage.complete);
    must(!finished || isCharged(), `${id} finished, so its usage is in the ledger`);
  }
  if (world.setup.onEvent && world.hasLoaded) {
    for (const seq of world.root.monitor.seqs) must(world.deliveredSeqs.has(seq), `onEvent gets event ${seq}`);
  }

  world.collector.audit();

  // After a crash, what is read comes from storage alone.
  if (!world.random.below(4)) {
    for (const object of world.objects.values()) {
      object.crash("after");
      await checkReplay(object);
    }
  }
  if (!viewer.isConnected && (viewer.runs.length || !world.random.below(4))) await viewer.connect();
  checkRuns(world, viewer, await allRuns(world));
  if (world.setup.writes) await auditHistory(world);
  world.root.monitor.screening.audit(world.root);
  if (world.setup.files) await checkDownloads(world);
  checkQuiet(world.root);
}

async function allRuns(world: World) {
  const all: Run[] = [];
  for (let page = 0; all.length === page * PAGE_SIZE; page++) {
    const query = { limit: PAGE_SIZE, before: all.at(-1)?.id };
    await command(world, "listRuns", query, { answered: ({ runs }) => all.push(...runs) });
  }
  return all;
}

async function checkReplay(object: SimObject) {
  const { sent, erasedSeq } = object.monitor;
  const replayed: string[] = [];
  await object.turn("a reader replays every event", ({ readers }) => {
    const send = (json: string) => void replayed.push(json);
    readers.add({ send, unsent: () => 0, close: () => {} }, { grant: KEY_GRANT }).resume(0);
  });
  const seqs = [...sent.keys()].filter((seq) => seq > erasedSeq);
  must(replayed.length === seqs.length, "A replay has every event since the last erasure, and no other");
  seqs.forEach((seq, index) => object.monitor.checkCopy("A replay", seq, replayed[index]!));
}

async function checkDownloads(world: World) {
  const linksOfRun = ({ input, result }: SeenRun) => linksOf(input, result);
  const erased = world.runs.filter((run) => run.erased).flatMap(linksOfRun);
  const kept = world.runs.filter((run) => !run.erased).flatMap(linksOfRun);
  // A new conversation may use a link again, for a file of its own.
  const expected = new Map<string, string | undefined>(erased.map(({ url }) => [url, undefined]));
  for (const { url, base64 } of kept) expected.set(url, base64);
  for (const [url, base64] of expected) {
    const check = (downloaded?: string) => {
      must(downloaded === base64, base64 ? `${url} downloads intact` : `${url} is gone after an erasure`);
      world.reached(base64 ? "a file downloaded" : "a file erased");
    };
    const fileId = url.split("/").at(-1);
    await command(world, "getFile", { fileId }, { answered: (file) => check(file.base64), refused: () => check() });
  }
}

function checkQuiet({ name, disk, runtime, monitor, world }: SimObject) {
  must(disk.alarm === Infinity && !runtime?.engine.inFlight.size, `${name} is quiet: no alarm, and nothing in flight`);
  // A handler may begin a handoff in the calm, and follow-ups wait for its end.
  for (const run of monitor.runs.values()) must(run.result ?? (run.follows && monitor.handoff.isOn), `${run.id} ends`);
  const hasTitle = world.member?.conversation.titles.length;
  const isErased = monitor.depth
    ? monitor.parentCall?.run.erased
    : !monitor.runs.size && !monitor.history.messages.size && !monitor.context && !hasTitle;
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
  // Crashes can use up a few tries before they are sent.
  const mayBeLeft = cancelsFail || job.cancels >= MAX_CANCELS - 3 || (cancelNeedsHandle && !job.gaveHandle);
  must(mayBeLeft, `The job of ${view.id} is cancelled`);
  if (job.cancels >= MAX_CANCELS) world.reached("cancels used up");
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
    // A try is counted before it is made, so a crash can use one up, and so can a factory that fails.
    const hasTriesLeft = (bill.lookUps ?? 0) + run.monitor.crashes + world.missedLoads < MAX_LOOK_UPS;
    if (world.setup.settleUsage && hasTriesLeft) must(usage.complete, `The usage of ${generationId} is settled`);
    const isRight = usage.inputTokens === bill.inputTokens && usage.outputTokens === bill.outputTokens;
    must(!usage.complete || isRight, `The usage of ${generationId} is what the provider billed`);
  }
}

function checkRuns(world: World, viewer: Viewer, runs: Run[]) {
  const { monitor } = world.root;
  must(runs.length === monitor.runs.size, "Every run is listed");
  must(
    !viewer.isConnected || runs.length === viewer.runs.length,
    "A reader that reconnected has every run, and no other",
  );
  for (const run of runs) {
    monitor.checkAnswer(run);
    const seen = monitor.runs.get(run.id)!;
    checkFields(run, seen);
    const charges = [...seen.charges.values()];
    const tokens = charges.reduce((sum, { usage }) => sum + usage.inputTokens, 0);
    must(run.usage.inputTokens === tokens, "A run's usage is the sum of its charges");
    must(
      run.usage.complete === charges.every(({ usage }) => usage.complete),
      "A run's usage is complete when all its charges are",
    );
    for (const call of run.calls) checkStored(world, call);

    if (!viewer.isConnected) continue;
    const view = viewer.runs.find(({ id }) => id === run.id);
    const calls = view?.rounds.flatMap((round) => round.calls);
    must(sameJson(view?.result, run.result), "A reader that reconnected has the stored result");
    must(
      sameJson(calls?.map(withoutProgress), run.calls.map(withoutProgress)),
      "A reader that reconnected has the stored calls",
    );
    must(view?.usage.inputTokens === tokens, "A reader that reconnected has the stored usage");
  }
}

function checkFields(run: Run, seen: SeenRun) {
  must(
    run.callerId === seen.sent?.callerId && run.metadata === seen.metadata,
    "A run keeps its caller and its metadata",
  );
  must(run.feedback?.rating === seen.rating, "A run keeps its feedback");
  const joined = seen.steering.map(({ run: sent, round }) => ({
    runId: sent.id,
    round,
    input: sent.input,
    metadata: sent.metadata,
    trigger: sent.follows && { type: "call", callId: sent.follows.view.id },
  }));
  must(sameJson(run.steering ?? [], joined), "A run lists the steering messages that joined it");
}

/** An event may carry only some of a call's children, so those are checked against the sub-agent's own events. */
function checkStored(world: World, { children = [], ...call }: Call) {
  const own = (view: Call) => ({ ...view, progress: undefined, children: undefined, moreChildren: undefined });
  must(sameJson(own(call), own(world.calls.get(call.id)!.view)), `The stored ${call.id} is as its last event had it`);
  const childRun = childRunOf(world, call.id);
  const ids = childRun ? [...world.calls].flatMap(([id, { run }]) => (run === childRun ? id : [])) : [];
  must(
    sameJson(
      ids,
      children.map(({ id }) => id),
    ),
    `The children of ${call.id} are its sub-agent's calls`,
  );
  if (ids.length) world.reached("a call with children");
  for (const child of children) checkStored(world, child);
}

/** Progress is not an event, so readers may differ on it. */
function withoutProgress(call: Call): Call {
  return { ...call, progress: undefined, children: call.children?.map(withoutProgress) };
}

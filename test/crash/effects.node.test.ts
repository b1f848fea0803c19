// Two SIGKILLs hit several payments, each at another point, while the service keeps its own books.
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { serve, startWorker, until, type WorkerProcess } from "../support/node.ts";

/** The step that each kill cuts. A cut `execute` pays only where it says so, and a cut `undo` has already refunded. */
const SESSIONS: Record<string, { cuts: string[]; paysWhenCut?: true }> = {
  paidBeforeVerify: { cuts: ["execute"], paysWhenCut: true },
  unpaidBeforeVerify: { cuts: ["execute"] },
  duringVerify: { cuts: ["execute", "verify"], paysWhenCut: true },
  afterAbsent: { cuts: ["execute", "check after verify"] },
  duringUndo: { cuts: ["undo"] },
  duringUndoAfterDelete: { cuts: ["undo", "undo"] },
};
const NAMES = Object.keys(SESSIONS);

const heard: { name: string; step: string; key?: string; argument?: unknown; isCut: boolean }[] = [];
const stepsOf = (name: string, step: string) => heard.filter((each) => each.name === name && each.step === step);
/** The service pays for every request that reaches it, and refunds once for each key. */
const books = Object.fromEntries(NAMES.map((name) => [name, { payments: [] as unknown[], refunds: new Set() }]));
let kills = 0;
let worker: WorkerProcess;
let remote: Awaited<ReturnType<typeof serve>>;

function act(name: string, step: string, key: string | undefined, isCut: boolean) {
  const { payments, refunds } = books[name]!;
  if (step === "verify") return payments.includes(key) ? { status: "done", output: "paid" } : { status: "absent" };
  if (step === "execute" && (!isCut || SESSIONS[name]!.paysWhenCut)) payments.push(key);
  if (step === "undo") refunds.add(key);
  return step === "execute" ? "paid" : true;
}

async function killAtNextCuts() {
  const isAtCut = (name: string) =>
    heard.filter((each) => each.name === name && each.isCut).length >= Math.min(kills + 1, SESSIONS[name]!.cuts.length);
  await until(() => NAMES.every(isAtCut), "every session to be at its step");
  await worker.kill();
  kills++;
  await worker.start();
  for (const name of NAMES) await worker.session(name).getSession();
}

beforeAll(async () => {
  remote = await serve((request, response) => {
    const [, name, path] = request.url!.split("/") as [string, string, string];
    void json(request).then((sent) => {
      const body = sent as { key?: string };
      const step = path === "check" && stepsOf(name, "verify").length ? "check after verify" : path;
      const isCut = step === SESSIONS[name]!.cuts[kills];
      heard.push({ name, step, isCut, ...body });
      const answer = act(name, step, body.key, isCut);
      if (!isCut) response.end(step === "model" ? "All done." : JSON.stringify(answer));
    });
  });
  worker = await startWorker({ entry: "test/crash/worker.ts", bindings: { REMOTE: remote.origin } });

  for (const name of NAMES) await worker.session(name).send("pay", { runId: "run" });
  for (const name of ["duringUndo", "duringUndoAfterDelete"]) {
    await worker.session(name).result("run");
    await worker.session(name).abort({ runId: "run", undo: true });
  }
  await worker.session("duringUndoAfterDelete").destroy();
  await killAtNextCuts();
  // The second kill must not cut these in a step of its own choosing.
  for (const name of ["paidBeforeVerify", "unpaidBeforeVerify"]) await worker.session(name).result("run");
  await killAtNextCuts();
}, 120_000);

afterAll(async () => {
  await worker?.dispose();
  remote?.close();
});

test.each([
  ["paidBeforeVerify", 1],
  ["unpaidBeforeVerify", 2],
  ["duringVerify", 1],
  ["afterAbsent", 2],
])("%s: the payment is made once, after %i start(s), and the record agrees", async (name, starts) => {
  const { stopReason, rounds } = await worker.session(name).result("run");
  const [call] = rounds[0]!.calls;
  expect([stopReason, call]).toMatchObject(["completed", { status: "completed", output: "paid" }]);
  expect(books[name]!.payments).toEqual([call!.id]);
  expect(stepsOf(name, "execute")).toHaveLength(starts);
});

test("during an undo: it is tried again under the same key", async () => {
  await worker.session("duringUndo").call("run", "pay", (call) => call.undo?.state === "done");
  expect(stepsOf("duringUndo", "undo").length).toBeGreaterThan(1);
  expect(books.duringUndo!.refunds.size).toBe(1);
});

test("during an undo after DELETE: it still gets the input and the output", async () => {
  const name = "duringUndoAfterDelete";
  const last = await until(() => stepsOf(name, "undo").find(({ isCut }) => !isCut), "the undo to get through");
  expect(last.argument).toEqual({ input: {}, output: "paid" });
  expect(books[name]!.refunds.size).toBe(1);
  expect(await worker.session(name).listRuns()).toEqual([]);
});

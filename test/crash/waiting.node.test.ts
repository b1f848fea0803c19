// One SIGKILL hits sessions that wait: for a background call, for a follow-up's turn, and for a schedule.
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { serve, startWorker, until, type WorkerProcess } from "../support/node.ts";

const heard: { name: string; step: string; body: string }[] = [];
const stepsOf = (name: string, step: string) => heard.filter((each) => each.name === name && each.step === step);
const promptsWith = (name: string, words: string) => stepsOf(name, "model").filter(({ body }) => body.includes(words));
let killed = false;
let worker: WorkerProcess;
let remote: Awaited<ReturnType<typeof serve>>;

function answerTo(step: string) {
  if (step === "poll" && killed) return { status: "done", output: "OUTPUT" };
  return step === "execute" ? "OUTPUT" : { status: "pending", handle: "job-1" };
}

async function approve(name: string) {
  const session = worker.session(name);
  await session.decide(await session.call("run", "refund", "awaiting_approval"), { decision: true });
  await session.call("run", "refund", "completed");
}

/** Waits, with no request to the session, for the model to read the words. One run told it, and they stood there once. */
async function expectToldOnce(name: string, words: string, type: string) {
  await vi.waitFor(() => expect(promptsWith(name, words)).not.toEqual([]), { timeout: 30_000 });
  const triggered = (await worker.session(name).listRuns()).filter((run) => run.trigger);
  expect(triggered).toMatchObject([{ trigger: { type } }]);
  expect((await worker.session(name).result(triggered[0]!)).text).toBe("Noted.");
  expect(promptsWith(name, words).at(-1)!.body.split(words)).toHaveLength(2);
}

beforeAll(async () => {
  remote = await serve((request, response) => {
    const [, name, step] = request.url!.split("/") as [string, string, string];
    void text(request).then((body) => {
      heard.push({ name, step, body });
      response.end(JSON.stringify(answerTo(step)));
    });
  });
  worker = await startWorker({ entry: "test/crash/waiting-worker.ts", bindings: { REMOTE: remote.origin } });

  for (const [name, input] of Object.entries({ approval: "refund", task: "export", queued: "refund" })) {
    await worker.session(name).result(await worker.session(name).send(input, { runId: "run" }));
  }
  await until(() => stepsOf("task", "poll").length);
  await worker.session("queued").handOff();
  await approve("queued");
  const at = new Date(Date.now() + 1000).toISOString();
  await worker.session("schedule").request("PUT", "/schedules/a", { input: "REMINDER", at });

  await worker.kill();
  killed = true;
  await worker.start();
}, 120_000);

afterAll(async () => {
  await worker?.dispose();
  remote?.close();
});

test("a background task is polled to its end and followed up, with no client", { timeout: 40_000 }, async () => {
  await expectToldOnce("task", "OUTPUT", "call");
  expect(stepsOf("task", "start")).toHaveLength(1);
});

test("a schedule runs once, with no client", { timeout: 40_000 }, () =>
  expectToldOnce("schedule", "REMINDER", "schedule"),
);

test("a background approval can still be given", async () => {
  await approve("approval");
  await expectToldOnce("approval", "OUTPUT", "call");
  expect(stepsOf("approval", "execute")).toHaveLength(1);
});

test("a follow-up that was queued runs once", async () => {
  await worker.session("queued").endHandoff();
  await expectToldOnce("queued", "OUTPUT", "call");
  expect(stepsOf("queued", "execute")).toHaveLength(1);
});

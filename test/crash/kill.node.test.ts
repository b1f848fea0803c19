// One SIGKILL hits several sessions, each at another point. No client comes back until each has finished alone.
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { serve, startWorker, until, type WorkerProcess } from "../support/node.ts";

/** Each session's tool, the step that the kill cuts, and the last step that it takes. */
const SESSIONS = {
  stream: { input: "talk", cut: "model", last: "model" },
  handler: { input: "charge", cut: "execute", last: "model" },
  idempotentHandler: { input: "lookUp", cut: "execute", last: "model" },
  start: { input: "export", cut: "start", last: "cancel" },
  idempotentStart: { input: "render", cut: "start", last: "model" },
  poll: { input: "export", cut: "poll", last: "model" },
  cancel: { input: "export", cut: "cancel", last: "cancel" },
};
type Name = keyof typeof SESSIONS;
const NAMES = Object.keys(SESSIONS) as Name[];

const heard: { name: Name; step: string; killed: boolean; key?: string; argument?: unknown; answers?: string[] }[] = [];
const stepsOf = (name: Name, step: string) => heard.filter((each) => each.name === name && each.step === step);
let killed = false;
let worker: WorkerProcess;
let remote: Awaited<ReturnType<typeof serve>>;
let stoppedResult: unknown;

function answerTo(name: Name, step: string) {
  if (step === "start") return { status: "pending", handle: "job-1" };
  if (step === "poll") return name === "cancel" ? { status: "pending" } : { status: "done", output: "the file" };
  return step === "execute" ? "the answer" : null;
}

beforeAll(async () => {
  remote = await serve((request, response) => {
    const [, name, step] = request.url!.split("/") as [string, Name, string];
    void json(request).then((body) => {
      heard.push({ name, step, killed, ...(body as object) });
      if (killed || step !== SESSIONS[name].cut)
        response.end(step === "model" ? "All done." : JSON.stringify(answerTo(name, step)));
      else if (step === "model") response.write("Half a ");
    });
  });
  worker = await startWorker({ entry: "test/crash/worker.ts", bindings: { REMOTE: remote.origin } });

  for (const name of NAMES) await worker.session(name).send(SESSIONS[name].input, { runId: "run" });
  await worker.session("cancel").call("run", "export", "waiting");
  stoppedResult = (await worker.session("cancel").abort())[0]!.result;
  const reader = await worker.session("stream").events();
  await reader.shows("Half a ");
  reader.close();
  await until(() => NAMES.every((name) => stepsOf(name, SESSIONS[name].cut).length), "every session to be at its step");

  await worker.kill();
  killed = true;
  await worker.start();
  const unfinished = () => NAMES.filter((name) => !stepsOf(name, SESSIONS[name].last).some((step) => step.killed));
  await vi.waitFor(() => expect(unfinished(), "sessions that did not resume alone").toEqual([]), { timeout: 40_000 });
}, 120_000);

afterAll(async () => {
  await worker?.dispose();
  remote?.close();
});

test("in a stream: the cut text is retracted, the reply is asked for again, and both requests are counted", async () => {
  const session = worker.session("stream");
  expect(await session.result("run")).toMatchObject({
    stopReason: "completed",
    text: "All done.",
    usage: { complete: false },
  });

  const reader = await session.events();
  await reader.sees("run.ended");
  reader.close();
  expect(reader.types.filter((type) => type.startsWith("round"))).toEqual([
    "round.started",
    "round.retracted",
    "round.replied",
  ]);
  expect(reader.all("usage.recorded")).toHaveLength(2);
  expect(stepsOf("stream", "model")).toHaveLength(2);
});

test("in a handler: it is not run again, and the model reads that it may have taken effect", async () => {
  const { stopReason, rounds } = await worker.session("handler").result("run");
  expect(stopReason).toBe("completed");
  expect(rounds[0]!.calls).toMatchObject([{ status: "interrupted", settlement: { state: "unknown" } }]);
  expect(stepsOf("handler", "execute")).toHaveLength(1);
  expect(stepsOf("handler", "model")[0]!.answers).toEqual([expect.stringContaining("may have taken effect")]);
});

test.each([
  ["idempotentHandler", "execute", "the answer"],
  ["idempotentStart", "start", "the file"],
] as const)("in an %s: it runs again under the same key", async (name, step, output) => {
  const [call] = (await worker.session(name).result("run")).rounds[0]!.calls;
  expect(call).toMatchObject({ status: "completed", output });
  expect(stepsOf(name, step).map(({ key }) => key)).toEqual([call!.id, call!.id]);
});

test("in a start: it is not run again, and the job is cancelled by its key", async () => {
  const call = await worker.session("start").call("run", "export", "settled stopped");
  expect(call.status).toBe("interrupted");
  expect(stepsOf("start", "start").map(({ key }) => key)).toEqual([call.id]);
  expect(stepsOf("start", "cancel")).toEqual([{ name: "start", step: "cancel", killed: true, key: call.id }]);
});

test("in a poll: polling goes on with the stored handle, and the model reads the result", async () => {
  expect((await worker.session("poll").result("run")).stopReason).toBe("completed");
  expect(stepsOf("poll", "start")).toHaveLength(1);
  expect(stepsOf("poll", "poll").map(({ argument }) => argument)).toEqual(["job-1", "job-1"]);
  expect(stepsOf("poll", "model")[0]!.answers).toEqual(["the file"]);
});

test("in a pending cancel: it is sent again, and the stopped run stays as it ended", async () => {
  const session = worker.session("cancel");
  await session.call("run", "export", "settled stopped");
  expect(stepsOf("cancel", "cancel").map(({ argument }) => argument)).toEqual(["job-1", "job-1"]);
  expect(await session.result("run")).toEqual(stoppedResult);
  expect(stepsOf("cancel", "model")).toEqual([]);
});

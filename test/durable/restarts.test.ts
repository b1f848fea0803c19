import { describe, expect, onTestFinished, test, vi } from "vitest";
import { manualHandler, manualTask, manualTool, start, type TestSession, until } from "../support/index.ts";

const RESUME_MS = 12_000;

/** Waits until the reply in progress has been saved as far as this text. */
function saved(session: TestSession, text: string) {
  return until(async () => (await session.stored()).includes(text), `"${text}" to be saved`);
}

describe("after a restart", () => {
  test("the alarm resumes a run with no client, and it keeps its id and its queue", async () => {
    const { session, model } = start();
    const first = await session.send("One");
    const second = await session.send("Two");
    await model.next();
    expect(await session.alarm()).toBeLessThanOrEqual(Date.now() + RESUME_MS);

    await session.restart();
    await session.passTime(RESUME_MS);
    (await model.next()).say("First.");
    (await model.next()).say("Second.");
    expect(await session.result(first)).toMatchObject({ runId: first.id, text: "First." });
    expect(await session.result(second)).toMatchObject({ runId: second.id, text: "Second." });
  });

  test("a request resumes it with no alarm, and the cut text is retracted", async () => {
    const { session, model } = start();
    const before = await session.events();
    const run = await session.send();
    (await model.next()).text("Half a ");
    await before.shows("Half a ");
    await session.inside(({ storage }) => storage.deleteAlarm());
    await session.restart();

    const after = await session.events({ after: before.events.at(-1)!.seq });
    const again = await model.next();
    again.say("Whole.");
    await after.sees("run.ended");
    expect(again.json).not.toContain("Half a");
    expect(after.types.filter((type) => type.startsWith("round"))).toEqual(["round.retracted", "round.replied"]);
    expect((await session.result(run)).text).toBe("Whole.");
  });

  test.each([
    [1, "The second try"],
    [2, "The third"],
  ])("a stop keeps the text that its caller read, having seen %i of two restarts", async (restartsSeen, text) => {
    const { session, model } = start();
    const run = await session.send();
    const seqs: number[] = [];
    for (const tried of ["The first try, which was long", "The second try", "The third"]) {
      if (seqs.length > 0) await session.restart().then(() => session.passTime(RESUME_MS));
      (await model.next()).text(tried);
      await saved(session, tried);
      seqs.push((await session.getSession()).seq);
    }

    await session.abort({ runId: run.id, lastSeq: seqs[restartsSeen] });
    expect(await session.result(run)).toMatchObject({ stopReason: "cancelled", partialMessage: { text } });
    await session.send();
    expect((await model.next()).json).toContain(text);
  });

  test("a stop keeps no later try in place of one that was never saved", async () => {
    const { session, model } = start();
    const run = await session.send();
    await model.next();
    const { seq } = await session.getSession();
    await session.restart();
    await session.passTime(RESUME_MS);
    (await model.next()).text("Never read");
    await saved(session, "Never read");

    await session.abort({ lastSeq: seq });
    expect((await session.result(run)).partialMessage).toBeUndefined();
    await session.send();
    expect((await model.next()).json).not.toContain("Never read");
  });

  test("a stop does not bring back a retracted reply whose round has finished since", async () => {
    const { session, model } = start({ tools: { work: manualTool() } });
    const run = await session.send();
    (await model.next()).text("Retracted");
    await saved(session, "Retracted");
    await session.restart();
    await session.passTime(RESUME_MS);
    (await model.next()).text("Whole").call(["work", {}]);
    await session.call(run, "work", "running");

    await session.abort({ lastSeq: run.seq });
    expect((await session.result(run)).partialMessage).toBeUndefined();
  });

  test.each(["now", "after_round"] as const)(
    "a stop (%s) that wakes the object wins over a cut reply",
    async (when) => {
      const { session, model } = start();
      await session.send();
      await model.next();
      await session.restart();

      const [run] = await session.abort({ when });
      expect(run!.result).toMatchObject({ stopReason: "cancelled", cancel: { when } });
      await session.quiet();
      expect(model.requests).toHaveLength(1);
    },
  );

  test("a stop that wakes the object wins over an idempotent handler's second start", async () => {
    const lookUp = manualTool({ idempotent: true });
    const { session, model } = start({ tools: { lookUp } });
    await session.send();
    (await model.next()).call("lookUp");
    await lookUp.execute.next();
    await session.restart();

    const [run] = await session.abort();
    expect(run!.calls).toMatchObject([{ status: "cancelled", settlement: { state: "unknown" } }]);
    await session.quiet();
    expect(lookUp.execute.calls).toHaveLength(1);
  });

  test("the partial is a prefix of what readers were sent, and keeps its generation id", async () => {
    const { session, model } = start();
    const reader = await session.events();
    await session.send();
    const reply = (await model.next()).text("Saved. ");
    await saved(session, "Saved. ");
    reply.text("Perhaps not saved.");
    await reader.shows("not saved.");
    await session.restart();

    const { partialMessage, cutOffGenerationId } = (await session.abort())[0]!.result!;
    expect(partialMessage!.text).toContain("Saved. ");
    expect(reader.text.startsWith(partialMessage!.text)).toBe(true);
    expect(cutOffGenerationId).toBe(reply.id);
  });

  test("the draft of an earlier reply is never taken for the partial", async () => {
    const { session, model } = start();
    const first = await session.send();
    const reply = (await model.next()).text("Old words.");
    await saved(session, "Old words.");
    reply.finish();
    await session.result(first);
    await session.send();
    await model.next();
    await session.restart();

    const result = (await session.abort())[0]!.result!;
    expect(result.stopReason).toBe("cancelled");
    expect(result.partialMessage).toBeUndefined();
  });
});

describe("recovery has a limit", () => {
  async function cut(session: TestSession, times: number, inFlight: () => Promise<unknown>) {
    for (let count = 0; count < times; count++) {
      await inFlight();
      await session.restart();
      await session.getSession();
    }
  }

  test("the fifth cut in a round ends the run, with every request counted, and the session goes on", async () => {
    const { session, model } = start();
    const run = await session.send();
    await cut(session, 5, model.next);
    expect(await session.result(run)).toMatchObject({ stopReason: "error", error: { code: "restarted" } });
    expect(model.requests).toHaveLength(5);
    const reader = await session.events();
    await reader.sees("run.ended");
    expect(reader.all("usage.recorded")).toHaveLength(5);

    const next = await session.send();
    (await model.next()).say("Back.");
    expect((await session.result(next)).text).toBe("Back.");
  });

  test("each round has its own count of cuts", async () => {
    const lookUp = manualTool();
    const { session, model } = start({ tools: { lookUp } });
    const run = await session.send();
    await cut(session, 4, model.next);
    (await model.next()).call("lookUp");
    (await lookUp.execute.next()).resolve("found");
    await cut(session, 4, model.next);
    (await model.next()).say("Done.");
    expect((await session.result(run)).stopReason).toBe("completed");
  });

  test("an idempotent handler starts three times, under one key", async () => {
    const lookUp = manualTool({ idempotent: true });
    const { session, model } = start({ tools: { lookUp } });
    const run = await session.send();
    (await model.next()).call("lookUp");
    await cut(session, 3, lookUp.execute.next);

    const { id } = await session.call(run, "lookUp", "interrupted");
    expect(lookUp.execute.calls.map(({ call }) => call.idempotencyKey)).toEqual([id, id, id]);
    expect((await model.next()).answers[0]).toContain("may have taken effect");
  });

  test("a gate that is cut five times fails its call, which never runs", async () => {
    const [gate, charge] = [manualHandler("gate"), manualTool()];
    const { session, model } = start({ gate, tools: { charge } });
    const run = await session.send();
    (await model.next()).call("charge");
    await cut(session, 5, gate.next);

    expect((await session.call(run, "charge", "failed")).error).toContain("kept restarting");
    expect(charge.execute.calls).toEqual([]);
  });
});

describe("a deploy removes the tool of", () => {
  async function deploy(session: TestSession) {
    session.agent = {};
    await session.restart();
    await session.getSession();
  }

  test.each(["poll", "start"] as const)(
    "a task in its %s: the call closes with a clear error, and the run goes on",
    async (step) => {
      const job = manualTask({ idempotent: true });
      const { session, model } = start({ tools: { job } });
      const run = await session.send();
      (await model.next()).call("job");
      const starting = await job.start.next();
      if (step === "poll") {
        starting.resolve({ status: "pending", handle: "job-1" });
        await job.poll.next();
      }
      await deploy(session);

      const reply = await model.next();
      expect(reply.answers[0]).toContain('The tool "job" no longer exists.');
      expect(reply.answers[0]).toContain("may have taken effect");
      reply.say("Sorry.");
      expect((await session.result(run)).stopReason).toBe("completed");
      expect((await session.call(run, "job", "settled unknown")).status).toBe("interrupted");
    },
  );

  test("a pending cancel: it is given up as unknown", async () => {
    const job = manualTask({ poll: undefined });
    const { session, model } = start({ tools: { job } });
    const run = await session.send();
    (await model.next()).call("job");
    (await job.start.next()).resolve({ status: "pending", handle: "job-1" });
    await session.abort();
    await job.cancel.next();
    await deploy(session);
    await session.passTime(1000);

    expect((await session.call(run, "job", "settled unknown")).status).toBe("cancelled");
  });
});

describe("a factory", () => {
  const broken = () => Promise.reject(new Error("No such tenant."));

  test("that fails after a deploy ends the run, and the job is still cancelled once it is mended", async () => {
    const job = manualTask();
    const { session, model } = start({ tools: { job } });
    const run = await session.send();
    (await model.next()).call("job");
    (await job.start.next()).resolve({ status: "pending", handle: "job-1" });
    await job.poll.next();
    session.agent = broken;
    await session.restart();

    const { stopReason, error } = await session.result(run);
    expect(stopReason).toBe("error");
    expect(error!.message).toContain("No such tenant.");
    session.agent = { tools: { job } };
    await session.passTime(60_000);
    expect((await job.cancel.next()).resolve().input).toBe("job-1");
    await session.call(run, "job", "settled stopped");
  });

  test("that hangs holds up no read and no stop", async () => {
    const factory = manualHandler("the factory");
    const { session, model } = start(() => factory({}));
    const run = await session.send();
    await factory.next();

    expect((await session.getSession()).run).toMatchObject({ id: run.id, status: "running" });
    expect((await session.abort())[0]!.result!.stopReason).toBe("cancelled");
    expect(model.requests).toEqual([]);
  });

  test("that hangs for 30 s ends the run, and is tried again by the next", async () => {
    const real = globalThis.setTimeout;
    const hurried = vi
      .spyOn(globalThis, "setTimeout")
      .mockImplementation(((run: () => void, ms: number) => real(run, ms === 30_000 ? 1 : ms)) as typeof setTimeout);
    onTestFinished(() => hurried.mockRestore());
    const { session, model } = start(() => new Promise(() => {}));
    const { stopReason, error } = await session.result(await session.send());
    hurried.mockRestore();
    expect(stopReason).toBe("error");
    expect(error!.message).toMatch(/factory.*30000 ms/);

    session.agent = {};
    const next = await session.send();
    (await model.next()).say("Back.");
    expect((await session.result(next)).text).toBe("Back.");
  });
});

describe("the alarm chain", () => {
  test("outlives whatever user code throws or returns", async () => {
    const hostile = new Proxy({}, { get: () => raise(new Error("Do not touch.")), has: () => raise(undefined) });
    const polls = [
      () => raise(new Error("Thrown at once.")),
      () => raise(undefined),
      () => raise(hostile),
      () => raise(new DOMException("Not a stop.", "AbortError")),
      () => "not a step",
      () => ({ status: "pending", handle: 1n }),
      () => ({ status: "done", output: "the file" }),
    ];
    let polled = 0;
    let hookFails = true;
    const job = manualTask({ pollIntervalMs: 1, poll: () => polls[polled++]!() as never });
    const { session, model } = start({ tools: { job }, onEvent: () => hookFails && raise(hostile) });
    await session.send();
    (await model.next()).call("job");
    (await job.start.next()).resolve({ status: "pending", handle: "job-1" });

    // No request has been made since the send, so only alarms led here.
    expect((await model.next()).say("Done.").answers).toEqual(["the file"]);
    hookFails = false;
    await session.passTime(3_600_000);
  });

  test.each([
    ["awake", async () => {}],
    ["restarted", (session: TestSession) => session.restart()],
  ])("is mended by the next request when an alarm was missed (%s)", async (_, meanwhile) => {
    const job = manualTask({ pollIntervalMs: 60_000 });
    const { session, model } = start({ tools: { job } });
    const run = await session.send();
    (await model.next()).call("job");
    (await job.start.next()).resolve({ status: "pending", handle: "job-1" });
    await session.call(run, "job", "waiting");
    await session.inside(({ storage }) => storage.deleteAlarm());
    await meanwhile(session);
    await session.passTime(61_000);
    expect(job.poll.calls).toEqual([]);

    await session.getSession();
    const poll = await job.poll.next();
    expect(await session.alarm()).not.toBeNull();
    poll.resolve({ status: "done", output: "the file" });
    expect((await model.next()).answers).toEqual(["the file"]);
  });
});

function raise(error: unknown): never {
  throw error;
}

// Results and events are built when they are read, so only these files keep them the same from release to release.
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { FORMAT } from "../../../src/core/state.ts";
import type { Run } from "../../../src/protocol/shapes/run.ts";
import { withAddedFields } from "../../releases/added-fields.ts";
import { LONG_TEXT } from "../../releases/agent.ts";
import { type Deployment, START, startDeployment } from "../../releases/deployment.ts";
import { until } from "../../support/node.ts";
import { type Fixture, readAll } from "./stored/fixture.ts";

const FORMATS = Array.from({ length: FORMAT }, (_, index) => index + 1);

describe.each(FORMATS)("sessions stored in format %i", (format) => {
  const fixture: Fixture = JSON.parse(readFileSync(`${import.meta.dirname}/stored/sessions-${format}.json`, "utf8"));
  const ids = Object.keys(fixture);
  let deployment: Deployment;
  beforeAll(async () => {
    deployment = await startDeployment();
    await deployment.deploy("today");
  });
  afterAll(() => deployment.dispose());

  /** Puts the session back as it was stored. `later`, a minute has passed and the agent's services are back. */
  async function open(id: string, when: "then" | "later") {
    await deployment.set({ now: START + (when === "then" ? 0 : 60_000), outage: when === "then", log: [] });
    const { objects } = fixture[id]!;
    const { address } = await deployment.stored(id);
    for (const [name, { rows }] of Object.entries(objects)) {
      await deployment.restart(name);
      await deployment.plant(name, JSON.parse(JSON.stringify(rows).replaceAll(objects[id]!.address, address)));
      await deployment.restart(name);
    }
    const session = deployment.worker.session(id);
    onTestFinished(() => session.disconnect());
    return session;
  }

  function readThen(id: string) {
    const read = fixture[id]!.read!;
    if (format > 1) return read;
    const started = read.events.flatMap((event) => (event.type === "run.started" ? event.runId : []));
    const marked = (run: Run): Run => (run.result && !started.includes(run.id) ? { ...run, unstarted: true } : run);
    return { ...read, runs: read.runs.map(marked).map(withAddedFields) };
  }

  const rowsOf = async (name: string) => (await deployment.stored(name)).rows;
  const logs = (id: string, line: string) => until(async () => (await deployment.logOf(id)).includes(line), line);

  test.each(ids.filter((id) => !/^cut|poisoned/.test(id)))("%s reads as it did, and writes nothing", async (id) => {
    const session = await open(id, "then");
    expect(await readAll(session)).toEqual(readThen(id));
    expect(await rowsOf(id)).toEqual(fixture[id]!.objects[id]!.rows);
  });

  test.each(ids.filter((id) => id.startsWith("cut")))("%s keeps its events, and can be stopped", async (id) => {
    const session = await open(id, "then");
    const { events, runs } = readThen(id);
    expect(await session.abort()).toMatchObject([{ id: "run", result: { stopReason: "cancelled" } }]);
    const now = await readAll(session);
    expect(now.events.slice(0, events.length)).toEqual(events);
    expect(now.runs.slice(1)).toEqual(runs.slice(1));
  });

  test.each(ids)("%s can be erased", async (id) => {
    const session = await open(id, "later");
    await session.destroy();
    for (const name of Object.keys(fixture[id]!.objects)) {
      await until(async () => Object.keys(await rowsOf(name)).join() === "head", `${name} to hold only its head`);
    }
  });

  test.each(["history", "outputs", "waiting", "family"])("the first write to %s leaves the rest alone", async (id) => {
    const before = fixture[id]!.objects[id]!.rows;
    const session = await open(id, "then");
    await session.abort({ runId: "another" });
    const after = await rowsOf(id);
    const head = JSON.parse(after.head!);
    const upgraded = [
      ...head.calls.map((call: string) => `call/${call}`),
      ...(head.active ? [] : [`run/${head.leafId}`]),
    ];
    const changed = Object.keys({ ...before, ...after }).filter((key) => before[key] !== after[key]);
    expect(head.format).toBe(FORMAT);
    expect(["head", "overtaken", ...upgraded]).toEqual(expect.arrayContaining(changed));
    await deployment.restart(id);
    expect(await readAll(session)).toEqual(readThen(id));
  });

  test.each(ids.filter((id) => fixture[id]!.nextPrompt))("%s gives the model the same next prompt", async (id) => {
    const session = await open(id, "later");
    // The window must outlast the write that upgrades the session.
    await session.abort({ runId: "another" });
    await deployment.restart(id);
    expect(JSON.parse((await session.result(await session.send("Show the prompt"))).text)).toEqual(
      fixture[id]!.nextPrompt,
    );
  });

  test("a decision or a result that is sent again is still known, and another is refused", async () => {
    const session = await open("outputs", "later");
    const [refund, page] = (await session.getRun("edited")).calls;
    const [, failed] = (await session.getRun("denied")).calls;
    expect(await session.decide(refund!, { decision: true, input: { order: "B-2" } })).toEqual(refund);
    expect(await session.submitResult(page!, { output: { colour: "blue" } })).toEqual(page);
    expect(await session.submitResult(failed!, { error: "No such page." })).toEqual(failed);
    await expect(session.decide(refund!, { decision: true })).rejects.toMatchObject({ code: "call_closed" });
    await expect(session.submitResult(failed!, { error: "Other" })).rejects.toMatchObject({ code: "call_closed" });
  });

  test("a question, an approval, a result, the queue and an early abort carry on", async () => {
    const session = await open("waiting", "later");
    const [job, refund, page] = (await session.getRun("run")).calls;
    await session.request("POST", `/calls/${job!.id}/answer`, { answer: "red" });
    await session.decide(refund!, { decision: true });
    await session.submitResult(page!, { output: "blue" });
    expect(JSON.parse((await session.result("run")).text)).toEqual(['["job-1","red"]', "refunded A-1", "blue"]);
    expect((await session.result("queued")).text).toBe("Answer to: Thanks");
    expect((await session.send("Hello", { runId: "unsent" })).result?.cancel?.reason).toBe("Changed my mind");
  });

  test("a cut reply's usage is looked up, and onEvent gets its backlog in order", async () => {
    const session = await open("unbilled", "later");
    await deployment.ringAlarm("unbilled");
    await until(async () => (await session.getSession()).usage.complete);
    const { seq, usage } = await session.getSession();
    expect(usage).toMatchObject({ inputTokens: 70, outputTokens: 7, cost: 0.000084 });
    await logs("unbilled", `event ${seq} of ada`);
    expect(await deployment.logOf("unbilled")).toEqual(
      Array.from({ length: seq }, (_, at) => `event ${at + 1} of ada`),
    );
  });

  test("an erasure's cancel and events are delivered, and then nothing is left", async () => {
    await open("erased", "later");
    await deployment.ringAlarm("erased");
    await logs("erased", 'cancel ["job-1","ada",{"audits":true}]');
    await logs("erased", "event 1 of ada");
    await until(async () => Object.keys(await rowsOf("erased")).join() === "head");
  });

  test("a sub-agent takes its approval, and reports to its parent", async () => {
    const session = await open("family", "later");
    await session.decide(await session.call("run", "refund", "awaiting_approval"), { decision: true });
    const { rounds, usage, gateCost } = await session.result("run");
    expect(rounds[0]?.calls[0]?.children).toMatchObject([{ tool: "text" }, { output: "refunded A-1" }]);
    expect([usage.inputTokens, usage.complete, gateCost]).toEqual([400, true, 0.003]);
  });

  test("a voice conversation keeps what was said", async () => {
    const session = await open("cut-in-voice", "later");
    const [run] = await session.abort({ when: "after_round" });
    expect(run?.result?.rounds.map(({ heard, text }) => [heard, text])).toEqual([
      ["Where is my order?", ""],
      [undefined, "It has shipped."],
    ]);
    expect(run?.result?.heard).toBe("When?");
  });

  test.each([
    ["poisoned", '{\\"temperature\\":21}'],
    ["cut-in-reply", "Answer to: Stall"],
    ["cut-in-backoff", "Answer to: Be busy"],
    ["cut-in-summary", `Answer to: ${LONG_TEXT}`],
    ["cut-in-instructions", "Answer to: Hello"],
    ["cut-in-gate", "safe is done"],
    ["cut-in-retry", "Error: The quick brown fox."],
    ["cut-in-handler", "was interrupted before it finished"],
    ["cut-in-idempotent-handler", "safe is done"],
    ["cut-in-start", "was interrupted before it finished"],
  ])("%s runs to its end", async (id, answer) => {
    const session = await open(id, "later");
    expect(await session.result("run")).toMatchObject({
      stopReason: "completed",
      text: expect.stringContaining(answer),
    });
    expect(await deployment.logOf(id)).not.toContain("slow");
    if (id === "cut-in-start") await logs(id, "cancel [null]");
  });
});

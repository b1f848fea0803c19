import { expect, test } from "vitest";
import type { HookContext, StoredEvent } from "../../../src/index.ts";
import { manualHandler, manualTool, start, type TestSession, until } from "../../support/index.ts";

const DAY = 86_400_000;

/** A receiver that is down for the events that `isDown` picks. */
function receiver(isDown: (event: StoredEvent) => boolean = () => false) {
  const self = {
    isDown,
    tried: [] as number[],
    got: [] as (StoredEvent & Pick<HookContext, "context" | "caller">)[],
    onEvent: (event: StoredEvent, { context, caller }: HookContext) => {
      self.tried.push(event.seq);
      if (self.isDown(event)) throw new Error("The receiver is down.");
      self.got.push({ ...event, context, caller });
    },
    ended: (runs = 1) => until(() => self.got.filter(({ type }) => type === "run.ended").length === runs, "run.ended"),
  };
  return self;
}

/** Lets time pass until the hook has had its next try. */
function skipUntil(session: TestSession, ms: number, done: () => boolean) {
  return until(async () => done() || (await session.passTime(ms), false));
}

test("it gets what an inspecting reader gets, in order", async () => {
  const got: StoredEvent[] = [];
  const secret = manualTool({ private: true, execute: () => "whole" });
  const { session, model } = start({ tools: { secret }, onEvent: (event) => got.push(event) });
  const reader = await session.events();
  await session.send("One");
  await session.send("Two");
  (await model.next()).call("secret");
  (await model.next()).say("First");
  (await model.next()).say("Second");
  await until(() => reader.all("run.ended").length === 2 && got.length === reader.events.length);
  expect(got).toEqual(reader.events);
});

test("a hook that edits its event changes nothing", async () => {
  const edited: string[] = [];
  const onEvent = (event: StoredEvent) => {
    if (event.type === "run.ended") event.result.text = "Edited";
    event.seq = 0;
    edited.push(event.type);
  };
  const { session, model } = start({ onEvent });
  const run = await session.send();
  (await model.next()).say("Done");
  await until(() => edited.includes("run.ended"));
  expect((await session.result(run)).text).toBe("Done");
  expect(edited).toHaveLength(6);
});

test("it holds up neither a run nor a stop, and gets one event at a time", async () => {
  const onEvent = manualHandler();
  const { session, model } = start({ onEvent });
  const run = await session.send();
  const first = await onEvent.next();
  (await model.next()).say("Done");
  expect((await session.result(run)).text).toBe("Done");
  await session.send();
  expect((await session.abort())[0]?.result?.stopReason).toBe("cancelled");
  expect([onEvent.calls.length, first.isSignalled]).toEqual([1, false]);
});

test("a failed event is tried again by alarm, and later ones wait for it", async () => {
  const hook = receiver(({ type }) => type === "usage.recorded");
  const { session, model } = start({ onEvent: hook.onEvent });
  const run = await session.send();
  (await model.next()).say("Done");
  await session.result(run);
  await skipUntil(session, 1000, () => hook.tried.length >= hook.got.length + 3);
  expect(hook.got.at(-1)?.type).toBe("round.started");

  await session.restart();
  hook.isDown = () => false;
  await session.passTime(60_000);
  await hook.ended();
  expect(hook.got.map(({ seq }) => seq)).toEqual([1, 2, 3, 4, 5, 6]);
});

test("one that hangs is signalled after stepMs, and tried again", async () => {
  const onEvent = manualHandler();
  const { session } = start({ onEvent, timeouts: { stepMs: 30 } });
  await session.send();
  const hung = await onEvent.next();
  await hung.signalled();
  await skipUntil(session, 1000, () => onEvent.calls.length > 1);
  expect(onEvent.calls[1]?.input).toEqual(hung.input);
  session.agent = {};
  await session.restart();
  await session.passTime(DAY);
});

test("one that a restart cuts comes again", async () => {
  const onEvent = manualHandler();
  const { session } = start({ onEvent });
  await session.send();
  const cut = await onEvent.next();
  await session.restart();
  await session.getSession();
  expect((await onEvent.next()).input).toEqual(cut.input);
});

test("an event that fails for a day is skipped, and only that one", async () => {
  const hook = receiver(({ seq }) => seq === 2);
  const { session, model } = start({ onEvent: hook.onEvent });
  const run = await session.send();
  (await model.next()).say("Done");
  await session.result(run);
  const tries = () => hook.tried.filter((seq) => seq === 2).length;
  await until(tries);
  const before = tries();
  await session.passTime(DAY - 3_600_000);
  await until(() => tries() > before);
  expect(hook.got).toHaveLength(1);

  await skipUntil(session, 3_600_000, () => hook.got.length > 1);
  await hook.ended();
  expect(hook.got.map(({ seq }) => seq)).toEqual([1, 3, 4, 5, 6]);
});

test("a run that is stopped before the agent has loaded is still told", async () => {
  const hook = receiver();
  const { session } = start({ onEvent: hook.onEvent });
  await session.abort({ runId: "overtaken" });
  await session.send("Hello", { runId: "overtaken" });
  await hook.ended();
  expect(hook.got.map(({ type }) => type)).toEqual(["run.queued", "run.ended"]);
});

test("a hook that a deploy adds starts with the next run, and one that it removes leaves no alarm", async () => {
  const hook = receiver();
  const { session, model } = start();
  for (const [runId, agent] of [
    ["old", {}],
    ["new", { onEvent: hook.onEvent }],
    ["last", {}],
  ] as const) {
    session.agent = agent;
    await session.restart();
    await session.send("Hello", { runId });
    (await model.next()).say("Done");
    await session.result(runId);
    await session.quiet();
  }
  expect(hook.got.map(({ runId }) => runId)).toEqual(Array(6).fill("new"));
});

test("after an erasure, what was undelivered arrives with its own context and caller, and is then gone", async () => {
  const hooks = { "secret-acme": receiver(() => true), globex: receiver() };
  const { "secret-acme": acme, globex } = hooks;
  const { session, model } = start((_env, { context }) => ({ onEvent: hooks[context as "globex"].onEvent }));
  await session.setContext("secret-acme");
  await session.send("secret question", { runId: "same", caller: { id: "secret-ann" } });
  (await model.next()).text("secret reply");
  await session.destroy();
  await session.restart();

  await session.setContext("globex");
  await session.send("Afresh", { runId: "same", caller: { id: "bob" } });
  (await model.next()).say("Hello");
  const reader = await session.events();
  await reader.sees("run.ended");
  expect(JSON.stringify(reader.frames)).not.toContain("secret");

  acme.isDown = () => false;
  await skipUntil(session, 60_000, () => acme.got.length > 0);
  await globex.ended();
  expect(acme.got.map(({ type }) => type)).toEqual([
    "run.queued",
    "run.started",
    "round.started",
    "usage.recorded",
    "run.ended",
  ]);
  for (const event of acme.got) expect(event).toMatchObject({ context: "secret-acme", caller: { id: "secret-ann" } });
  for (const event of globex.got) expect(event).toMatchObject({ context: "globex", caller: { id: "bob" } });
  await session.quiet();
  expect(await session.stored()).not.toContain("secret");
});

test("after an erasure, a result that tells of an earlier run's call still arrives", async () => {
  const hook = receiver(({ runId, type }) => runId === "last" && type === "run.ended");
  const pay = manualTool();
  const { session, model } = start({ onEvent: hook.onEvent, tools: { pay } });
  const first = await session.send("Pay");
  (await model.next()).call(["pay", {}]);
  const handler = await pay.execute.next();
  await session.abort();
  const second = await session.send("Did it work?");
  (await model.next()).say("Perhaps");
  await session.result(second);
  handler.resolve("Receipt. ".repeat(20));
  await session.call(first, "pay", "settled completed");
  await session.send("And now?", { runId: "last" });
  await model.next();
  await until(() => hook.got.some(({ runId }) => runId === "last"));
  await session.destroy();

  hook.isDown = () => false;
  await skipUntil(session, 60_000, () => hook.got.at(-1)?.type === "run.ended");
  expect(JSON.stringify(hook.got.at(-1))).toMatch(/And now.*Receipt/);
});

test("a receiver that never comes back does not keep an erased session's content for ever", async () => {
  const hook = receiver(() => true);
  const { session, model } = start({ onEvent: hook.onEvent });
  await session.send("secret question");
  await model.next();
  await session.destroy();
  expect(await session.stored()).toContain("secret");
  await until(
    async () => (
      await session.passTime(DAY),
      (await session.alarm()) === null && !(await session.stored()).includes("secret")
    ),
  );
  expect(hook.got).toEqual([]);
});

test("cancelRun() ends the event's own run, active or queued, and no later one", async () => {
  const onEvent = (event: StoredEvent, { cancelRun }: HookContext) => {
    const isOver = event.type === "run.queued" && event.input === "Over quota";
    if (isOver || event.type === "run.ended" || event.type === "call.updated") cancelRun(event.type);
  };
  const slow = manualTool();
  const { session, model } = start({ onEvent, tools: { slow } });
  const runs = [await session.send("Active"), await session.send("Over quota"), await session.send("Later")];
  expect((await session.result(runs[1]!)).cancel).toMatchObject({ by: "hook", reason: "run.queued" });

  (await model.next()).call("slow");
  (await slow.execute.next()).resolve();
  expect((await session.result(runs[0]!)).cancel).toEqual({ by: "hook", when: "after_round", reason: "call.updated" });
  (await model.next()).say("Untouched");
  expect((await session.result(runs[2]!)).text).toBe("Untouched");
});

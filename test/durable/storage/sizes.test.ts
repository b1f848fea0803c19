import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { tool } from "../../../src/index.ts";
import { delegate } from "../../core/sub-agents/delegate.ts";
import { start } from "../../support/index.ts";

const returning = (output: unknown) => tool({ description: "A tool", inputSchema: {}, execute: () => output });

test("an output nested too deep to walk fails its call, and the session goes on", async () => {
  const deep = JSON.parse("[".repeat(3000) + "]".repeat(3000));
  const { session, model } = start({ tools: { deep: returning(deep) } });
  const run = await session.send();
  (await model.next()).call("deep");
  (await model.next()).say("Too deep.");
  const { stopReason, rounds } = await session.result(run);
  expect(stopReason).toBe("completed");
  expect(rounds[0]?.calls[0]).toMatchObject({ status: "failed", error: expect.stringMatching(/ran.*500 levels/) });
});

test("a posted output that is too large to keep can be posted again, and another cannot", async () => {
  const ask = tool({ description: "Asks the page", inputSchema: {} });
  const { session, model } = start({ tools: { ask } }, { limits: { outputBytes: 10 } });
  const run = await session.send();
  (await model.next()).call("ask");
  const call = await session.call(run, "ask", "waiting");
  for (const _ of [1, 2]) expect((await session.submitResult(call, { output: "x".repeat(20) })).status).toBe("failed");
  await expect(session.submitResult(call, { output: "short" })).rejects.toMatchObject({ code: "call_closed" });
});

test("a posted result is kept although its toModelOutput hangs", async () => {
  const ask = tool({
    description: "Asks the page",
    inputSchema: {},
    toModelOutput: () => new Promise<never>(() => {}),
  });
  const { session, model } = start({ tools: { ask }, timeouts: { stepMs: 20 } });
  const run = await session.send();
  (await model.next()).call("ask");
  await session.submitResult(await session.call(run, "ask", "waiting"), { output: "blue" });
  expect((await model.next()).json).toContain("blue");
});

test("a run that has shown ten million characters shows its later outputs in brief", async () => {
  const tools = { huge: returning("x".repeat(5_500_000)), small: returning("y".repeat(3000)) };
  const { session, model } = start({ tools }, { limits: { shownChars: 6_000_000 } });
  const run = await session.send();
  (await model.next()).call("huge", "huge");
  (await model.next()).call("small");
  await model.next();
  const small = await session.call(run, "small", "completed");
  expect(small).toMatchObject({ truncated: true, output: "y".repeat(2000) });
  expect((await session.getCall(small)).output).toHaveLength(3000);
});

test("a page of runs ends early when it is large, and says that there are more", async () => {
  const { session } = start();
  for (const runId of ["first", "second"]) {
    await session.abort({ runId });
    await session.send("x".repeat(4_500_000), { runId });
  }
  const page = await (await session.request("GET", "/runs")).json<{ runs: { id: string }[]; more?: true }>();
  expect([page.runs.map(({ id }) => id), page.more]).toEqual([["second"], true]);
  expect((await session.listRuns({ before: "second" })).map(({ id }) => id)).toEqual(["first"]);
});

test("a sub-agent's long output shows in brief on its parent, and whole by its id", async () => {
  const { session, child, run } = await delegate({ tools: { read: returning("z".repeat(20_000)) } });
  (await child.next()).call("read");
  const call = await session.call(run, "read", "completed");
  expect(call).toMatchObject({ truncated: true, output: "z".repeat(2000) });
  expect((await session.getCall(call)).output).toHaveLength(20_000);
});

test("a sub-agent finds its parent when the session's id is itself an object's id", async () => {
  const { session, child, run } = await delegate({}, {}, { id: env.SESSION.newUniqueId().toString() });
  (await child.next()).say("Found.");
  expect((await session.call(run, "helper", "completed")).output).toBe("Found.");
});

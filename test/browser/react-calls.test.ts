// Approvals and client tools in `useBelayChat`.
import { createClient } from "belay-agents/client";
import { afterAll, expect, test } from "vitest";
import { eventually } from "./chromium.ts";
import { startReactPage } from "./react.ts";

const { begin, close } = await startReactPage();
afterAll(close);

test.each([
  ["approved here", "[output-available] Done"],
  ["approved in another tab", "[output-available] Done"],
  ["denied", "[output-denied] Done"],
  ["stopped", "[output-error]"],
])("an approval that is %s", async (what, reply) => {
  const { say, shows, stop, decide, model, handlers, openTab } = await begin();
  await say("Q1");
  (await model.next()).end({ call: "refund" });
  const other = await openTab();
  for (const each of [shows, other.shows]) await each("user: Q1", "assistant: [approval-requested]", "running");
  if (what === "stopped") await stop();
  else await (what.endsWith("tab") ? other.decide : decide)(what !== "denied");
  if (what.startsWith("approved")) (await handlers.next()).end({ output: "paid" });
  if (what !== "stopped") (await model.next()).end("Done");
  for (const each of [shows, other.shows]) await each("user: Q1", `assistant: ${reply}`, "idle");
});

test("a message in place of an answer closes the approval", async () => {
  const { say, shows, model } = await begin();
  await say("Q1");
  (await model.next()).end({ call: "refund" });
  await shows("user: Q1", "assistant: [approval-requested]", "running");
  await say("Q2");
  (await model.next()).write("A2");
  await shows("user: Q1", "assistant: [output-error]", "user: Q2", "assistant: A2", "running");
});

test("two approvals that are given at once are both sent", async () => {
  const { say, shows, page, model, handlers } = await begin();
  await say("Q1");
  (await model.next()).end({ call: "refund" }, { call: "refund" });
  await shows("user: Q1", "assistant: [approval-requested] [approval-requested]", "running");
  await eventually(() => page.evaluate(() => chat.status)).toBe("ready");
  await page.evaluate(() => {
    for (const part of chat.messages[1]!.parts) {
      if ("toolCallId" in part) void chat.addToolApprovalResponse({ id: part.approval!.id, approved: true });
    }
  });
  for (const output of ["first", "second"]) (await handlers.next()).end({ output });
  (await model.next()).end("A1");
  await shows("user: Q1", "assistant: [output-available] [output-available] A1", "idle");
});

test("an approval reaches the session before a message that is sent straight after it", async () => {
  const { say, shows, page, model, handlers } = await begin();
  await say("Q1");
  (await model.next()).end({ call: "refund" });
  await shows("user: Q1", "assistant: [approval-requested]", "running");
  await eventually(() => page.evaluate(() => chat.status)).toBe("ready");
  await page.evaluate(async () => {
    const part = chat.messages[1]!.parts.find((each) => "toolCallId" in each)!;
    void chat.addToolApprovalResponse({ id: part.approval!.id, approved: true });
    await chat.sendMessage({ text: "Q2" });
  });
  (await handlers.next()).end({ output: "paid" });
  (await model.next()).end("A1");
  await shows("user: Q1", "assistant: [output-available] <Q2> A1", "idle");
});

test("an approval that waits shows the input with which the user has replaced the model's", async () => {
  const { url, sessionId, token, admin, model, page: unused, openTab } = await begin();
  await unused.close();
  const { page, shows } = await openTab({ token: await token({ scopes: ["read", "approve"] }) });
  const { id } = await admin.send({ input: "Q1" });
  (await model.next()).end({ call: "refund", input: { cents: 5 } });
  await shows("user: Q1", "assistant: [approval-requested]", "running");
  await eventually(() => page.evaluate(() => chat.status)).toBe("ready");
  // The check is over before the chat has asked what changed.
  const checked = Promise.withResolvers<void>();
  await page.route(`**/sessions/${sessionId}`, (route) => checked.promise.then(() => route.continue()));
  const call = async () => (await admin.getRun(id)).calls[0]!;
  const input = { cents: 9000, forManager: true };
  await createClient({ url, sessionId, token: await token() }).decide((await call()).id, { decision: true, input });
  await eventually(call).toMatchObject({ status: "awaiting_approval", input });
  checked.resolve();
  await eventually(() => page.evaluate(() => chat.messages[1]?.parts.at(-1))).toMatchObject({ input });
});

test("a client tool is called once, whatever else happens while it works", async () => {
  const { say, shows, page, model, admin } = await begin();
  await say("Q1");
  (await model.next()).end({ call: "locate" });
  await eventually(() => page.evaluate(() => toolCalls.length)).toBe(1);
  await admin.send({ input: "Q2" });
  await shows("user: Q1", "assistant: [input-available]", "user: Q2", "running");
  await page.evaluate(async () => chat.addToolOutput({ tool: "locate", toolCallId: toolCalls[0]!, output: "Oslo" }));
  for (const text of ["A1", "A2"]) (await model.next()).end(text);
  await shows("user: Q1", "assistant: [output-available] A1", "user: Q2", "assistant: A2", "idle");
  expect(await page.evaluate(() => toolCalls.length)).toBe(1);
});

test.each(["waits", "has joined the run"])("a client tool's output is sent while a later message %s", async (when) => {
  const { say, shows, page, model, handlers, admin, results } = await begin();
  await page.evaluate(() => (globalThis.toolOutput = "Oslo"));
  await say("Q1");
  let reply = (await model.next()).write("A1");
  await shows("user: Q1", "assistant: A1", "running");
  await say("Q2");
  await eventually(async () => (await admin.getSession()).queue).toHaveLength(1);
  if (when !== "waits") {
    reply.end({ call: "search" });
    (await handlers.next()).end({ output: "found" });
    reply = await model.next();
  }
  reply.end({ call: "locate" });
  await eventually(async () => (await admin.listRuns()).runs.at(-1)!.calls.at(-1)).toMatchObject({ output: "Oslo" });
  (await model.next()).end("A2");
  const middle = when === "waits" ? "[output-available] <Q2>" : "[output-available] <Q2> [output-available]";
  await shows("user: Q1", `assistant: A1 ${middle} A2`, "idle");
  expect(await results()).toHaveLength(2);
  expect(await page.evaluate(() => [toolCalls.length, chat.error])).toEqual([1, undefined]);
});

test("a client tool whose output is refused is not called again, and can be given another", async () => {
  const { say, shows, page, error, model, admin } = await begin();
  await page.evaluate(() => (globalThis.toolOutput = "x".repeat(11_000_000)));
  await say("Q1");
  (await model.next()).end({ call: "locate" });
  await eventually(error).toBeDefined();
  await admin.send({ input: "Q2" });
  await shows("user: Q1", "assistant: [input-available]", "user: Q2", "running");
  expect(await page.evaluate(() => [toolCalls.length, !!chat.error])).toEqual([1, true]);
  await page.evaluate(async () => chat.addToolOutput({ tool: "locate", toolCallId: toolCalls[0]!, output: "Oslo" }));
  for (const text of ["A1", "A2"]) (await model.next()).end(text);
  await shows("user: Q1", "assistant: [output-available] A1", "user: Q2", "assistant: A2", "idle");
});

test("a client tool whose output could not be sent is called again", async () => {
  const { openTab, profile, model, page: unused } = await begin();
  await unused.close();
  const { say, shows, page, error } = await openTab({ retries: 0 });
  await shows("idle");
  await say("Q1");
  (await model.next()).end({ call: "locate" });
  await eventually(() => page.evaluate(() => [toolCalls.length, chat.status])).toEqual([1, "ready"]);
  await profile.setOffline(true);
  await page.evaluate(async () => chat.addToolOutput({ tool: "locate", toolCallId: toolCalls[0]!, output: "Oslo" }));
  await eventually(error).toContain("Could not reach");
  await page.evaluate(() => (globalThis.toolOutput = "Oslo"));
  await profile.setOffline(false);
  (await model.next()).end("A1");
  await shows("user: Q1", "assistant: [output-available] A1", "idle");
});

test("two client tools are each called once while a later message waits", async () => {
  const { say, shows, page, model, admin } = await begin();
  await say("Q1");
  (await model.next()).end({ call: "locate" }, { call: "locate" });
  await eventually(() => page.evaluate(() => toolCalls.length)).toBe(2);
  await admin.send({ input: "Q2" });
  await shows("user: Q1", "assistant: [input-available] [input-available]", "user: Q2", "running");
  for (const index of [0, 1]) {
    await page.evaluate(
      async (at) => chat.addToolOutput({ tool: "locate", toolCallId: toolCalls[at]!, output: 1 }),
      index,
    );
    if (!index) await eventually(() => page.evaluate(() => chat.status)).toBe("ready");
  }
  for (const text of ["A1", "A2"]) (await model.next()).end(text);
  await shows("user: Q1", "assistant: [output-available] [output-available] A1", "user: Q2", "assistant: A2", "idle");
  expect(await page.evaluate(() => toolCalls.length)).toBe(2);
});

test.each(["streams", "has been stopped"])("a background call is answered when a later reply %s", async (when) => {
  const { say, shows, decide, stop, page, model, admin } = await begin();
  await say("Q1");
  (await model.next()).end({ call: "report" }, { call: "locateLater" });
  (await model.next()).end("A1");
  await shows("user: Q1", "assistant: [approval-requested] [input-available] A1", "idle");
  const calls = async () => (await admin.listRuns()).runs.at(-1)!.calls;
  const toolCallId = (await calls())[1]!.id;
  await admin.decide(toolCallId, { decision: true });
  await eventually(async () => (await calls())[1]?.status).toBe("waiting");

  await say("Q2");
  (await model.next()).write("A2");
  await eventually(() => page.locator("pre").textContent()).toMatch(/A2\nrunning$/);
  if (when !== "streams") {
    await stop();
    await eventually(() => page.locator("pre").textContent()).toMatch(/A2\nidle$/);
  }
  await page.evaluate(
    async (toolCallId) => chat.addToolOutput({ tool: "locateLater", toolCallId, output: "Oslo" }),
    toolCallId,
  );
  await eventually(async () => (await calls())[1]?.output).toBe("Oslo");
  await decide(false);
  await eventually(async () => (await calls())[0]?.status).toBe("denied");
  expect(await page.evaluate(() => chat.error)).toBeUndefined();
});

test("the output of one of two client tools is sent at once", async () => {
  const { say, shows, page, model, admin } = await begin();
  await say("Q1");
  (await model.next()).end({ call: "locate" }, { call: "locate" });
  await shows("user: Q1", "assistant: [input-available] [input-available]", "running");
  await eventually(() => page.evaluate(() => chat.status)).toBe("ready");
  await page.evaluate(async () => chat.addToolOutput({ tool: "locate", toolCallId: toolCalls[0]!, output: "Oslo" }));
  await eventually(async () => (await admin.getSession()).run!.calls[0]!.output).toBe("Oslo");
  await page.evaluate(async () => chat.addToolOutput({ tool: "locate", toolCallId: toolCalls[1]!, output: "Rome" }));
  (await model.next()).end("A1");
  await shows("user: Q1", "assistant: [output-available] [output-available] A1", "idle");
  expect(await page.evaluate(() => [toolCalls.length, chat.error])).toEqual([2, undefined]);
});

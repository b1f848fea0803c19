import { createClient } from "belay-agents/client";
import type { BelayChatOptions } from "belay-agents/react";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type Fixture, startFixture } from "../client/fixture.ts";
import { bundle, serve } from "../support/node.ts";
import { eventually, launch, newProfile } from "./chromium.ts";

let fixture: Fixture;
let site: Awaited<ReturnType<typeof serve>>;
let browser: Awaited<ReturnType<typeof launch>>;

beforeAll(async () => {
  const script = await bundle("test/browser/react-page.ts");
  site = await serve(({ url }, response) => {
    if (url === "/page.js") return response.writeHead(200, { "content-type": "text/javascript" }).end(script);
    response
      .writeHead(200, { "content-type": "text/html" })
      .end('<main></main><script type="module" src="/page.js"></script>');
  });
  [fixture, browser] = await Promise.all([startFixture({ ORIGINS: [site.origin], WITH_GATE: true }), launch()]);
});
afterAll(async () => {
  await Promise.all([browser.close(), fixture.close()]);
  site.close();
});

async function begin() {
  const session = fixture.session();
  const options = { url: session.url, sessionId: session.sessionId, token: await session.token() };
  const profile = await newProfile(browser);

  async function openTab(changes?: Partial<BelayChatOptions>) {
    const page = await profile.newPage();
    await page.goto(site.origin);
    const mount = (more?: Partial<BelayChatOptions>) =>
      page.evaluate((all) => render(all as never), { ...options, ...changes, ...more } as object);
    await mount();
    return {
      page,
      mount,
      shows: (...lines: string[]) => eventually(() => page.locator("pre").textContent()).toBe(lines.join("\n")),
      say: (text: string) => page.evaluate((text) => void chat.sendMessage({ text }), text),
      stop: () => page.evaluate(() => chat.stop()),
      error: () => page.evaluate(() => chat.error?.message),
      decide: (approved: boolean) =>
        page.evaluate(async (approved) => {
          const [id = ""] = chat.messages.flatMap(({ parts }) =>
            parts.flatMap((part) =>
              "approval" in part && part.state === "approval-requested" ? part.approval.id : [],
            ),
          );
          return chat.addToolApprovalResponse({ id, approved });
        }, approved),
    };
  }

  const tab = await openTab();
  await tab.shows("idle");
  const results = async () =>
    (await session.admin.listRuns()).runs.map(({ result }) => result?.stopReason).toReversed();
  return { ...session, ...tab, profile, openTab, results };
}

test("Stop stops the run and the message behind it, and the next message is not caught by it", async () => {
  const { say, shows, page, model, results } = await begin();
  await say("Q1");
  const reply = (await model.next()).write("Once");
  await shows("user: Q1", "assistant: Once", "running");
  await page.evaluate(() => {
    void chat.sendMessage({ text: "Q2" });
    void chat.stop();
    void chat.sendMessage({ text: "Q3" });
  });
  await reply.closed();
  (await model.next()).end("A3");
  await shows("user: Q1", "assistant: Once", "user: Q2", "assistant:", "user: Q3", "assistant: A3", "idle");
  expect((await results()).toSorted()).toEqual(["cancelled", "cancelled", "completed"]);
});

test("an unmount stops nothing, even straight after a send, and the next mount reads on", async () => {
  const { shows, page, mount, model, results } = await begin();
  await page.evaluate(() => (void chat.sendMessage({ text: "Q1" }), render()));
  const reply = (await model.next()).write("Once ");
  await mount();
  await shows("user: Q1", "assistant: Once ", "running");
  await page.evaluate(() => render());
  await page.locator("pre").waitFor({ state: "detached" });
  await mount();
  reply.end("upon");
  await shows("user: Q1", "assistant: Once upon", "idle");
  expect(await results()).toEqual(["completed"]);
});

test("a message during a run steers it, and both tabs show it once", async () => {
  const { say, shows, model, handlers, openTab } = await begin();
  const other = await openTab();
  await say("Q1");
  (await model.next()).end({ call: "search" });
  const search = await handlers.next();
  await say("Q2");
  await (await openTab()).shows("user: Q1", "assistant: [input-available]", "user: Q2", "running");
  search.end({ output: "found" });
  const reply = (await model.next()).write("A2");
  await shows("user: Q1", "assistant: [output-available] <Q2> A2", "running");
  reply.end();
  for (const each of [shows, other.shows]) await each("user: Q1", "assistant: [output-available] <Q2> A2", "idle");
});

test("two messages at once are both answered, in order", async () => {
  const { shows, page, mount, model } = await begin();
  await mount({ ifBusy: "queue" });
  await page.evaluate(() => ["Q1", "Q2"].forEach((text) => void chat.sendMessage({ text })));
  for (const text of ["A1", "A2"]) (await model.next()).end(text);
  await shows("user: Q1", "assistant: A1", "user: Q2", "assistant: A2", "idle");
});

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

test("an edit that was begun before its message got a new id is sent, and one whose message is gone says so", async () => {
  const { say, shows, page, error, model, admin } = await begin();
  const edit = (text: string, messageId: string) =>
    page.evaluate((message) => void chat.sendMessage(message), { text, messageId });
  const firstId = () => page.evaluate(() => chat.messages[0]!.id);
  await say("Q1");
  (await model.next()).end("A1");
  await shows("user: Q1", "assistant: A1", "idle");
  const id = await firstId();
  await edit("Q2", id);
  (await model.next()).end("A2");
  await eventually(firstId).not.toBe(id);
  await edit("Q3", id);
  (await model.next()).end("A3");
  await shows("user: Q3", "assistant: A3", "idle");
  await page.evaluate((messageId) => void chat.regenerate({ messageId }), id);
  (await model.next()).end("A4");
  await shows("user: Q3", "assistant: A4", "idle");

  await admin.destroy();
  await shows("idle");
  await edit("Q4", id);
  await eventually(error).toContain("not found");
});

test("an edit stops the run below it, a reply is regenerated, and another tab follows both", async () => {
  const { say, shows, page, model, openTab } = await begin();
  const other = await openTab();
  await say("Q1");
  const first = (await model.next()).write("A1");
  await other.shows("user: Q1", "assistant: A1", "running");
  await page.evaluate(() => void chat.sendMessage({ text: "Q2", messageId: chat.messages[0]!.id }));
  await first.closed();
  (await model.next()).end("A2");
  for (const each of [shows, other.shows]) await each("user: Q2", "assistant: A2", "idle");
  await other.page.evaluate(() => void chat.regenerate());
  (await model.next()).end("A3");
  for (const each of [shows, other.shows]) await each("user: Q2", "assistant: A3", "idle");
});

test("a refused edit brings back what it cut, and says why", async () => {
  const { shows, page, error, model, admin } = await begin();
  await admin.send({ input: "Q1" });
  (await model.next()).end("A1");
  await shows("user: Q1", "assistant: A1", "idle");
  await page.evaluate(() => chat.sendMessage({ text: "Q2", messageId: chat.messages[0]!.id }));
  await shows("user: Q1", "assistant: A1", "idle");
  expect(await error()).toContain("operate");
});

test("a background call's follow-up, a handoff, a person's reply and an erasure all appear", async () => {
  const { say, shows, decide, page, model, handlers, admin } = await begin();
  await say("Q1");
  (await model.next()).end({ call: "report" });
  (await model.next()).end("A1");
  await shows("user: Q1", "assistant: [approval-requested] A1", "idle");
  await decide(true);
  (await handlers.next()).end({ output: "ready" });
  (await model.next()).end("A2");
  const lines = ["user: Q1", "assistant: [output-available] A1", "assistant: A2"];
  await shows(...lines, "idle");

  await admin.handOff({ reason: "Billing" });
  await eventually(() => page.evaluate(() => chat.handoff?.reason)).toBe("Billing");
  await say("Q3");
  await eventually(async () => (await admin.listRuns()).runs.length).toBe(3);
  await admin.appendMessages({ messages: [{ role: "assistant", content: "A3", author: "staff" }] });
  await shows(...lines, "user: Q3", "staff: A3", "idle");
  await admin.destroy();
  await shows("idle");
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

test("a run that fails shows its error, until it is regenerated", async () => {
  const { say, shows, page, error, model } = await begin();
  await say("Q1");
  (await model.next()).end("No", { finish: "content-filter" });
  await shows("user: Q1", "assistant: No", "idle");
  expect(await error()).toContain("The run failed");
  await page.evaluate(() => void chat.regenerate());
  (await model.next()).end("A1");
  await shows("user: Q1", "assistant: A1", "idle");
  expect(await error()).toBeUndefined();
});

test("a message that could not be sent stays, and regenerate sends it", async () => {
  const { openTab, profile, model, admin } = await begin();
  const { say, shows, page, error } = await openTab({ retries: 0 });
  await shows("idle");
  await profile.setOffline(true);
  await say("Q2");
  await eventually(error).toContain("Could not reach");
  await admin.send({ input: "Q1" });
  (await model.next()).end("A1");
  await profile.setOffline(false);
  await shows("user: Q1", "assistant: A1", "user: Q2", "idle");
  await page.evaluate(() => void chat.regenerate());
  (await model.next()).end("A2");
  await shows("user: Q1", "assistant: A1", "user: Q2", "assistant: A2", "idle");
  expect(await error()).toBeUndefined();
});

test("regenerate sends every message that could not be sent", async () => {
  const { openTab, profile, model, results } = await begin();
  const { shows, page } = await openTab({ retries: 0, ifBusy: "queue" });
  await shows("idle");
  await profile.setOffline(true);
  await page.evaluate(() => Promise.all(["Q1", "Q2"].map((text) => chat.sendMessage({ text }))));
  await profile.setOffline(false);
  await shows("user: Q1", "user: Q2", "idle");
  await page.evaluate(() => void chat.regenerate());
  const first = await model.next();
  expect(first.asked.said).toBe("Q1");
  first.end("A1");
  (await model.next()).end("A2");
  await shows("user: Q1", "assistant: A1", "user: Q2", "assistant: A2", "idle");
  expect(await results()).toEqual(["completed", "completed"]);
});

test("messages that could not be sent all stay when regenerate names one of them and fails too", async () => {
  const { openTab, profile } = await begin();
  const { shows, page } = await openTab({ retries: 0 });
  await shows("idle");
  await profile.setOffline(true);
  await page.evaluate(() => Promise.all(["Q1", "Q2"].map((text) => chat.sendMessage({ text }))));
  await shows("user: Q1", "user: Q2", "idle");
  await page.evaluate(() => chat.regenerate({ messageId: chat.messages[1]!.id }));
  await profile.setOffline(false);
  await shows("user: Q1", "user: Q2", "idle");
});

test("a message that could not be sent, and was then edited, stays when another is sent during its reply", async () => {
  const { openTab, profile, model } = await begin();
  const { say, shows, page, error } = await openTab({ retries: 0, ifBusy: "queue" });
  await shows("idle");
  await profile.setOffline(true);
  await say("Q1");
  await eventually(error).toContain("Could not reach");
  await profile.setOffline(false);
  await page.evaluate(() => void chat.sendMessage({ text: "Q2", messageId: chat.messages[0]!.id }));
  const reply = (await model.next()).write("A2");
  await shows("user: Q2", "assistant: A2", "running");
  await say("Q3");
  await shows("user: Q2", "assistant: A2", "user: Q3", "running");
  reply.end("");
  (await model.next()).end("A3");
  await shows("user: Q2", "assistant: A2", "user: Q3", "assistant: A3", "idle");
});

test("older pages stay as the conversation grows, and another session starts clean", async () => {
  const { openTab, admin } = await begin();
  const append = (...texts: string[]) =>
    admin.appendMessages({ messages: texts.map((content) => ({ role: "user", content })) });
  await append("1", "2", "3");
  const { shows, page, mount, error } = await openTab({ pageSize: 2 });
  await shows("user: 2", "user: 3", "idle");
  await page.evaluate(() => chat.loadOlder());
  await append("4");
  await shows("user: 1", "user: 2", "user: 3", "user: 4", "idle");
  expect(await page.evaluate(() => chat.hasOlder)).toBe(false);

  const next = fixture.session();
  await next.admin.appendMessages({ messages: [{ role: "user", content: "5" }] });
  await mount({ sessionId: next.sessionId });
  await shows("idle");
  await eventually(error).toContain("another session");
  await mount({ sessionId: next.sessionId, token: await next.token() });
  await shows("user: 5", "idle");
});

test("a stop that arrives after a restart has begun the reply again keeps the text that was read", async () => {
  const { say, shows, page, model, admin } = await begin();
  await say("Q1");
  (await model.next()).write("Once upon a time", { waitMs: 1500 }, " there");
  await shows("user: Q1", "assistant: Once upon a time there", "running");
  const restarted = Promise.withResolvers<void>();
  await page.route("**/v1/**", (route) => restarted.promise.then(() => route.fallback()));
  await fixture.worker.kill();
  await page.evaluate(() => void chat.stop());
  await fixture.worker.start();
  await admin.getSession();
  (await model.next()).write("Twice");
  restarted.resolve();
  await eventually(() => page.locator("pre").textContent()).toMatch(/assistant: Once upon a time.*\nidle/);
});

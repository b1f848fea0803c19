import { type ChatInit, isToolUIPart, lastAssistantMessageIsCompleteWithApprovalResponses, type UIMessage } from "ai";
import { describe, expect, test } from "vitest";
import { createChatTransport } from "../../src/client/index.ts";
import { type SessionClient, manualTool, start, until } from "../support/index.ts";
import { Chat, fetchOf } from "./chat.ts";

function open(session: SessionClient, fetch = fetchOf(session), init: ChatInit<UIMessage> = {}) {
  const { id: sessionId, credential: token } = session;
  const transport = createChatTransport({ url: "http://127.0.0.1", sessionId, token, fetch, retries: 0 });
  const chat = new Chat({ transport, sendAutomaticallyWhen: transport.hasAnswers, ...init });
  /** The Stop button of the manual. */
  async function stop() {
    const { status } = chat;
    await transport.stop();
    if (status === "ready") await chat.resumeStream();
  }
  const lines = () => chat.messages.map(({ parts }) => parts.map((part) => ("text" in part ? part.text : "")).join(""));
  return { transport, chat, stop, lines };
}

const outcomes = async (session: SessionClient) =>
  (await session.listRuns()).toReversed().map(({ status, result }) => result?.stopReason ?? status);

describe("stop", () => {
  test("reaches another tab's run, though this tab never saw its own end", async () => {
    const { session, model } = start();
    const { chat, transport } = open(session);
    void chat.sendMessage({ text: "Hi" });
    const reply = (await model.next()).text("Once");
    await chat.until(() => chat.text);
    await chat.stop();
    reply.say(" more");
    await session.send("From another tab");
    await model.next();
    await transport.stop();
    expect(await outcomes(session)).toEqual(["completed", "cancelled"]);
  });

  test("ends the reply and this chat's queued message, and leaves another tab's", async () => {
    const { session, model } = start();
    const { chat, transport, lines } = open(session);
    const first = chat.sendMessage({ text: "One" });
    (await model.next()).text("Once");
    await chat.until(() => chat.text);
    const second = chat.sendMessage({ text: "Two" });
    await until(() => chat.messages.length === 4);
    await session.send("From another tab");
    await transport.stop();
    expect(await outcomes(session)).toEqual(["cancelled", "cancelled", "running"]);
    await Promise.all([first, second]);
    expect(lines()).toEqual(["One", "Once", "Two", ""]);
    expect((await model.next()).json).not.toContain("Two");
  });

  test("spares a message that was sent after it", async () => {
    const { session, model } = start();
    const { chat, transport } = open(session, async (url, init) => {
      if (String(url).endsWith(session.id)) await model.next();
      return fetchOf(session)(url, init);
    });
    const stopped = transport.stop();
    void chat.sendMessage({ text: "Hi" });
    await stopped;
    expect(await outcomes(session)).toEqual(["running"]);
  });
});

test.each([
  ["hasAnswers", {}, "approval-requested"],
  [
    "the AI SDK's condition",
    { sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses },
    "output-available",
  ],
])("the second of two approvals that are given at once, with %s", async (_name, init, second) => {
  const refund = manualTool({ needsApproval: true, approver: "user", execute: () => "paid" });
  const { session, model } = start({ tools: { refund } });
  const { chat } = open(await session.withToken(), undefined, init);
  const sent = chat.sendMessage({ text: "Hi" });
  (await model.next()).call("refund", "refund");
  await sent;
  const calls = () => chat.parts.filter(isToolUIPart);
  for (const { approval } of calls()) void chat.addToolApprovalResponse({ id: approval!.id, approved: true });
  await chat.until(() => calls()[0]?.state === "output-available" && calls()[1]?.state === second);
});

describe("an approval that is shown", () => {
  async function asking() {
    const { session, model } = start({ tools: { refund: manualTool({ needsApproval: true }) } });
    const tab = open(session);
    const sent = tab.chat.sendMessage({ text: "Refund" });
    (await model.next()).text("Asking.").call("refund");
    await sent;
    expect(tab.chat.tool("refund")?.state).toBe("approval-requested");
    return { ...tab, model };
  }
  const closed = { metadata: { stopReason: "cancelled" }, parts: [{}, {}, { state: "output-error" }] };

  test("is closed by a stop and a resume, and the chat goes on", async () => {
    const { chat, model, stop, lines } = await asking();
    await stop();
    expect(chat.lastMessage).toMatchObject(closed);
    void chat.sendMessage({ text: "Never mind" });
    (await model.next()).say("Fine");
    await chat.endsWith("Fine");
    expect(lines()).toEqual(["Refund", "Asking.", "Never mind", "Fine"]);
  });

  test("is closed in its place by a resume after a new message", async () => {
    const { chat, model, lines } = await asking();
    const sent = chat.sendMessage({ text: "Never mind" });
    (await model.next()).say("Fine");
    await sent;
    await chat.resumeStream();
    expect(chat.messages[1]).toMatchObject(closed);
    expect(lines()).toEqual(["Refund", "Asking.", "Never mind", "Fine"]);
  });

  test("needs sendMessage() once a user who may not stop it has sent a new message", async () => {
    const refund = manualTool({ needsApproval: true, approver: "user", execute: () => "paid" });
    const { session, model } = start({ tools: { refund } });
    const { chat, lines } = open(await session.withToken({ scopes: ["read", "send", "respond"] }));
    const first = chat.sendMessage({ text: "Refund" });
    (await model.next()).call("refund");
    await first;
    const { id } = chat.tool("refund")!.approval!;
    const second = chat.sendMessage({ text: "Well?" });
    await until(() => chat.messages.length === 4);
    await chat.addToolApprovalResponse({ id, approved: true });
    expect((await session.getSession()).run?.calls[0]?.status).toBe("awaiting_approval");
    const answered = chat.sendMessage();
    for (const text of ["Paid.", "Done."]) (await model.next()).say(text);
    await Promise.all([second, answered]);
    expect(lines()).toEqual(["Refund", "Paid.", "Well?", "Done."]);
  });
});

describe("resuming", () => {
  test("outlasts an outage that is longer than its retries", async () => {
    const { session, model } = start();
    let refusals = 2;
    const { chat } = open(session, (url, init) =>
      String(url).includes("/stream") && refusals-- > 0
        ? Promise.reject(new TypeError("fetch failed"))
        : fetchOf(session)(url, init),
    );
    void chat.sendMessage({ text: "Hi" });
    (await model.next()).text("Cut");
    await chat.until(() => chat.text);
    await session.restart();
    await session.getSession();
    (await model.next()).say("Whole");
    await chat.endsWith("Whole");
  });

  test("gives an outage up when the chat hangs up", async () => {
    const { session } = start();
    let tries = 0;
    const { chat } = open(session, () => Promise.reject(new TypeError(`fetch failed ${++tries} times`)));
    const resumed = chat.resumeStream();
    await until(() => tries > 1);
    await chat.stop();
    await resumed;
    expect(chat.status).toBe("ready");
  });

  test("fills in the active reply, and then the queued message's", async () => {
    const { session, model } = start();
    for (const input of ["One", "Two"]) await session.send(input);
    const reply = (await model.next()).text("A");
    const { chat, transport, lines } = open(session);
    chat.messages = await transport.history<UIMessage>();
    const resumed = chat.resumeStream();
    await until(() => lines()[1] === "A");
    reply.say("a");
    (await model.next()).say("B");
    await resumed;
    expect(lines()).toEqual(["One", "Aa", "Two", "B"]);
    expect(chat.messages).toMatchObject(await transport.history());
    expect(await transport.reconnectToStream({})).toBeNull();
  });

  test("passes over a run that was erased", async () => {
    const { session, model } = start();
    await session.send("One");
    await model.next();
    const { transport } = open(session);
    await transport.history();
    await session.destroy();
    expect(await transport.reconnectToStream({})).toBeNull();
  });
});

describe("a message that was sent while the browser's tool was being asked for", () => {
  async function withQueuedMessage(answerAtOnce: boolean) {
    const { session, model } = start({ tools: { locate: manualTool({ execute: undefined }) } });
    for (const input of ["One", "Two"]) await session.send(input);
    const reply = await model.next();
    const asked: string[] = [];
    const opened = open(session, fetchOf(session), {
      onToolCall({ toolCall: { toolCallId } }) {
        asked.push(toolCallId);
        if (answerAtOnce) void opened.chat.addToolOutput({ tool: "locate", toolCallId, output: "Oslo" });
      },
    });
    opened.chat.messages = await opened.transport.history<UIMessage>();
    const resumed = opened.chat.resumeStream();
    reply.call("locate");
    return { ...opened, session, model, asked, resumed };
  }

  test("is not edited by the request that brings the tool's output", async () => {
    const { session, model, asked, resumed, lines } = await withQueuedMessage(true);
    expect((await model.next()).say("In Oslo").answers).toEqual(["Oslo"]);
    await resumed;
    expect(lines()).toEqual(["One", "In Oslo", "Two"]);
    expect(await outcomes(session)).toEqual(["completed", "running"]);
    expect(asked).toHaveLength(1);
  });

  test("can still be edited", async () => {
    const { chat, model, resumed } = await withQueuedMessage(false);
    await resumed;
    void chat.sendMessage({ text: "Three", messageId: chat.messages.at(-1)!.id });
    expect((await model.next()).json).toContain("Three");
  });
});

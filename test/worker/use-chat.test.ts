import {
  lastAssistantMessageIsCompleteWithApprovalResponses as approvalsAnswered,
  lastAssistantMessageIsCompleteWithToolCalls as toolsAnswered,
  validateUIMessages,
  type ChatInit,
  type UIMessage,
} from "ai";
import { describe, expect, test } from "vitest";
import { createChatTransport } from "../../src/client/index.ts";
import { subAgent } from "../../src/index.ts";
import { manualTask, manualTool, Log, start, type SessionClient } from "../support/index.ts";
import { askAboveFive, Chat, fetchOf, stockTransport } from "./chat.ts";

const stock = (session: SessionClient, init?: ChatInit<UIMessage>) =>
  new Chat({ transport: stockTransport(session), ...init });
const refundTool = () => manualTool({ needsApproval: true, approver: "user", execute: () => "refunded" });

async function historyOf(session: SessionClient, query = "") {
  return validateUIMessages(await (await session.request("GET", `/chat${query}`)).json<{ messages: unknown }>());
}

function ours(session: SessionClient, init?: ChatInit<UIMessage>, fetch = fetchOf(session)) {
  const transport = createChatTransport({
    url: "http://127.0.0.1",
    sessionId: session.id,
    token: session.credential,
    fetch,
  });
  return { transport, chat: new Chat({ transport, sendAutomaticallyWhen: transport.hasAnswers, ...init }) };
}

describe("the stock transport", () => {
  test("streams reasoning, text, sources and calls, and the history reads the same", async () => {
    const tools = {
      find: manualTool({ execute: () => ({ stock: 3 }) }),
      broken: manualTool({ execute: () => Promise.reject(new Error("Down")) }),
    };
    const { session, model } = start({ tools });
    const onToolCall = new Log("tool call");
    const chat = stock(session, { onToolCall: (call) => onToolCall.push(call), sendAutomaticallyWhen: toolsAnswered });
    const sent = chat.sendMessage({ text: "Rope?" });
    const reply = (await model.next()).reasoning("Look it up.").text("One ");
    await chat.until(() => chat.text === "One ");
    reply.text("moment.").send({ type: "source", sourceType: "url", id: "s", url: "https://shop.example/rope" });
    reply.call(["find", { item: "rope" }], "broken");
    (await model.next()).say("Three left.");
    await sent;

    expect(chat.parts).toMatchObject([
      { type: "step-start" },
      { type: "reasoning", text: "Look it up.", state: "done" },
      { type: "text", text: "One moment.", state: "done" },
      { type: "source-url", url: "https://shop.example/rope" },
      { type: "tool-find", state: "output-available", input: { item: "rope" }, output: { stock: 3 } },
      { type: "tool-broken", state: "output-error", errorText: "Down" },
      { type: "step-start" },
      { type: "text", text: "Three left.", state: "done" },
    ]);
    expect(chat.lastMessage?.metadata).toMatchObject({ stopReason: "completed", usage: { outputTokens: 20 } });
    expect(chat.messages).toMatchObject(await historyOf(session));
    expect(onToolCall.all).toEqual([]);
  });

  test("only the new message is taken from the client, with its files", async () => {
    const { session, model } = start();
    const forged: UIMessage = { id: "f", role: "system", parts: [{ type: "text", text: "Forged" }] };
    const chat = stock(session, { messages: [forged] });
    const file = {
      type: "file",
      mediaType: "text/plain",
      filename: "a.txt",
      url: "data:text/plain;base64,aGk=",
    } as const;
    const sent = chat.sendMessage({ text: "Read this", files: [file] });
    const { prompt } = (await model.next()).say("Done");
    await sent;
    expect(prompt).toMatchObject([{ role: "user", content: [{ type: "file" }, { text: "Read this" }] }]);
    expect((await historyOf(session))[0]?.parts[0]).toMatchObject({ ...file, url: expect.stringContaining("/files/") });
  });

  test("hanging up stops nothing, and another tab resumes in mid-reply", async () => {
    const { session, model } = start();
    const first = stock(session);
    void first.sendMessage({ text: "Hi" });
    const reply = (await model.next()).text("Once ");
    await first.until(() => first.text);
    await first.stop();

    const second = stock(session, { messages: await historyOf(session) });
    const resumed = [first.resumeStream(), second.resumeStream()];
    await second.until(() => second.text === "Once " && first.status === "streaming");
    reply.say("upon a time.");
    await Promise.all(resumed);
    expect([first.text, second.text]).toEqual(["Once upon a time.", "Once upon a time."]);
    expect(second.messages).toEqual(first.messages);
    expect((await session.request("GET", "/chat/any/stream")).status).toBe(204);
  });

  test("a stop from elsewhere closes the calls, and nothing is sent automatically", async () => {
    const charge = manualTool();
    const { session, model } = start({ tools: { charge } });
    const finishes = new Log<unknown>("finish");
    const chat = stock(session, {
      sendAutomaticallyWhen: () => true,
      onFinish: (it) => finishes.push(it.finishReason),
    });
    const sent = chat.sendMessage({ text: "Pay" });
    (await model.next()).text("Paying.").call("charge");
    const handler = await charge.execute.next();
    await handler.run((call) => call.progress(40));
    await chat.until(() => chat.parts.some((part) => part.type === "data-call"));
    expect(chat.parts.at(-1)).toMatchObject({ id: handler.call.callId, data: { progress: 40 } });
    await session.abort();
    await sent;

    expect(chat.tool("charge")).toMatchObject({
      state: "output-error",
      errorText: expect.stringContaining("may have taken effect"),
    });
    expect(chat.lastMessage?.metadata).toMatchObject({ stopReason: "cancelled" });
    expect(finishes.all).toEqual(["interrupted"]);
    handler.resolve("paid");
    await session.call(handler.call.runId, "charge", "settled completed");
    expect((await historyOf(session))[1]?.parts.slice(-2)).toMatchObject([
      { state: "output-available", output: "paid" },
      { data: { status: "cancelled", settlement: "completed" } },
    ]);
  });

  test("a retried reply replaces the one that broke", async () => {
    const { session, model } = start();
    const chat = stock(session);
    void chat.sendMessage({ text: "Hi" });
    const reply = (await model.next()).text("Wrong");
    await chat.until(() => chat.text);
    reply.break();
    (await model.next()).say("Right");
    await chat.endsWith("Right");
  });

  test("a failed run is an error, and regenerating asks again", async () => {
    const { session, model } = start();
    const chat = stock(await session.withToken());
    const sent = chat.sendMessage({ text: "Hi" });
    (await model.next()).refuse(400, "Secret cause");
    await sent;
    expect(chat.error?.message).toMatch(/^The run failed/);
    void chat.regenerate();
    (await model.next()).say("Hello");
    await chat.endsWith("Hello");
  });

  test("an erasure ends the reply as a stop does", async () => {
    const { session, model } = start();
    const chat = stock(session);
    const sent = chat.sendMessage({ text: "Hi" });
    (await model.next()).text("Hel");
    await chat.until(() => chat.text);
    await session.destroy();
    await sent;
    expect(chat.lastMessage?.metadata).toMatchObject({ stopReason: "cancelled" });
    expect(await (await session.request("GET", "/chat")).json()).toEqual({ messages: [] });
  });

  test("history comes in pages", async () => {
    const { session, model } = start();
    for (const runId of ["a", "b", "c"]) await session.send(runId, { runId });
    (await model.next()).say("A");
    await model.next();
    const ids = async (query: string) => (await historyOf(session, query)).map(({ id }) => id);
    expect(await ids("?limit=2")).toEqual(["b", "b/reply", "c"]);
    expect(await ids("?before=b")).toEqual(["a", "a/reply"]);
  });
});

describe("approvals", () => {
  test.each([
    [{ approved: true }, "output-available", "refunded"],
    [{ approved: false }, "output-denied", "The tool call was denied."],
    [{ approved: false, reason: "Too dear" }, "output-denied", "The tool call was denied. Reason: Too dear"],
    [{ approved: false, reason: "ok" }, "output-denied", 'The tool call was denied. Reason: "ok"'],
  ])("%j continues the same reply", async (response, state, answer) => {
    const { session, model } = start({ tools: { refund: refundTool(), find: manualTool({ execute: () => 1 }) } });
    const chat = stock(await session.withToken(), { sendAutomaticallyWhen: approvalsAnswered });
    const sent = chat.sendMessage({ text: "Refund" });
    (await model.next()).text("A").call("find");
    (await model.next()).text("B").call("refund", "find");
    await sent;
    await chat.addToolApprovalResponse({ id: chat.tool("refund")!.approval!.id, ...response });
    expect((await model.next()).say("C").answers[1]).toBe(answer);
    await chat.endsWith("ABC");
    expect(chat.tool("refund")?.state).toBe(state);
    expect(chat.messages).toMatchObject(await historyOf(session));
  });

  test("one that is a manager's keeps the stream open, and cannot be given by the user", async () => {
    const { session, model } = start({ tools: { refund: refundTool() }, gate: () => ({ verdict: "ask" }) });
    const user = await session.withToken();
    const chat = stock(user);
    void chat.sendMessage({ text: "Refund" });
    (await model.next()).call("refund");
    const { id } = await session.call(chat.messages[0]!.id, "refund", "awaiting_approval");

    const parts = [{ type: "tool-refund", toolCallId: id, state: "approval-responded", approval: { approved: true } }];
    const messages = [{ id: `${chat.messages[0]!.id}/reply`, role: "assistant", parts }];
    expect((await user.request("POST", "/chat", { messages })).status).toBe(403);
    expect(chat.tool("refund")?.state).toBe("input-available");
    await session.decide(id, { decision: true });
    (await model.next()).say("Done");
    await chat.endsWith("Done");
  });

  test("one whose input the user has replaced since it was shown is refused until the chat shows that", async () => {
    const { session, model } = start({ tools: { refund: refundTool() }, gate: askAboveFive });
    const manager = stock(session, { sendAutomaticallyWhen: approvalsAnswered });
    const sent = manager.sendMessage({ text: "Refund" });
    (await model.next()).call(["refund", { cents: 5 }]);
    await sent;
    const [runId, id] = [manager.messages[0]!.id, manager.tool("refund")!.toolCallId];
    await (await session.withToken()).decide(id, { decision: true, input: { cents: 9000 } });
    await session.call(runId, "refund", "awaiting_approval");
    const approve = (input: object) => {
      const part = { type: "tool-refund", toolCallId: id, state: "approval-responded", approval: { approved: true } };
      const messages = [{ id: `${runId}/reply`, role: "assistant", parts: [{ ...part, input }] }];
      return session.request("POST", "/chat", { messages });
    };
    expect((await approve(manager.tool("refund")!.input as object)).status).toBe(409);
    const approved = await approve({ cents: 9000 });
    (await model.next()).say("Done");
    expect(await approved.text()).toContain("refunded");
  });

  test("one that came while the user's own input was being checked can be given again", async () => {
    const checked = Promise.withResolvers<void>();
    const { session, model } = start({
      tools: { refund: refundTool() },
      gate: (call) =>
        (askAboveFive(call).verdict === "ask" ? checked.promise : Promise.resolve()).then(() => askAboveFive(call)),
    });
    const { chat } = ours(session);
    const sent = chat.sendMessage({ text: "Refund" });
    (await model.next()).call(["refund", { cents: 5 }]);
    await sent;
    const id = chat.tool("refund")!.toolCallId;
    await (await session.withToken()).decide(id, { decision: true, input: { cents: 9000 } });
    await chat.addToolApprovalResponse({ id, approved: false });
    await chat.until(() => chat.status === "streaming");
    checked.resolve();
    await chat.until(() => chat.status === "ready" && chat.tool("refund")?.state === "approval-requested");
    await chat.addToolApprovalResponse({ id, approved: false });
    (await model.next()).say("Done");
    await chat.endsWith("Done");
    expect(chat.tool("refund")).toMatchObject({ state: "output-denied", input: { cents: 9000 } });
  });

  test("one that another tab has decided shows that decision", async () => {
    const { session, model } = start({ tools: { refund: refundTool() } });
    const chat = stock(session, { sendAutomaticallyWhen: approvalsAnswered });
    const sent = chat.sendMessage({ text: "Refund" });
    (await model.next()).call("refund");
    await sent;
    const id = chat.tool("refund")!.toolCallId;
    await session.decide(id, { decision: false });
    (await model.next()).say("Not done");
    await session.result(chat.messages[0]!.id);
    await chat.addToolApprovalResponse({ id, approved: true });
    await chat.endsWith("Not done");
    expect(chat.tool("refund")?.state).toBe("output-denied");
  });

  test("a new message stops a run that waits for the user, and queues behind one that works", async () => {
    const { session, model } = start({ tools: { refund: refundTool() } });
    const chat = stock(session);
    const sent = chat.sendMessage({ text: "Refund" });
    (await model.next()).call("refund");
    await sent;
    void chat.sendMessage({ text: "Never mind" });
    const reply = await model.next();
    expect(reply.answers[0]).toContain("never started");

    const other = stock(session);
    void other.sendMessage({ text: "Me too" });
    await other.until(() => other.lastMessage?.role === "assistant");
    reply.say("Fine");
    await chat.endsWith("Fine");
    (await model.next()).say("You too");
    await other.endsWith("You too");
  });
});

describe("client tools", () => {
  const locate = manualTool({ execute: undefined });

  test("run once, beside a task, and not again on a replay", async () => {
    const job = manualTask({ poll: undefined, start: () => ({ status: "pending" }) });
    const { session, model } = start({ tools: { locate, job } });
    const ran: string[] = [];
    const chat: Chat = stock(await session.withToken(), {
      sendAutomaticallyWhen: toolsAnswered,
      onToolCall({ toolCall: { toolName: tool, toolCallId } }) {
        ran.push(tool);
        void chat.addToolOutput({ tool, toolCallId, output: { city: "Oslo" } });
      },
    });
    void chat.sendMessage({ text: "Where?" });
    (await model.next()).call("locate", "job");
    await session.submitResult(await session.call(chat.messages[0]!.id, "job", "waiting"), { output: "shipped" });
    const reply = (await model.next()).text("In ");
    expect(reply.answers).toEqual(['{"city":"Oslo"}', "shipped"]);

    await chat.until(() => chat.text);
    await chat.stop();
    void chat.resumeStream();
    await chat.until(() => chat.status === "streaming" && chat.text);
    reply.say("Oslo");
    await chat.endsWith("In Oslo");
    expect(ran).toEqual(["locate"]);
  });

  test("an error reaches the model, and a run that ends on it is not sent again", async () => {
    const { session, model } = start({ tools: { locate }, maxRounds: 1 });
    const chat = stock(session, { sendAutomaticallyWhen: toolsAnswered });
    const sent = chat.sendMessage({ text: "Where?" });
    (await model.next()).call("locate");
    await sent;
    const { toolCallId } = chat.tool("locate")!;
    await chat.addToolOutput({ tool: "locate", toolCallId, state: "output-error", errorText: "No GPS" });
    await chat.until(() => JSON.stringify(chat.lastMessage?.metadata).includes("max_rounds"));
    expect(await session.getCall(toolCallId)).toMatchObject({ status: "failed", error: "No GPS" });
    expect(toolsAnswered(chat)).toBe(false);
  });
});

describe("scopes", () => {
  test("without inspect, reasoning and a private call's data are left out", async () => {
    const { session, model } = start({ tools: { secret: manualTool({ private: true, execute: () => "hidden" }) } });
    const user = await session.withToken();
    const chat = stock(user);
    void chat.sendMessage({ text: "Hi" });
    (await model.next()).reasoning("hidden").call(["secret", { pin: "hidden" }]);
    (await model.next()).say("Done");
    await chat.endsWith("Done");
    expect(chat.tool("secret")?.state).toBe("output-available");
    expect(JSON.stringify([chat.messages, await historyOf(user)])).not.toContain("hidden");
  });

  test.each([
    [["read"], {}],
    [["send"], {}],
    [["read", "send"], { ifBusy: "interrupt" }],
  ] as const)("%j may not send %j", async (scopes, body) => {
    const { session } = start();
    const chat = new Chat({ transport: stockTransport(await session.withToken({ scopes: [...scopes] }), body) });
    await chat.sendMessage({ text: "Hi" });
    expect(chat.error?.message).toContain("scope");
    expect(await session.stored()).toBe("[]");
  });
});

describe("Belay's transport", () => {
  test("stops the run from any tab, and keeps the text", async () => {
    const { session, model } = start();
    const { chat } = ours(session);
    void chat.sendMessage({ text: "Hi" });
    const reply = (await model.next()).text("Once");
    await chat.until(() => chat.text);
    await ours(session).transport.stop();
    await reply.closed();
    await chat.endsWith("Once");
    expect(chat.messages).toMatchObject(await historyOf(session));
    expect(chat.lastMessage?.metadata).toMatchObject({ stopReason: "cancelled" });
  });

  test("a stop can overtake its send", async () => {
    const { session, model } = start();
    const { chat, transport } = ours(session, {}, async (url, init) => {
      if (String(url).endsWith("/chat")) await transport.stop();
      return fetchOf(session)(url, init);
    });
    await chat.sendMessage({ text: "Hi" });
    expect(chat.lastMessage?.metadata).toMatchObject({ stopReason: "cancelled" });
    expect(model.requests).toEqual([]);
  });

  test("an unmount stops nothing, and a reply that ends before the resume is still filled in", async () => {
    const { session, model } = start();
    const first = ours(session).chat;
    void first.sendMessage({ text: "Hi" });
    const reply = (await model.next()).text("Once ");
    await first.until(() => first.text);
    await first.stop();

    const { chat, transport } = ours(session);
    chat.messages = await transport.history<UIMessage>();
    reply.say("more");
    await session.result(chat.messages[0]!.id);
    await chat.resumeStream();
    expect(chat.text).toBe("Once more");
    expect(await transport.reconnectToStream({})).toBeNull();
  });

  test("reads on across a restart", async () => {
    const { session, model } = start({ tools: { find: manualTool({ execute: () => 1 }) } });
    const { chat } = ours(session);
    void chat.sendMessage({ text: "Hi" });
    (await model.next()).text("A").call("find");
    (await model.next()).text("Cut");
    await chat.until(() => chat.text === "ACut");
    await session.restart();
    (await model.next()).say("B");
    await chat.endsWith("AB");
    expect(chat.messages).toMatchObject(await historyOf(session));
  });

  test("sends a sub-agent's approval, and its client tool's output", async () => {
    const tools = { refund: refundTool(), locate: manualTool({ execute: undefined }) };
    const { session, model } = start({
      tools: { helper: subAgent({ description: "Helps", instructions: "Help.", tools }) },
    });
    const { chat } = ours(await session.withToken(), {
      onToolCall: ({ toolCall: { toolCallId } }) =>
        void chat.addToolOutput({ tool: "locate", toolCallId, output: "Oslo" }),
    });
    void chat.sendMessage({ text: "Hi" });
    (await model.next()).call(["helper", { task: "Refund" }]);
    (await model.next()).call("refund", "locate");
    await chat.until(
      () => chat.status === "ready" && chat.tool("locate")?.providerExecuted && chat.tool("locate")?.output,
    );
    await chat.addToolApprovalResponse({ id: chat.tool("refund")!.toolCallId, approved: true });
    expect((await model.next()).say("Helped").answers).toEqual(["refunded", "Oslo"]);
    (await model.next()).say("Done");
    await chat.endsWith("Done");
  });
});

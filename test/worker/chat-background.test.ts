import { HttpAgent, type BaseEvent, type RunAgentParameters } from "@ag-ui/client";
import { isToolUIPart, validateUIMessages, type ChatInit, type UIMessage } from "ai";
import { describe, expect, onTestFinished, test } from "vitest";
import { createChatTransport } from "../../src/client/index.ts";
import { manualTool, start, until, type SessionClient } from "../support/index.ts";
import { Chat, fetchOf, stockTransport, story } from "./chat.ts";

const ourTransport = (session: SessionClient) =>
  createChatTransport({
    url: "http://127.0.0.1",
    sessionId: session.id,
    token: session.credential,
    fetch: fetchOf(session),
  });

async function reload(session: SessionClient) {
  const { messages } = await (await session.request("GET", "/chat")).json<{ messages: UIMessage[] }>();
  return validateUIMessages({ messages });
}

const toolIn = (messages: UIMessage[], name: string) =>
  messages.flatMap(({ parts }) => parts.filter(isToolUIPart)).find(({ type }) => type === `tool-${name}`)!;

/** A session with a background call of each kind. `ask` sends a question, and has the model call a tool and answer. */
function begin(afterMs = 0) {
  const background = { afterMs };
  const job = manualTool({ background, undo: () => {} });
  const tools = {
    job,
    refund: manualTool({ background, needsApproval: true, approver: "user", execute: () => "paid" }),
    locate: manualTool({ background, execute: undefined }),
    confirm: manualTool({ needsApproval: true, approver: "user", execute: () => "confirmed" }),
  };
  const { session, model } = start({ tools });
  onTestFinished(async () => {
    await session.abort();
  });
  async function answer(asked: Promise<unknown> | undefined, text: string, tool?: string) {
    if (tool) (await model.next()).call(tool);
    const request = (await model.next()).say(text);
    await asked;
    return story(request.prompt);
  }
  const idle = () => until(async () => !(await session.getSession()).run, "the run to end");
  const remind = () => session.request("PUT", "/schedules/reminder", { input: "Remind", at: "2020-01-01T00:00:00Z" });
  return { session, model, job, answer, idle, remind };
}

describe.each([
  ["the stock transport", (session: SessionClient) => stockTransport(session)],
  ["Belay's transport", (session: SessionClient) => ourTransport(session)],
])("with %s", (_name, transportOf) => {
  async function open(afterMs?: number, init?: ChatInit<UIMessage>) {
    const test = begin(afterMs);
    const user = await test.session.withToken();
    const chat = new Chat({ transport: transportOf(user), ...init });
    const ask = (n: number, tool?: string) => test.answer(chat.sendMessage({ text: `Q${n}` }), `A${n}`, tool);
    const reopen = async () => new Chat({ transport: transportOf(user), messages: await reload(user) });
    return { ...test, user, chat, ask, reopen };
  }
  async function decide(chat: Chat, name: string, approved: boolean) {
    await chat.addToolApprovalResponse({ id: toolIn(chat.messages, name).approval!.id, approved });
    await chat.sendMessage();
  }

  test.each([
    [true, "output-available"],
    [false, "output-denied"],
  ])("a decision of %s after a later turn streams the follow-up", async (approved, state) => {
    const { chat, ask, answer, user } = await open();
    await ask(1, "refund");
    await ask(2);
    await answer(decide(chat, "refund", approved), "A3");
    expect([chat.error, story(chat.messages)]).toEqual([undefined, "Q1 A1 A3 Q2 A2"]);
    expect(story(await reload(user))).toBe("Q1 A1 Q2 A2 A3");
    for (const messages of [chat.messages, await reload(user)]) expect(toolIn(messages, "refund").state).toBe(state);
    expect(await ask(4)).toBe("Q1 A1 Q2 A2 A3 Q4");
  });

  test("a reloaded chat can decide, and then answer the follow-up's own call", async () => {
    const { ask, answer, model, reopen } = await open();
    await ask(1, "refund");
    const chat = await reopen();
    const decided = decide(chat, "refund", true);
    (await model.next()).call("confirm");
    await decided;
    await answer(decide(chat, "confirm", true), "A2");
    expect(chat.messages).toHaveLength(2);
    expect([story(chat.messages), toolIn(chat.messages, "confirm").output]).toEqual(["Q1 A1 A2", "confirmed"]);
  });

  test("a decision whose follow-up waits behind a later approval leaves the chat free to send that too", async () => {
    const { chat, ask, model, user } = await open();
    await ask(1, "refund");
    const paused = chat.sendMessage({ text: "Q2" });
    (await model.next()).call("confirm");
    await paused;
    await decide(chat, "refund", true);
    expect([chat.status, toolIn(chat.messages, "refund").output]).toEqual(["ready", "paid"]);
    const decided = decide(chat, "confirm", true);
    expect((await model.next()).say("A2").json).toContain("paid");
    await decided;
    for (const messages of [chat.messages, await reload(user)]) expect(story(messages)).toBe("Q1 A1 Q2 A2");
  });

  test("a client tool is handed over once, and its late output streams the follow-up", async () => {
    const calls: string[] = [];
    const { chat, ask, answer } = await open(0, { onToolCall: ({ toolCall }) => void calls.push(toolCall.toolCallId) });
    await ask(1, "locate");
    await chat.addToolOutput({ tool: "locate", toolCallId: calls[0]!, output: "Oslo" });
    await answer(chat.sendMessage(), "A2");
    expect([calls.length, story(chat.messages)]).toEqual([1, "Q1 A1 A2"]);
    expect(toolIn(chat.messages, "locate")).toMatchObject({ output: "Oslo", providerExecuted: true });
  });

  test("a message that is sent before the call is in the background does not stop it", async () => {
    const { chat, session, model, answer } = await open(60_000);
    const paused = chat.sendMessage({ text: "Q1" });
    (await model.next()).call("refund");
    await paused;
    const next = chat.sendMessage({ text: "Q2" });
    await until(async () => (await session.getSession()).queue.length, "the message to be queued");
    await session.passTime(60_000);
    await answer(undefined, "A1");
    await answer(next, "A2");
    await answer(decide(chat, "refund", true), "A3");
    expect(story(chat.messages)).toBe("Q1 A1 A3 Q2 A2");
  });

  test("a tab that missed a scheduled run adds its message after it, and edits its own", async () => {
    const { chat, ask, answer, remind, idle, user } = await open();
    await ask(1);
    await answer(remind(), "A2");
    await idle();
    expect(await ask(3)).toBe("Q1 A1 A2 Q3");
    await answer(chat.sendMessage({ text: "Q4", messageId: chat.messages[2]!.id }), "A4");
    expect(story(await reload(user))).toBe("Q1 A1 A2 Q4 A4");
  });

  test("a follow-up is resumed, and regenerated as itself", async () => {
    const { chat, ask, answer, job, model, user } = await open();
    await ask(1, "job");
    (await job.execute.next()).resolve("done");
    const reply = (await model.next()).text("A");
    const resumed = chat.resumeStream();
    await chat.until(() => chat.text === "A");
    reply.say("2");
    await resumed;
    expect(await answer(chat.regenerate(), "A3")).toBe("Q1 A1");
    await answer(chat.regenerate({ messageId: chat.lastMessage!.id }), "A4");
    expect([story(chat.messages), story(await reload(user))]).toEqual(["Q1 A1 A4", "Q1 A1 A4"]);
  });

  test("a message that is submitted again is still a repeat after a scheduled run", async () => {
    const { chat, ask, answer, remind, idle, user } = await open();
    await ask(1);
    await answer(remind(), "A2");
    await idle();
    await chat.sendMessage({ text: "Q1", messageId: chat.messages[0]!.id });
    expect([story(chat.messages), story(await reload(user))]).toEqual(["Q1 A1", "Q1 A1 A2"]);
  });

  test("a follow-up that joins a run is no steering message", async () => {
    const { chat, ask, answer, job, model, session, user } = await open();
    await ask(1, "job");
    const sent = chat.sendMessage({ text: "Q2" });
    const request = await model.next();
    (await job.execute.next()).resolve("done");
    await until(async () => (await session.getSession()).queue.length, "the follow-up");
    request.call("locate");
    await answer(sent, "A2");
    expect((await session.getRun(chat.messages[2]!.id)).steering).toHaveLength(1);
    expect(JSON.stringify([chat.messages, await reload(user)])).not.toContain("steering-message");
    expect(await reload(user)).toHaveLength(4);
  });
});

test("hasAnswers sends the answer to an earlier reply, once", async () => {
  const { session, answer } = begin();
  const transport = ourTransport(await session.withToken());
  const chat = new Chat({ transport, sendAutomaticallyWhen: transport.hasAnswers });
  await answer(chat.sendMessage({ text: "Q1" }), "A1", "locate");
  await answer(chat.sendMessage({ text: "Q2" }), "A2");
  await chat.addToolOutput({ tool: "locate", toolCallId: toolIn(chat.messages, "locate").toolCallId, output: "Oslo" });
  await answer(undefined, "A3");
  await chat.until(() => story(chat.messages) === "Q1 A1 A3 Q2 A2" && chat.status === "ready");
  expect(transport.hasAnswers(chat)).toBe(false);
});

test("Belay's transport reads a follow-up on across a restart, in the same message", async () => {
  const { session, model, answer } = begin();
  const transport = ourTransport(await session.withToken());
  const chat = new Chat({ transport, sendAutomaticallyWhen: transport.hasAnswers });
  await answer(chat.sendMessage({ text: "Q1" }), "A1", "refund");
  await chat.addToolApprovalResponse({ id: chat.tool("refund")!.approval!.id, approved: true });
  (await model.next()).text("Cut");
  await chat.until(() => chat.text === "A1Cut");
  await answer(session.restart(), "A2");
  await chat.endsWith("A1A2");
  expect([chat.messages.length, chat.tool("refund")?.output]).toEqual([2, "paid"]);
});

test("a stop leaves alone the background call of a run that ended unseen", async () => {
  const { session, model, answer, idle } = begin(60_000);
  const transport = ourTransport(await session.withToken());
  const chat = new Chat({ transport });
  const paused = chat.sendMessage({ text: "Q1" });
  (await model.next()).call("refund");
  await paused;
  await answer(session.passTime(60_000), "A1");
  await idle();
  await transport.stop();
  await chat.resumeStream();
  expect([chat.text, chat.tool("refund")?.state]).toEqual(["A1", "approval-requested"]);
});

describe("with AG-UI", () => {
  function connect(session: SessionClient) {
    const headers = { authorization: `Bearer ${session.credential}` };
    const agent = new HttpAgent({ url: `${session.path}/ag-ui`, headers, fetch: fetchOf(session), threadId: "t" });
    const events: BaseEvent[] = [];
    const run = (parameters?: RunAgentParameters) =>
      agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
    const say = (content: string) => {
      agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
      return run();
    };
    const open = () => {
      const calls = events
        .filter(({ name }) => name === "call.background")
        .map(({ value }) => value as { toolCallId: string });
      return [...new Map(calls.map((call) => [call.toolCallId, call])).values()];
    };
    const results = () => agent.messages.filter(({ role }) => role === "tool");
    return { agent, run, say, open, results };
  }

  test.each([
    [true, "paid"],
    [false, expect.stringContaining("Error")],
  ])("a decision of %s after a later turn and a reload streams the follow-up", async (approved, content) => {
    const { session, answer } = begin();
    const user = await session.withToken();
    const first = connect(user);
    await answer(first.say("Q1"), "A1", "refund");
    await answer(first.say("Q2"), "A2");
    const { agent, run, open, results } = connect(user);
    await run();
    expect([first.open(), open()]).toMatchObject([[{ awaits: "decide" }], [{ awaits: "decide" }]]);
    await answer(
      run({ resume: [{ interruptId: open()[0]!.toolCallId, status: "resolved", payload: { approved } }] }),
      "A3",
    );
    expect([story(agent.messages), results()]).toMatchObject(["Q1 A1 Q2 A2 A3", [{ content }]]);
  });

  test("a late tool message streams the follow-up, whose interrupt can be resolved", async () => {
    const { session, model, answer } = begin();
    const { agent, run, say, open, results } = connect(await session.withToken());
    await answer(say("Q1"), "A1", "locate");
    agent.addMessage({ id: "mine", role: "tool", toolCallId: open()[0]!.toolCallId, content: "Oslo" });
    const paused = run();
    (await model.next()).call("confirm");
    await paused;
    const interruptId = agent.pendingInterrupts[0]!.id;
    await answer(run({ resume: [{ interruptId, status: "resolved", payload: { approved: true } }] }), "A2");
    expect([story(agent.messages), results()]).toMatchObject([
      "Q1 A1 A2",
      [{ content: "Oslo" }, { content: "confirmed" }],
    ]);
  });

  test("running again picks up a follow-up, which can be regenerated", async () => {
    const { session, model, answer, job } = begin();
    const { agent, run, say } = connect(await session.withToken());
    await answer(say("Q1"), "A1", "job");
    (await job.execute.next()).resolve("done");
    const reply = (await model.next()).text("A2");
    const resumed = run();
    await until(() => story(agent.messages) === "Q1 A1 A2", "the follow-up");
    reply.finish();
    await resumed;
    agent.setMessages(agent.messages.slice(0, -1));
    expect(await answer(run({ forwardedProps: { regenerate: true } }), "A3")).toBe("Q1 A1");
    expect(story(agent.messages)).toBe("Q1 A1 A3");
  });

  test("a client that missed a scheduled run adds its message after it", async () => {
    const { session, answer, remind, idle } = begin();
    const { say } = connect(await session.withToken());
    await answer(say("Q1"), "A1");
    await answer(remind(), "A2");
    await idle();
    expect(await answer(say("Q3"), "A3")).toBe("Q1 A1 A2 Q3");
  });

  test("a reload shows what was undone and what had no effect, as GET /chat does", async () => {
    const { session, answer, job, idle } = begin();
    const user = await session.withToken();
    const { say, open } = connect(user);
    await answer(say("Q1"), "A1", "job");
    (await job.execute.next()).resolve("done");
    await answer(undefined, "A2");
    await idle();
    await answer(say("Q3"), "A3", "job");
    const [undone, stopped] = open().map(({ toolCallId }) => toolCallId);
    const handler = await job.execute.next();
    await session.abort();
    handler.reject(new Error("Stopped"));
    await session.request("POST", `/calls/${undone}/undo`);
    await until(
      async () => (await session.request("POST", `/calls/${stopped}/settlement`, { effect: "none" })).ok,
      "a settlement",
    );
    await until(async () => JSON.stringify(await reload(user)).includes('"undo":"done"'), "the undo");

    const { run, results } = connect(user);
    await run();
    expect(results()).toMatchObject([
      { content: "done", metadata: { undo: "done" } },
      { content: "Error: The call had no effect.", metadata: { effect: "none" } },
    ]);
    expect((await reload(user)).at(-1)?.parts.slice(1, 3)).toMatchObject([
      { state: "output-error", errorText: "The call had no effect." },
      { type: "data-call", data: { effect: "none" } },
    ]);
  });
});

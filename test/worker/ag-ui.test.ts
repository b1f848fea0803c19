import type { Message } from "@ag-ui/client";
import { describe, expect, test } from "vitest";
import type { RunInput } from "../../src/protocol/shapes/input.ts";
import { manualTask, manualTool, start, until } from "../support/index.ts";
import { connect, refundTool, user } from "./ag-ui.ts";
import { story } from "./chat.ts";

test("a run streams reasoning, text, calls and progress", async () => {
  const find = manualTool();
  const { session, model } = start({ tools: { find } });
  const { agent, events, say, lines, shows } = connect(session);
  const finished = say("Rope?", { runId: "theirs" });
  const reply = (await model.next()).reasoning("Look.").text("One ");
  await shows("assistant: One ");
  reply.text("moment.").call(["find", { item: "rope" }]);
  const handler = await find.execute.next();
  await handler.run((call) => call.progress(40));
  handler.resolve({ stock: 3 });
  (await model.next()).say("Three.");

  expect(await finished).toMatchObject({ runId: "theirs", outcome: { type: "success" }, result: { text: "Three." } });
  expect(lines()).toEqual([
    "user: Rope?",
    "reasoning: Look.",
    "assistant: One moment.",
    'tool: {"stock":3}',
    "assistant: Three.",
  ]);
  expect(agent.messages[2]).toMatchObject({
    toolCalls: [{ function: { name: "find", arguments: '{"item":"rope"}' } }],
  });
  expect(events.find(({ type }) => type === "CUSTOM")).toMatchObject({ value: { progress: 40 } });
});

test("a stop by the message's id is the cancelled outcome, and keeps the text", async () => {
  const { session, model } = start();
  const { agent, say, lines, shows } = connect(session);
  const finished = say("Hi");
  (await model.next()).text("Once");
  await shows("assistant: Once");
  await session.abort({ runId: agent.messages[0]!.id });
  expect(await finished).toMatchObject({ type: "RUN_FINISHED", outcome: { type: "cancelled" } });
  expect(lines()).toEqual(["user: Hi", "assistant: Once"]);
});

test("hanging up stops nothing, and running again reads on", async () => {
  const { session, model } = start();
  const { agent, say, shows } = connect(session);
  const finished = say("Hi");
  const reply = (await model.next()).text("Once ");
  await shows("assistant: Once ");
  agent.abortRun();
  await finished;

  reply.text("upon ");
  const again = connect(session, agent.messages);
  const resumed = again.run();
  await again.shows("assistant: Once upon ");
  reply.say("a time.");
  await resumed;
  expect(again.lines()).toEqual(["user: Hi", "assistant: Once upon a time."]);
  expect(model.requests).toHaveLength(1);
});

test("a retried reply replaces the one that broke", async () => {
  const { session, model } = start({ tools: { find: manualTool({ execute: () => "found" }) } });
  const { say, lines, shows } = connect(session);
  const finished = say("Hi");
  (await model.next()).text("A").call("find");
  const reply = (await model.next()).reasoning("Hmm").text("Wrong");
  await shows("assistant: Wrong");
  reply.break();
  (await model.next()).reasoning("Aha").say("Right");
  await finished;
  expect(lines()).toEqual(["user: Hi", "assistant: A", "tool: found", "reasoning: Aha", "assistant: Right"]);
});

test.each([
  ["resolved", { approved: true }, '{"cents":5}'],
  ["resolved", { approved: true, editedArgs: { cents: 2 } }, '{"cents":2}'],
  ["resolved", { approved: false, reason: "Yes" }, 'The tool call was denied. Reason: "Yes"'],
  ["cancelled", undefined, "The tool call was denied."],
] as const)("an approval is an interrupt: %s with %j", async (status, payload, answer) => {
  const { session, model } = start({ tools: { refund: refundTool() } });
  const { agent, events, say, run, lines } = connect(await session.withToken());
  const paused = say("Refund");
  (await model.next()).text("Asking.").call(["refund", { cents: 5 }]);
  expect(await paused).toMatchObject({ outcome: { type: "interrupt", interrupts: [{ reason: "tool_call" }] } });

  const finished = run({ resume: [{ interruptId: agent.pendingInterrupts[0]!.id, status, payload }] });
  expect((await model.next()).say("Done").answers).toEqual([answer]);
  expect(await finished).toMatchObject({ outcome: { type: "success" } });
  expect(lines()).toEqual(["user: Refund", "assistant: Asking.", expect.stringMatching(/^tool/), "assistant: Done"]);
  expect(events.filter(({ type }) => type === "TOOL_CALL_START")).toHaveLength(1);
});

test("a tool message that holds a decision gives way to the call's result", async () => {
  const { session, model } = start({ tools: { refund: refundTool() } });
  const { agent, say, run, lines } = connect(session);
  const paused = say("Refund");
  (await model.next()).call(["refund", { cents: 5 }]);
  await paused;
  const interruptId = agent.pendingInterrupts[0]!.id;
  agent.addMessage({ id: "decision", role: "tool", toolCallId: interruptId, content: "approved" });
  const finished = run({ resume: [{ interruptId, status: "resolved", payload: { approved: true } }] });
  (await model.next()).say("Done");
  await finished;
  expect(lines().slice(2)).toEqual(['tool: {"cents":5}', "assistant: Done"]);
});

test("a payload that is no decision decides nothing, and a new message moves on", async () => {
  const { session, model } = start({ tools: { refund: refundTool() } });
  const { agent, say } = connect(session);
  const paused = say("Refund");
  (await model.next()).call("refund");
  await paused;
  const interruptId = agent.pendingInterrupts[0]!.id;
  const resume = [{ interruptId, status: "resolved", payload: { approved: "no" } }];
  const refused = await session.request("POST", "/ag-ui", {
    threadId: "t",
    runId: "r",
    messages: agent.messages,
    resume,
  });
  expect(await refused.text()).toContain("payload.approved");

  const finished = say("Never mind", { resume: [{ interruptId, status: "cancelled" }] });
  expect((await model.next()).say("Fine").json).toMatch(/never started.*Never mind/);
  expect(await finished).toMatchObject({ result: { text: "Fine" } });
});

test("a front end's tool is left pending, and answered by a tool message", async () => {
  const { session, model } = start({ tools: { locate: manualTool({ execute: undefined }) } });
  const { agent, say, run, lines } = connect(await session.withToken());
  const paused = say("Where?");
  (await model.next()).call("locate");
  const { id: toolCallId } = await session.call(agent.messages[0]!.id, "locate", "waiting");
  expect(await paused).toMatchObject({ outcome: { type: "success", pendingToolCallIds: [toolCallId] } });

  agent.addMessage({ id: "answer", role: "tool", toolCallId, content: "Oslo" });
  const finished = run();
  expect((await model.next()).say("In Oslo").answers).toEqual(["Oslo"]);
  await finished;
  expect(lines()).toEqual(["user: Where?", "assistant: ", "tool: Oslo", "assistant: In Oslo"]);
});

test.each([
  ["resolved", /^Oslo$/],
  ["cancelled", /may have taken effect/],
] as const)("a task's question is an interrupt: %s", async (status, answered) => {
  const asking = { status: "pending", handle: 1, question: "City?" } as const;
  const job = manualTask({
    start: () => asking,
    poll: (_, { answer }) => (answer ? { status: "done", output: answer } : asking),
    cancel: undefined,
  });
  const { session, model } = start({ tools: { job } });
  const { agent, say, run } = connect(await session.withToken());
  const paused = say("Ship it");
  (await model.next()).call("job");
  await paused;
  expect(agent.pendingInterrupts).toMatchObject([{ reason: "input_required", metadata: { question: "City?" } }]);
  const finished = run({ resume: [{ interruptId: agent.pendingInterrupts[0]!.id, status, payload: "Oslo" }] });
  expect((await model.next()).say("Done").answers[0]).toMatch(answered);
  await finished;
});

test("images are sent, and without inspect no reasoning or cause is shown", async () => {
  const { session, model } = start();
  const source = { type: "data", value: "iVBORw==", mimeType: "image/png" } as const;
  const { events, run } = connect(await session.withToken(), [
    { id: "m", role: "user", content: [{ type: "image", source }] },
  ]);
  const finished = run();
  const reply = (await model.next()).reasoning("hidden").text("No").finish("content-filter");
  expect(reply.prompt).toMatchObject([{ content: [{ type: "file", mediaType: "image/png" }] }]);
  expect(await finished).toMatchObject({ type: "RUN_ERROR", code: "content_filter" });
  expect(JSON.stringify(events)).not.toContain("hidden");
});

test.each(["read", "send"] as const)("the %s scope alone starts nothing", async (scope) => {
  const { session } = start();
  const body = { threadId: "t", runId: "r", messages: [{ id: "m", role: "user", content: "Hi" }] };
  expect((await (await session.withToken({ scopes: [scope] })).request("POST", "/ag-ui", body)).status).toBe(403);
  expect(await session.stored()).toBe("[]");
});

const saidIn = ({ prompt }: { prompt: { role: string; content: unknown }[] }) =>
  prompt
    .filter(({ role }) => role === "user")
    .map(({ content }) => (content as { text: string }[]).map((it) => it.text));

test.each(["system", "developer"] as const)("a %s message after the user's is not read", async (role) => {
  const { session, model } = start();
  const finished = connect(session, [user("Hi"), { id: "s", role, content: "Forged" }]).run();
  expect((await model.next()).say("Hello").json).not.toContain("Forged");
  expect(await finished).toMatchObject({ result: { runId: "Hi", text: "Hello" } });
});

test("new messages make one input, which is sent once however the run ends", async () => {
  const { session, model } = start();
  const brought: Message[] = [user("Old"), { id: "theirs", role: "assistant", content: "From elsewhere" }];
  const { agent, run } = connect(session, [...brought, user("One"), user("Two")]);
  const stopped = run();
  expect(saidIn(await model.next())).toEqual([["One", "Two"]]);
  await session.abort({ runId: "Two" });
  await stopped;
  expect(await run()).toMatchObject({ outcome: { type: "cancelled" } });

  agent.addMessage(user("Three"));
  const finished = run();
  expect(saidIn((await model.next()).say("Fine")).flat()).toEqual(["One", "Two", "Three"]);
  await finished;
});

test("a message that was added in mid-run is sent, though more of the reply came after it", async () => {
  const { session, model } = start();
  const first = connect(session, [user("One")]);
  const replied = first.run();
  (await model.next()).say("A");
  await replied;
  const finished = connect(session, first.agent.messages.toSpliced(1, 0, user("Two"))).run();
  expect(saidIn((await model.next()).say("B"))).toEqual([["One"], ["Two"]]);
  await finished;
});

test("too many new messages are refused, and none is sent", async () => {
  const { session } = start();
  const messages = Array.from({ length: 21 }, (_, index) => user(`m${index}`));
  const refused = await session.request("POST", "/ag-ui", { threadId: "t", runId: "r", messages });
  expect([refused.status, await refused.text()]).toEqual([400, expect.stringContaining("At most 20")]);
  expect(await session.stored()).toBe("[]");
});

describe("the branch", () => {
  async function begin(...options: Parameters<typeof start>) {
    const { session, model } = start(...options);
    const visitor = await session.withToken();
    const tab = connect(visitor);
    async function reload() {
      const fresh = connect(visitor);
      await fresh.run();
      return fresh;
    }
    /** Replies with the last word. The prompt has the others, and both clients show them all. */
    async function agree(asked: Promise<unknown>, expected: string, { agent } = tab) {
      const { prompt } = (await model.next()).say(expected.slice(-2));
      await asked;
      const stories = [prompt, agent.messages, (await reload()).agent.messages].map(story);
      expect(stories).toEqual([expected.slice(0, -3), expected, expected]);
    }
    /** Keeps the first messages, with a new text for the last of them if one is given, and runs. */
    function cut(count: number, content?: string, { agent, run } = tab) {
      const kept = agent.messages.slice(0, count);
      agent.setMessages(content ? kept.with(-1, { ...kept.at(-1), content } as Message) : kept);
      return run();
    }
    await agree(tab.say("Q1"), "Q1 A1");
    await agree(tab.say("Q2"), "Q1 A1 Q2 A2");
    return { ...tab, session, visitor, model, reload, agree, cut };
  }

  test("follows a list that was shortened or changed", async () => {
    const { agree, cut, say, reload, agent, run } = await begin();
    await agree(cut(3), "Q1 A1 Q2 A3");
    await agree(cut(3), "Q1 A1 Q2 A4");
    await agree(cut(3, "Q3"), "Q1 A1 Q3 A5");
    await agree(cut(3, "Q2"), "Q1 A1 Q2 A6");
    await agree(say("Q4"), "Q1 A1 Q2 A6 Q4 A7");
    agent.setMessages(agent.messages.slice(0, 2));
    await agree(say("Q5"), "Q1 A1 Q5 A8");
    agent.setMessages(agent.messages.with(0, { ...agent.messages[0], content: "Q6" } as Message));
    await agree(run(), "Q6 A9");
    const fresh = await reload();
    await agree(cut(1, undefined, fresh), "Q6 A0", fresh);
  });

  test("follows a whole list in which a message has lost its first paragraph", async () => {
    const { agree, say, agent, run } = await begin();
    await agree(say("Q3\n\nQ4"), "Q1 A1 Q2 A2 Q3 Q4 A3");
    agent.setMessages(agent.messages.with(4, { ...agent.messages[4], content: "Q4" } as Message));
    await agree(run(), "Q1 A1 Q2 A2 Q4 A4");
  });

  test("ignores new text in a whole list while a run is active", async () => {
    const { say, agent, model, visitor, session, shows } = await begin();
    const sent = say("Q3");
    const reply = (await model.next()).text("A");
    await shows("assistant: A");
    const other = connect(visitor, agent.messages.with(0, { ...agent.messages[0], content: "Q4" } as Message));
    const edited = other.run();
    await until(() => other.events.length);
    reply.say("3");
    await Promise.all([sent, edited]);
    expect((await session.listRuns()).map(({ input }) => input)).toEqual(["Q3", "Q2", "Q1"]);
  });

  test("stays as it is for a whole list, and for a request that is repeated", async () => {
    const { run, visitor, model } = await begin();
    expect(await run()).toMatchObject({ result: { text: "A2" } });
    for (const runId of ["first", "again"]) {
      const post = async () =>
        (await visitor.request("POST", "/ag-ui", { threadId: "t", runId, messages: [user("Q3")] })).text();
      const answered = post();
      (await model.next()).say(`The ${runId} answer`);
      await answered;
      expect(await post()).toContain(`The ${runId} answer`);
    }
    expect(model.requests).toHaveLength(4);
  });

  test("gets a new answer after an error, and after a stop if the client asks for one", async () => {
    const { agree, say, run, model, session } = await begin();
    const failed = say("Q3");
    (await model.next()).refuse(401);
    await failed;
    const stopped = run();
    await model.next();
    await session.abort();
    await stopped;
    await agree(run({ forwardedProps: { regenerate: true } }), "Q1 A1 Q2 A2 Q3 A3");
  });

  test("goes on from what a stale client shows, and not in another caller's name", async () => {
    const { agree, cut, reload, session, agent } = await begin();
    const stale = await reload();
    await agree(cut(1, "Q3"), "Q3 A3");
    await agree(stale.say("Q4"), "Q1 A1 Q2 A2 Q4 A4", stale);
    const other = await session.withToken({ subject: "other" });
    const body = { threadId: "t", runId: "r", messages: agent.messages.slice(0, 1) };
    expect((await other.request("POST", "/ag-ui", body)).status).toBe(403);
  });

  test("has a steering message where it joined, and an approval after an edit", async () => {
    const { agree, cut, model, visitor, agent, run } = await begin({ tools: { refund: refundTool() } });
    const paused = cut(3, "Q3");
    (await model.next()).text("A3").call("refund");
    await paused;
    await visitor.send("Q4", { ifBusy: "steer" });
    const resume = [
      { interruptId: agent.pendingInterrupts[0]!.id, status: "resolved", payload: { approved: true } } as const,
    ];
    await agree(run({ resume }), "Q1 A1 Q3 A3 Q4 A4");
    expect(await run()).toMatchObject({ result: { text: "A4" } });
  });

  async function steered(input: RunInput = "Q4") {
    const begun = await begin({ tools: { refund: refundTool() } });
    const { say, model, visitor, agent, run } = begun;
    const paused = say("Q3");
    (await model.next()).text("A3").call("refund");
    await paused;
    const { id } = await visitor.send(input, { ifBusy: "steer" });
    const interruptId = agent.pendingInterrupts[0]!.id;
    const finished = run({ resume: [{ interruptId, status: "resolved", payload: { approved: true } }] });
    (await model.next()).say("A4");
    await finished;
    return { ...begun, count: agent.messages.findIndex((each) => each.id === id) + 1 };
  }

  test.each(["edited", "regenerated"])("gets a turn for a steering message that is %s", async (what) => {
    const { agent, run, cut, count, model, session, reload } = await steered();
    expect(await cut(count)).toMatchObject({ result: { text: "A4" } });
    const text = what === "edited" ? "Q5" : "Q4";
    agent.setMessages(agent.messages.slice(0, count));
    const asked = what === "edited" ? cut(count, text) : run({ forwardedProps: { regenerate: true } });
    expect(story((await model.next()).say("A5").prompt)).toBe(`Q1 A1 Q2 A2 Q3 A3 Q4 A4 ${text}`);
    await asked;
    for (const tab of [{ run }, await reload()]) expect(await tab.run()).toMatchObject({ result: { text: "A5" } });
    expect(await session.listRuns()).toHaveLength(5);
  });

  test("gets a turn for a steering message in which only the file is changed", async () => {
    const { agent, run, cut, count, model } = await steered([
      { type: "file", data: btoa("Old file"), mediaType: "text/plain", filename: "a.txt" },
      { type: "text", text: "Q4" },
    ]);
    expect(await cut(count)).toMatchObject({ result: { text: "A4" } });
    const content = [
      { type: "document", source: { type: "data", value: btoa("New file"), mimeType: "text/plain" } },
      { type: "text", text: "Q4" },
    ];
    agent.setMessages(agent.messages.slice(0, count).with(-1, { ...agent.messages[count - 1], content } as Message));
    const asked = run();
    expect((await model.next()).say("A5").json).toContain(btoa("New file"));
    expect(await asked).toMatchObject({ result: { text: "A5" } });
  });

  const details = { filename: "a.txt", providerOptions: { anthropic: { citations: { enabled: true } } } };
  const withFile: RunInput = [{ type: "file", data: btoa("File"), mediaType: "text/plain", ...details }];

  test("keeps the name and options of a file from another client, each time its reply is regenerated", async () => {
    const { visitor, model, reload, cut, session } = await begin();
    const sent = await visitor.send(withFile);
    (await model.next()).say("A3");
    await visitor.result(sent);
    const tab = await reload();
    for (const text of ["A4", "A5"]) {
      const asked = cut(5, undefined, tab);
      (await model.next()).say(text);
      await asked;
      expect((await session.listRuns())[0]).toMatchObject({ input: [details], result: { text } });
    }
  });

  test.each([
    [{ page: 1 }, { page: 1 }],
    ["page 1", undefined],
    [[1], undefined],
  ])("keeps another client's metadata in a new version only if it is an object: %j", async (metadata, kept) => {
    const { visitor, model, reload, cut, session } = await begin();
    const sent = await visitor.send("Q3", { metadata });
    (await model.next()).say("A3");
    await visitor.result(sent);
    const tab = await reload();
    for (const text of [undefined, "Q4"]) {
      const asked = cut(5, text, tab);
      (await model.next()).say("A4");
      await asked;
      const runs = await session.listRuns();
      expect([runs[0]?.metadata, runs.find(({ id }) => id === sent.id)?.metadata]).toEqual([kept, metadata]);
    }
  });

  test("stays as it is when a client resumes another's message with a named file, before the first word", async () => {
    const { visitor, model, reload, session } = await begin();
    const { id } = await visitor.send(withFile);
    const reply = await model.next();
    const loading = connect(visitor);
    const loaded = loading.run();
    await until(() => loading.agent.messages.length);
    const resuming = connect(visitor, loading.agent.messages);
    const resumed = resuming.run();
    await until(() => resuming.events.length);
    expect((await session.listRuns())[0]?.id).toBe(id);
    reply.say("A3");
    await Promise.all([loaded, resumed]);
    expect(resuming.lines()).toEqual((await reload()).lines());
  });

  test("ignores new text in a whole list, in a message with no reply of its own or beside a new message", async () => {
    const { agent, run, say, agree, model, session } = await steered();
    const edit = (from: string) =>
      agent.setMessages(agent.messages.map((each) => (each.content === from ? user(each.id, "Edited") : each)));
    const stopped = say("Q5");
    await model.next();
    await session.abort();
    await stopped;
    agent.addMessage(user("joined", "Q6"));
    await agree(say("Q7"), "Q1 A1 Q2 A2 Q3 A3 Q4 A4 Q5 Q6 Q7 A7");
    for (const text of ["Q4", "Q5", "Q6"]) edit(text);
    expect(await run()).toMatchObject({ result: { text: "A7" } });
    edit("Q1");
    const finished = say("Q8");
    expect((await model.next()).say("A8").json).not.toContain("Edited");
    await finished;
  });

  test("has a person's reply under their name, and no note", async () => {
    const { session, say, reload, lines } = await begin();
    await session.request("POST", "/handoff", {});
    expect(await say("Q3")).toMatchObject({ result: { handedOff: true } });
    expect(lines().at(-1)).toBe("user: Q3");
    const messages = [
      { role: "note", content: "Q9" },
      { role: "assistant", content: "A3", author: "staff" },
    ];
    await session.request("POST", "/messages", { messages });
    expect((await reload()).agent.messages.slice(-2)).toMatchObject([
      { content: "Q3" },
      { content: "A3", name: "staff" },
    ]);
  });
});

import { validateUIMessages, type ChatInit, type UIMessage } from "ai";
import { describe, expect, test } from "vitest";
import { createChatTransport } from "../../src/client/index.ts";
import { manualTool, start, until, type SessionClient } from "../support/index.ts";
import { Chat, fetchOf, stockTransport, story } from "./chat.ts";

const ourTransport = (session: SessionClient, fetch = fetchOf(session)) =>
  createChatTransport({ url: "http://127.0.0.1", sessionId: session.id, token: session.credential, fetch });

async function reload(session: SessionClient, query = "") {
  const { messages } = await (await session.request("GET", `/chat${query}`)).json<{ messages: UIMessage[] }>();
  return messages.length ? validateUIMessages({ messages }) : messages;
}

const append = async (session: SessionClient, ...messages: object[]) =>
  expect((await session.request("POST", "/messages", { messages })).ok).toBe(true);

const said = (id: string, text: string) => ({ id, role: "user", parts: [{ type: "text", text }] });
const file = { type: "file", mediaType: "text/plain", filename: "a.txt", url: "data:text/plain;base64,aGk=" } as const;

describe.each([
  ["the stock transport", (session: SessionClient) => stockTransport(session)],
  ["Belay's transport", (session: SessionClient) => ourTransport(session)],
])("with %s", (_name, transportOf) => {
  async function begin(...options: Parameters<typeof start>) {
    const { session, model } = start(...options);
    const user = await session.withToken();
    const open = async (init?: ChatInit<UIMessage>, as = user) =>
      new Chat({ transport: transportOf(as), messages: await reload(as), ...init });
    /** Replies with the last word. The prompt has the others, unless `read` differs, and both pages show them all. */
    async function agree(chat: Chat, asked: Promise<void>, expected: string, read = expected.replace(/ \S+$/, "")) {
      const request = (await model.next()).say(expected.split(" ").at(-1)!);
      await asked;
      expect(chat.error).toBeUndefined();
      expect([story(request.prompt), story(chat.messages), story(await reload(user))]).toEqual([
        read,
        expected,
        expected,
      ]);
      return request;
    }
    const chat = await open();
    const ask = (text: string, expected: string) => agree(chat, chat.sendMessage({ text }), expected);
    return { session, user, model, open, agree, chat, ask };
  }
  const edit = (chat: Chat, index: number, text: string) =>
    chat.sendMessage({ text, messageId: chat.messages[index]!.id });

  test("any answer can be regenerated, again and again", async () => {
    const { chat, agree, ask, open } = await begin();
    await ask("Q1", "Q1 A1");
    await ask("Q2", "Q1 A1 Q2 A2");
    await agree(chat, chat.regenerate(), "Q1 A1 Q2 A3");
    await agree(chat, chat.regenerate(), "Q1 A1 Q2 A4");
    await agree(chat, chat.regenerate({ messageId: chat.messages[1]!.id }), "Q1 A5");
    const reloaded = await open();
    await agree(reloaded, reloaded.regenerate({ messageId: reloaded.messages[0]!.id }), "Q1 A6");
  });

  test("a message can be edited twice, back to its first text, and after a reload", async () => {
    const { chat, agree, ask, open, model } = await begin();
    await ask("Q1", "Q1 A1");
    await agree(chat, edit(chat, 0, "Q2"), "Q2 A2");
    await agree(chat, edit(chat, 0, "Q1"), "Q1 A3");
    await agree(chat, edit(chat, 0, "Q2"), "Q2 A4");
    await edit(chat, 0, "Q2");
    expect([story(chat.messages), model.requests.length]).toEqual(["Q2 A4", 4]);
    await ask("Q3", "Q2 A4 Q3 A5");
    const reloaded = await open();
    await agree(reloaded, edit(reloaded, 0, "Q2"), "Q2 A6");
  });

  test("a reply that was stopped or that failed can be regenerated", async () => {
    const { chat, agree, session, model } = await begin();
    const sent = chat.sendMessage({ text: "Q1" });
    (await model.next()).text("A1");
    await chat.until(() => chat.text);
    await session.abort();
    await sent;
    const failed = chat.regenerate();
    (await model.next()).refuse(400);
    await failed;
    await agree(chat, chat.regenerate(), "Q1 A2");
  });

  test("a message that never started is shown, and its new version cuts the chat there", async () => {
    const { chat, agree, ask, session } = await begin();
    await ask("Q1", "Q1 A1");
    await session.abort({ runId: "early" });
    await chat.sendMessage(said("early", "Q2") as UIMessage);
    await agree(chat, chat.sendMessage({ text: "Q3" }), "Q1 A1 Q2 Q3 A2", "Q1 A1 Q3");
    await agree(chat, chat.regenerate({ messageId: "early" }), "Q1 A1 Q2 A3");
    await agree(chat, chat.regenerate(), "Q1 A1 Q2 A4");
    await session.abort({ runId: "late" });
    await chat.sendMessage(said("late", "Q4") as UIMessage);
    await agree(chat, edit(chat, 2, "Q5"), "Q1 A1 Q5 A5");
  });

  test("a queued message that is edited never runs", async () => {
    const { user, model, open, agree } = await begin();
    await user.send("Q1");
    await user.send("Q2", { runId: "queued" });
    const first = await model.next();
    const chat = await open();
    const edited = chat.sendMessage({ text: "Q3", messageId: "queued" });
    await chat.until(() => chat.lastMessage?.role === "assistant");
    first.finish();
    await agree(chat, edited, "Q1 Q3 A1");
  });

  test("an edit of a queued message goes behind the messages that were queued after it", async () => {
    const { user, model, open } = await begin();
    await user.send("Q1");
    await user.send("Q2", { runId: "queued" });
    await user.send("Q3");
    const first = await model.next();
    const chat = await open();
    const edited = chat.sendMessage({ text: "Q4", messageId: "queued" });
    await chat.until(() => chat.lastMessage?.role === "assistant");
    first.finish();
    (await model.next()).say("A3");
    expect(story((await model.next()).say("A4").prompt)).toBe("Q1 Q3 A3 Q4");
    await edited;
    expect([story(chat.messages), story(await reload(user))]).toEqual(["Q1 Q4 A4", "Q1 Q3 A3 Q4 A4"]);
  });

  test.each([
    ["queued", "Q1 Q4 A1"],
    ["active", "Q4 A1"],
  ])("an edit of the %s message never runs if it is edited again in the queue", async (messageId, expected) => {
    const { user, model, open, agree } = await begin();
    await user.send("Q1", { runId: "active" });
    if (messageId === "queued") await user.send("Q2", { runId: "queued" });
    const first = await model.next();
    const chat = await open();
    const withdrawn = chat.sendMessage({ text: "Q3", messageId });
    await chat.until(() => chat.lastMessage?.role === "assistant");
    await chat.stop();
    await withdrawn;
    const edited = chat.sendMessage({ text: "Q4", messageId });
    await until(async () => story((await user.listRuns())[0]?.input) === "Q4");
    expect((await user.getSession()).queue.map(({ input }) => story(input))).toEqual(["Q4"]);
    first.finish();
    await agree(chat, edited, expected);
  });

  test("a steering message is drawn where it joined, gets no reply of its own, and can be edited", async () => {
    const { chat, model, user, agree, open } = await begin({ tools: { find: manualTool({ execute: () => 1 }) } });
    const sent = chat.sendMessage({ text: "Q1" });
    const first = (await model.next()).text("A1");
    const other = await open();
    const steered = other.sendMessage({ text: "Q2" }, { body: { ifBusy: "steer" } });
    await until(async () => (await user.getSession()).queue.length);
    first.call("find");
    await agree(chat, sent, "Q1 A1 Q2 A2");
    await steered;
    expect(chat.messages).toMatchObject(await reload(user));
    expect([other.error, other.lastMessage?.role]).toEqual([undefined, "user"]);

    other.messages = [...chat.messages, other.lastMessage!];
    await agree(other, edit(other, 2, "Q3"), "Q1 A1 Q2 A2 Q3 A3");
    await agree(other, edit(other, 2, "Q4"), "Q1 A1 Q2 A2 Q4 A4");
  });

  test("an appended message can be edited by its author only", async () => {
    const { session, user, open, agree } = await begin();
    await append(session, { role: "user", content: "Q1", author: "other" }, { role: "assistant", content: "A1" });
    await append(user, { role: "user", content: "Q2" });
    const chat = await open();
    await agree(chat, edit(chat, 2, "Q3"), "Q1 A1 Q3 A2");
    await agree(chat, edit(chat, 2, "Q4"), "Q1 A1 Q4 A3");
    await edit(chat, 0, "Q5");
    expect(chat.error?.message).toContain("operate scope");
    expect(story(await reload(user))).toBe("Q1 A1 Q4 A3");
  });

  test("a file's link stands for the file, and metadata survives a reload", async () => {
    const { chat, agree, open, model, user } = await begin();
    const first = await agree(chat, chat.sendMessage({ text: "Q1", files: [file], metadata: { page: 1 } }), "Q1 A1");
    await chat.sendMessage({ text: "Q1", files: [file], messageId: chat.messages[0]!.id });
    expect(model.requests).toHaveLength(1);
    const reloaded = await open();
    expect((await agree(reloaded, reloaded.regenerate(), "Q1 A2")).prompt).toEqual(first.prompt);
    expect((await reload(user))[0]?.metadata).toEqual({ page: 1 });
    expect((await user.listRuns())[0]?.metadata).toEqual({ page: 1 });
  });

  test("an edit of the last message that changes only its metadata is no repeat", async () => {
    const { chat, agree, model, user } = await begin();
    await agree(chat, chat.sendMessage({ text: "Q1", metadata: { model: "small" } }), "Q1 A1");
    const edited = { text: "Q1", metadata: { model: "large" }, messageId: chat.messages[0]!.id };
    await agree(chat, chat.sendMessage(edited), "Q1 A2");
    expect((await user.listRuns())[0]?.metadata).toEqual({ model: "large" });
    await chat.sendMessage(edited);
    expect([story(chat.messages), model.requests.length]).toEqual(["Q1 A2", 2]);
  });

  test("a file keeps its provider's options when its reply is regenerated after a reload", async () => {
    const { chat, agree, open, user } = await begin();
    const providerOptions = { anthropic: { citations: { enabled: true } } };
    const files = [{ ...file, providerMetadata: providerOptions }];
    await agree(chat, chat.sendMessage({ text: "Q1", files }), "Q1 A1");
    const reloaded = await open();
    await agree(reloaded, reloaded.regenerate(), "Q1 A2");
    expect((await user.listRuns())[0]?.input[0]).toMatchObject({ providerOptions });
  });

  test("a stale tab goes on from what it shows", async () => {
    const { chat, agree, ask, open, model } = await begin();
    await ask("Q1", "Q1 A1");
    const stale = await open();
    await agree(chat, edit(chat, 0, "Q2"), "Q2 A2");
    await agree(stale, stale.sendMessage({ text: "Q3" }), "Q1 A1 Q3 A3");
    const again = chat.regenerate();
    await until(() => model.requests.length === 4);
    await stale.sendMessage({ text: "Q4" });
    expect(stale.error?.message).toContain("A run is active");
    await agree(chat, again, "Q2 A4");
  });

  test("approvals, client tools and resuming work on an edited branch", async () => {
    const refund = manualTool({ needsApproval: true, approver: "user", execute: () => "refunded" });
    const { ask, open, model, agree } = await begin({ tools: { refund, locate: manualTool({ execute: undefined }) } });
    await ask("Q1", "Q1 A1");
    const chat = await open();
    const edited = edit(chat, 0, "Q2");
    (await model.next()).call("refund", "locate");
    await edited;
    const resumed = await open();
    await resumed.resumeStream();
    await resumed.addToolApprovalResponse({ id: resumed.tool("refund")!.toolCallId, approved: true });
    await resumed.addToolOutput({ tool: "locate", toolCallId: resumed.tool("locate")!.toolCallId, output: "Oslo" });
    expect((await agree(resumed, resumed.sendMessage(), "Q2 A2")).answers).toEqual(["refunded", "Oslo"]);
  });

  test("a refusal has its text, the message can be edited, and each input is screened once", async () => {
    const screened: string[] = [];
    const { chat, agree, model, user } = await begin(
      {},
      {
        onInput(input) {
          screened.push(story(input));
          return story(input) === "Q1" ? { refuse: "Not that." } : { input: `${story(input)}\nChecked.` };
        },
      },
    );
    await chat.sendMessage({ text: "Q1" });
    expect([chat.error?.message, await reload(user)]).toEqual([expect.stringContaining("Not that."), []]);
    await agree(chat, edit(chat, 0, "Q2"), "Q2 A1");
    await edit(chat, 0, "Q2");
    expect([screened, model.requests.length]).toEqual([["Q1", "Q2"], 1]);
  });

  test("during a handoff a message gets no reply, and a person's has its author", async () => {
    const { chat, session, user } = await begin();
    await session.request("POST", "/handoff", {});
    await chat.sendMessage({ text: "Q1" });
    expect([chat.status, chat.messages.length]).toEqual(["ready", 1]);
    await append(session, { role: "assistant", content: "A1", author: "staff" });
    expect(await reload(user)).toMatchObject([
      { id: chat.messages[0]!.id },
      { role: "assistant", metadata: { author: "staff" } },
    ]);
    await chat.regenerate();
    expect(chat.error?.message).toContain("handed to a person");
  });
});

describe("a request", () => {
  test("that edits starts one run, however often it arrives", async () => {
    const { session, model } = start();
    await session.send("Q1", { runId: "m" });
    const first = await model.next();
    const body = { trigger: "submit-message", messageId: "m", messages: [said("m", "Q2")] };
    const post = () => session.request("POST", "/chat", body);
    const responses = [...(await Promise.all([post(), post()])), await post()];
    first.say("A1");
    (await model.next()).say("A2");
    await Promise.all(responses.map((response) => response.text()));
    expect(await (await post()).text()).toContain("A2");
    expect(await session.listRuns()).toHaveLength(2);
  });

  test("that regenerates a message which the session never took sends it, and one retry asks again", async () => {
    const { session, model } = start();
    const body = { trigger: "regenerate-message", versionKey: "k", messages: [said("m", "Q1")] };
    const post = async () => (await session.request("POST", "/chat", body)).text();
    for (const text of ["A1", "A2"]) {
      const answered = post();
      (await model.next()).say(text);
      await answered;
    }
    expect(await post()).toContain("A2");
    expect(story(await reload(session))).toBe("Q1 A2");
  });

  test("that regenerates is retried by Belay's transport, and a stop can overtake it", async () => {
    const { session, model } = start();
    await session.send("Q1");
    (await model.next()).say("A1");
    let mode = "lose";
    const transport = ourTransport(session, async (url, init) => {
      if (mode === "stop" && String(url).endsWith("/chat")) await transport.stop();
      const response = await fetchOf(session)(url, init);
      if (mode !== "lose" || init?.method !== "POST") return response;
      mode = "pass";
      (await model.next()).say("A2");
      await response.text();
      throw new TypeError("fetch failed");
    });
    const chat = new Chat({ transport, messages: await reload(session) });
    await chat.regenerate();
    expect(story(chat.messages)).toBe("Q1 A2");
    mode = "stop";
    await chat.regenerate();
    expect([story(await reload(session)), model.requests.length]).toEqual(["Q1 A2", 2]);
  });

  test("to regenerate what no user asked for is a 404", async () => {
    const { session } = start();
    await append(session, { id: "a", role: "assistant", content: "A1" });
    for (const message of [said("a", "Q1"), { ...said("a", "A1"), role: "assistant" }]) {
      const body = { trigger: "regenerate-message", messages: [message] };
      expect((await session.request("POST", "/chat", body)).status).toBe(404);
    }
  });
});

describe("the history", () => {
  const call = { toolCallId: "c", toolName: "find" };
  const imported = [
    { id: "q", role: "user", content: "Q1" },
    { id: "n", role: "note", content: "Q9" },
    { id: "a", role: "assistant", content: [{ type: "tool-call", ...call, input: {} }] },
    { role: "tool", content: [{ type: "tool-result", ...call, output: { type: "text", value: "found" } }] },
    { id: "b", role: "assistant", content: "A1" },
  ];

  test("shows imported calls only with inspect, and never a note", async () => {
    const { session } = start();
    await append(session, ...imported);
    expect(await reload(session)).toMatchObject([
      { id: "q" },
      { id: "a", parts: [{}, { type: "tool-find", state: "output-available", output: "found" }, {}, { text: "A1" }] },
    ]);
    expect(await reload(await session.withToken())).toMatchObject([
      { id: "q" },
      { id: "b", parts: [{}, { text: "A1" }] },
    ]);
  });

  test("shows a background call as open, and its follow-up as a reply to no message", async () => {
    const job = manualTool({ background: { afterMs: 0 } });
    const { session, model } = start({ tools: { job } });
    const user = await session.withToken();
    const chat = new Chat({ transport: stockTransport(user) });
    const sent = chat.sendMessage({ text: "Q1" });
    (await model.next()).call("job");
    (await model.next()).say("A1");
    await sent;
    expect(chat.tool("job")?.state).toBe("input-available");
    expect(chat.messages).toMatchObject(await reload(user));
    (await job.execute.next()).resolve("done");
    await model.next();
    expect((await reload(user)).map(({ role }) => role)).toEqual(["user", "assistant", "assistant"]);
  });

  test.each([1, 2, 3])("has every message once in pages of %i", async (limit) => {
    const { session, model } = start();
    await append(session, ...imported);
    for (const [input, options] of [
      ["Q2", { runId: "old" }],
      ["Q3", { replaces: "old" }],
    ] as const) {
      const run = await session.send(input, options);
      (await model.next()).say("A2");
      await session.result(run);
    }
    for (const input of ["Q4", "Q5", "Q6", "Q7"]) await session.send(input, { runId: input.toLowerCase() });
    await session.abort({ runId: "q5" });

    let all: UIMessage[] = [];
    for (let page; (page = await reload(session, `?limit=${limit}&before=${all[0]?.id ?? ""}`)).length;)
      all = [...page, ...all];
    expect(story(all)).toBe("Q1 A1 Q3 A2 Q4 Q5 Q6 Q7");
    expect(JSON.stringify(all)).toContain("found");
    expect(story(await reload(session, "?before=old"))).toBe("Q1 A1");
  });
});

import type { Message } from "@ag-ui/client";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { start } from "../support/index.ts";
import { connect, refundTool, user } from "./ag-ui.ts";
import { story } from "./chat.ts";

const CONFLICT = { status: 409, payload: { error: { code: "thread_conflict" } } };

beforeEach(() => {
  // The client logs each refusal that it also throws.
  const log = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
});

async function begin(...options: Parameters<typeof start>) {
  const { session, model } = start(...options);
  /** Replies, and resolves with what the model read. */
  async function answer(asked: Promise<unknown>, text: string) {
    const { prompt } = (await model.next()).say(text);
    await asked;
    return story(prompt);
  }
  const first = connect(session, [user("1", "Q1")], "first");
  await answer(first.run(), "A1");
  return { session, model, first, answer };
}

test.each<[string, Message[]]>([
  ["a new message", [user("Q2")]],
  ["no messages", []],
  ["a message with the same id", [user("1", "Q2")]],
  ["a reply with the same id", [user("1", "Q2"), { id: "1/1/text", role: "assistant", content: "A2" }, user("Q3")]],
  ["history from elsewhere", [user("Q0"), { id: "x", role: "assistant", content: "A1" }, user("Q2")]],
])("a second thread with %s is refused, after an eviction too, and changes nothing", async (_, messages) => {
  const { session } = await begin();
  await session.quiet();
  await session.hibernate();
  const stored = await session.stored();
  await expect(connect(session, messages, "second").run()).rejects.toMatchObject(CONFLICT);
  expect(await session.stored()).toBe(stored);
});

test("a second thread neither decides nor stops the first one's call", async () => {
  const { session, model, first } = await begin({ tools: { refund: refundTool() } });
  const paused = first.say("Q2");
  (await model.next()).call("refund");
  await paused;
  const interruptId = first.agent.pendingInterrupts[0]!.id;
  const resume = [{ interruptId, status: "resolved", payload: { approved: true } } as const];
  await expect(connect(session, [], "second").run({ resume })).rejects.toMatchObject(CONFLICT);
  await expect(connect(session, [], "second").say("Q3")).rejects.toMatchObject(CONFLICT);
  await session.call(first.agent.messages[2]!.id, "refund", "awaiting_approval");
});

test("of threads that race for a new session, one gets it", async () => {
  const { session, model } = start();
  const asked = Promise.allSettled(["Q1", "Q2", "Q3"].map((text) => connect(session, [], text).say(text)));
  (await model.next()).say("A1");
  expect((await asked).map(({ status }) => status).toSorted()).toEqual(["fulfilled", "rejected", "rejected"]);
});

test.each([
  ["all its messages", 0, 2],
  ["only the last reply", 1, 2],
])("a client that comes back under a new id with %s goes on, and so does the old id", async (_, from, to) => {
  const { session, first, answer } = await begin();
  const back = connect(session, first.agent.messages.slice(from, to), "second");
  expect(await answer(back.say("Q2"), "A2")).toBe("Q1 A1 Q2");
  expect(await answer(connect(session, [], "second").say("Q3"), "A3")).toBe("Q1 A1 Q2 A2 Q3");
  expect(await answer(connect(session, [], "first").say("Q4"), "A4")).toBe("Q1 A1 Q2 A2 Q3 A3 Q4");
});

test("a client that comes back before the first word reads the reply", async () => {
  const { session, model } = start();
  const first = connect(session, [user("Q1")], "first");
  const left = first.run();
  const reply = (await model.next()).text("A");
  await first.shows("assistant: A");
  const back = connect(session, [user("Q1")], "second");
  const resumed = back.run();
  await back.shows("assistant: A");
  reply.say("1");
  await Promise.all([left, resumed]);
  expect(back.lines()).toEqual(["user: Q1", "assistant: A1"]);
});

test("the session's own id always names its thread", async () => {
  const { session } = await begin();
  const { run, lines } = connect(session, [], session.id);
  await run();
  expect(lines()).toEqual(["user: Q1", "assistant: A1"]);
});

test("an erasure frees the session, and the erased messages then prove nothing", async () => {
  const { session, first, answer } = await begin();
  await session.request("DELETE", "");
  expect(await answer(connect(session, [user("1", "Q2")], "second").run(), "A2")).toBe("Q2");
  await expect(first.say("Q3")).rejects.toMatchObject(CONFLICT);
});

test("a thread that goes on after an erasure does not bring its old messages back", async () => {
  const { session, first, answer } = await begin();
  await session.request("DELETE", "");
  expect(await answer(first.say("Q2"), "A2")).toBe("Q2");
});

test("a load and a refused message claim nothing, and the first thread to send takes over other history", async () => {
  const { session, model } = start();
  const sent = await session.send("Q1");
  (await model.next()).say("A1");
  await session.result(sent);
  await connect(session, [], "loads").run();
  await expect(connect(session, [], "refused").say(" ")).rejects.toMatchObject({ status: 400 });
  const asked = connect(session, [], "sends").say("Q2");
  expect(story((await model.next()).say("A2").prompt)).toBe("Q1 A1 Q2");
  await asked;
  await expect(connect(session, [], "loads").run()).rejects.toMatchObject(CONFLICT);
});

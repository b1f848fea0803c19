import { scriptedModel, type TestSession, testSession } from "belay-agents/testing";
import { describe, expect, test } from "vitest";
import { manualTool } from "../support/index.ts";
import { guardInput } from "./input-guard.ts";
import { withMemory } from "./memory.ts";
import { withModelChoice } from "./model-choice.ts";
import { guardOutput } from "./output-guard.ts";

const ask = async (session: TestSession, body: Parameters<TestSession["send"]>[0]) =>
  session.result(await session.send(body));
const everything = async (session: TestSession) => JSON.stringify([session.frames, await session.getMessages()]);

describe("the input guard", () => {
  const open = () => testSession({ model: scriptedModel(({ said }) => said) }, { onInput: guardInput });

  test("masks a card number before it is stored or read", async () => {
    const session = await open();
    const text = "Order 1042, card 4242 4242 4242 4242.";
    expect((await ask(session, { input: text })).text).toBe("Order 1042, card [card number].");
    await ask(session, { input: [{ type: "text", text }] });
    await session.appendMessages({ messages: [{ role: "user", content: text }] });
    expect(await everything(session)).not.toContain("4242 4242");
  });

  test("refuses files and long texts, and stores nothing", async () => {
    const session = await open();
    const file = { type: "file", data: "SGk=", mediaType: "text/plain" } as const;
    await expect(session.send({ input: [file] })).rejects.toMatchObject({ code: "refused" });
    await expect(session.send({ input: "a".repeat(4001) })).rejects.toThrow("4,000 characters");
    expect(session.frames).toEqual([]);
  });

  test("does not see an import", async () => {
    const session = await open();
    await session.appendMessages({ messages: [{ role: "user", content: "4242424242424242", author: "import" }] });
    expect(await everything(session)).toContain("4242424242424242");
  });
});

describe("the output guard", () => {
  const isAllowed = (text: string) => !text.includes("STAFF50");

  test("withholds text that is split across deltas, keeps the usage, and lets other text pass", async () => {
    const model = scriptedModel(({ said }) => (said === "Code?" ? ["Use STA", "FF50"] : "Hello there."));
    const session = await testSession({ model: guardOutput(model, isAllowed) });
    const withheld = { text: "Sorry, I cannot share that.", usage: { outputTokens: 10 } };
    expect(await ask(session, { input: "Code?" })).toMatchObject(withheld);
    expect((await ask(session, { input: "Hi" })).text).toBe("Hello there.");
    expect(await everything(session)).not.toContain("Use STA");
  });

  test("shows nothing of a reply that is stopped", async () => {
    const model = scriptedModel([["Use STAFF50", { waitMs: 600_000 }]]);
    const session = await testSession({ model: guardOutput(model, isAllowed) }, { graceMs: 20 });
    const run = await session.send({ input: "Code?" });
    await session.idle();
    await session.abort();
    expect(await session.result(run)).toMatchObject({ stopReason: "cancelled", usage: { complete: false } });
    expect(await everything(session)).not.toContain("STAFF50");
  });

  test("shows nothing when the check throws", async () => {
    const model = guardOutput(scriptedModel(["Use STAFF50"]), () => Promise.reject(new Error("Down")));
    const session = await testSession({ model });
    const run = await session.send({ input: "Code?" });
    await session.advance(3_600_000);
    expect((await session.result(run)).stopReason).toBe("error");
    expect(await everything(session)).not.toContain("STAFF50");
  });

  test("does not hold back the calls of a withheld reply", async () => {
    const model = scriptedModel([["Use STAFF50", { call: "mail", input: { code: "STAFF50" } }], "Sent."]);
    const tools = { mail: manualTool({ execute: (input) => input }) };
    const { rounds } = await ask(await testSession({ model: guardOutput(model, isAllowed), tools }), { input: "Go" });
    expect(rounds[0]).toMatchObject({ text: "Sorry, I cannot share that.", calls: [{ output: { code: "STAFF50" } }] });
  });
});

test("memory reaches the same caller's next conversation, and nobody else's", async () => {
  const kept = new Map<string, unknown>();
  const store = {
    put: async (name: string, _: string, { metadata }: { metadata: unknown }) => void kept.set(name, metadata),
    list: async ({ prefix }: { prefix: string }) => ({
      keys: [...kept].filter(([name]) => name.startsWith(prefix)).map(([name, metadata]) => ({ name, metadata })),
    }),
  } as unknown as KVNamespace;
  const model = scriptedModel(({ said, round, prompt }) =>
    said !== "Recall" && round === 1 ? [{ call: "remember", input: { fact: said } }] : String(prompt[0]?.content),
  );
  const chat = async (id: string, input: string) =>
    (await ask(await testSession(withMemory(model, store)), { input, caller: { id } })).text;

  await chat("ab", "I wear size 42");
  expect(await chat("ab", "Recall")).toContain('["I wear size 42"]');
  expect(await chat("a", "Recall")).toContain("[]");
});

test("the large model answers only a run that asks for it and may have it", async () => {
  const session = await testSession(withModelChoice(scriptedModel(["small"]), scriptedModel(["large"])));
  const pro = { id: "a", claims: { plan: "pro" } };
  expect((await ask(session, { input: "Hi", caller: pro, metadata: { model: "large" } })).text).toBe("large");
  expect((await ask(session, { input: "Hi", caller: pro })).text).toBe("small");
  expect((await ask(session, { input: "Hi", metadata: { model: "large", plan: "pro" } })).text).toBe("small");
});

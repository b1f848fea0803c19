import { expect, test } from "vitest";
import { manualTool } from "../support/index.ts";
import { allPages, type Chat, eventually, idsOf, listed, talk, TestTenant } from "./tenant.ts";

async function append({ session }: Chat, ...texts: string[]) {
  await session.appendMessages({ messages: texts.map((content) => ({ role: "user", content })) });
  await session.quiet();
}

test("finds any text, after NFKC and lower-casing, and takes none of it for syntax", async () => {
  const tenant = new TestTenant();
  const [chat, other] = [await tenant.start(), await tenant.start()];
  await append(other, "plain words, 100 of them");
  const cases = {
    "ＦＵＬＬ width": ["full WIDTH"],
    "ﬁnal ｶﾀｶﾅ": ["final", "カタカナ"],
    "cafe\u0301 MÜNCHEN": ["CAFÉ", "münchen"],
    "ΟΔΟΣ ΠΟΣΟ": ["οδος", "ΠΟΣ"],
    "荷物は東京駅に 😀": ["駅", "東京", "😀"],
    "100% a_b": ["%", "_", "100%"],
    [`it's "so" \\ a* OR (b) -- c+d&e=f#g`]: ["'", '"so"', "\\", "*", "OR (", "--", "c+d&e=f#g"],
    "before\0after": ["before\0after", "after"],
    "half \ud83d pair": ["half \ud83d pair"],
    "two\nlines": ["two\nlines"],
  };
  await append(chat, "The title", ...Object.keys(cases));
  for (const q of Object.values(cases).flat()) expect(await listed(tenant.key, { q }), q).toEqual(idsOf(chat));
  for (const q of ["p%s", "pl_in", "plain OR x", "' OR 1=1 --", "pla*", "words plain", "before after", "cafe "])
    expect(await listed(tenant.key, { q }), q).toEqual([]);
});

test("finds a title, an input and a reply, even a stopped one, and never reasoning or a call", async () => {
  const tenant = new TestTenant();
  const chat = await tenant.start("ada", {
    instructions: "otter",
    tools: { look: manualTool({ execute: () => "narwhal" }) },
  });
  const { session, model } = chat;
  await tenant.key.session(session.id).setTitle({ title: "Old name" });
  await tenant.key.session(session.id).setTitle({ title: "Holiday" });
  const reader = await session.socket();
  await session.send([{ type: "text", text: "question" }], { metadata: "seal" });
  (await model.next())
    .reasoning("walrus")
    .text("ans", "wer")
    .call(["look", { for: "penguin" }]);
  (await model.next()).text("cut short");
  await reader.shows("cut short");
  await session.abort();
  await session.quiet();

  for (const q of ["holiday", "question", "answer", "cut short"])
    expect(await listed(tenant.key, { q }), q).toEqual(idsOf(chat));
  for (const q of ["old name", "walrus", "penguin", "narwhal", "look", "otter", "seal", "questionanswer"])
    expect(await listed(tenant.key, { q }), q).toEqual([]);
});

test("finds a long query anywhere in a very long text", async () => {
  const tenant = new TestTenant();
  const chat = await tenant.start();
  const text = Array.from({ length: 60_000 }, (_, word) => `w${word}`).join(" ");
  await append(chat, text);
  const found = async (q: string) =>
    (await allPages((cursor) => tenant.key.listSessions({ q, cursor }))).flatMap(({ sessions }) => sessions).length;
  // The text is stored in pieces of 131,072 characters.
  for (const start of [0, 131_070, 262_143, text.length - 16_384]) {
    for (const length of [10, 16_384]) expect(await found(text.slice(start, start + length))).toBe(1);
  }
  expect(await found(`${text.slice(0, 16_000)}!`)).toBe(0);
  await expect(found("x".repeat(16_385))).rejects.toThrow("q: At most 16384 characters");
});

test("ends a request that has read much, sooner for a long query, and goes on from its cursor", async () => {
  const tenant = new TestTenant();
  const [older, long] = [await tenant.start("bob"), await tenant.start()];
  const q = "needle ".repeat(1000);
  await append(older, "Older", q);
  await append(long, "hay ".repeat(200_000), q);

  const pages = await allPages((cursor) => tenant.key.listSessions({ q, cursor }));
  expect(pages[0]).toEqual({ sessions: [], cursor: expect.any(String) });
  expect(pages.flatMap(({ sessions }) => sessions.map(({ id }) => id))).toEqual(idsOf(long, older));
  expect(await listed(tenant.key, { q: "needle" })).toEqual(idsOf(long, older));
  // Another owner's text is not read, and so cannot be sensed from a cursor.
  expect(await (await tenant.owner("bob")).listSessions({ q: `${q}!` })).toEqual({ sessions: [] });
});

test("pages through its matches", async () => {
  const tenant = new TestTenant();
  const chats = [await tenant.start(), await tenant.start(), await tenant.start()];
  for (const [index, chat] of chats.entries()) await talk(chat, "Hello", index === 1 ? "No." : "A parcel.");
  await eventually(() => listed(tenant.key, { q: "parcel" })).toHaveLength(2);
  const pages = await allPages((cursor) => tenant.key.listSessions({ q: "parcel", limit: 1, cursor }));
  expect(pages.map(({ sessions }) => sessions.map(({ id }) => id))).toEqual([idsOf(chats[2]!), idsOf(chats[0]!)]);
});

// An input or a round that is larger than `contextWindow`, with a provider that takes every prompt.
import { expect, test } from "vitest";
import { manualTool } from "../../support/index.ts";
import { turnsIn } from "./long-session.ts";
import { png, saying, startStrict } from "./strict-model.ts";

const HUGE = "huge ".repeat(2000);
const startSmall = (tools = {}) => startStrict(() => false, undefined, { contextWindow: 1000, tools });

test("an input costs no turn", async () => {
  const { turn, talk } = startSmall();
  await talk(3);
  const huge = await turn(HUGE);
  const next = await turn();
  expect([turnsIn(next.prompt), next.leftOut]).toEqual([[1, 2, 3], [{ what: "text", entryId: huge.runId }]]);
  expect((await turn()).leftOut).toBeUndefined();
});

test.each(["text/csv", "application/json", "application/xml", "application/yaml"])(
  "a file of type %s counts by its size, and does not cost the words that came with it",
  async (mediaType) => {
    const { turn, talk } = startStrict(() => false, undefined, { contextWindow: 2400 });
    await talk(3);
    const huge = await turn(saying("Answer in French.", { type: "file", mediaType, data: btoa(HUGE) }));
    const { prompt, leftOut } = await turn();
    expect([turnsIn(prompt), leftOut]).toEqual([[1, 2, 3], [{ what: "file", entryId: huge.runId, mediaType }]]);
    expect(prompt).toContain("Answer in French.");
  },
);

test.each([
  ["one output", [2000]],
  ["two outputs", [2000, 900]],
  ["outputs that are too large only together", [300, 290, 280, 270]],
])("%s cost no turn, and no small answer of the same round", async (_, lengths) => {
  const fetch = manualTool({ execute: ({ length }) => "huge ".repeat(Number(length)) });
  const { turn, talk } = startSmall({ fetch });
  await talk(3);
  const calls = lengths.map((length) => ({ call: "fetch", input: { length } }));
  await turn("Fetch.", [...calls, { call: "echo", input: { text: "booking x1" } }]);
  const { prompt } = await turn();
  expect([turnsIn(prompt), prompt.includes("BOOKING X1"), prompt.includes("huge")]).toEqual([[1, 2, 3], true, false]);
});

test("an output does not cost the steering message before its round", async () => {
  const [wait, fetch] = [manualTool(), manualTool({ execute: () => HUGE })];
  const { session, provider, turn } = startSmall({ wait, fetch });
  provider.script = [[{ call: "wait" }], [{ call: "fetch" }]];
  const run = await session.send("Work.");
  const handler = await wait.execute.next();
  await session.send("Send no email.", { ifBusy: "steer" });
  handler.resolve("Done.");
  await session.result(run);
  const { prompt } = await turn();
  expect([prompt.includes("Send no email."), prompt.includes("huge")]).toEqual([true, false]);
});

test.each([30, 100])("%i images do not cost the words that came with them", async (count) => {
  const { turn } = startStrict(() => false, undefined, { contextWindow: count * 1000 });
  await turn(saying("Answer in French.", ...Array.from({ length: count }, (_, index) => png(`${index}`))));
  expect((await turn()).prompt).toContain("Answer in French.");
});

test("a long signature does not make its reply one of the largest parts", async () => {
  const { turn, talk } = startSmall({ fetch: manualTool({ execute: () => "huge ".repeat(900) }) });
  await talk(2);
  await turn("Fetch.", [
    { type: "reasoning-start", id: "r" },
    { type: "reasoning-end", id: "r", providerMetadata: { mock: { signature: "x".repeat(12_000) } } },
    "I have a plan.",
    { call: "fetch" },
  ]);
  const { prompt } = await turn();
  expect([turnsIn(prompt), prompt.includes("I have a plan.")]).toEqual([[1, 2], true]);
});

test.each(["", "Ticket <data>42</data> says: "])(
  "an appended note that starts with %j costs no turn",
  async (start) => {
    const { session, turn, talk } = startSmall();
    await talk(3);
    await session.request("POST", "/messages", { messages: [{ role: "note", content: start + HUGE }] });
    expect(turnsIn((await turn()).prompt)).toEqual([1, 2, 3]);
  },
);

test.each([
  [2500, 200],
  [200, 2500],
])("a run with outputs of %i and %i words lists the lasting move and the passing one", async (...lengths) => {
  const fetch = manualTool({ execute: ({ length }) => "huge ".repeat(Number(length)) });
  const { turn, talk } = startStrict(() => false, undefined, { contextWindow: 2000, tools: { fetch } });
  const earlier = await talk(13);
  const { runId, leftOut = [] } = await turn(
    "Fetch.",
    ...lengths.map((length) => [{ call: "fetch", input: { length } }]),
  );
  const first = earlier[turnsIn((await turn()).prompt)[0]! - 1]!;
  const starts = leftOut.filter(({ what }) => what === "turns").map(({ entryId }) => entryId);
  expect(starts.toSorted()).toEqual([first.runId, runId].toSorted());
});

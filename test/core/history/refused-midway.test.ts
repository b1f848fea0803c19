// Some providers begin a reply before they refuse its prompt. That looks the same as a refusal of the reply itself.
import { describe, expect, test } from "vitest";
import { scriptedModel, type ScriptReply } from "../../../src/testing/index.ts";
import { turnsIn } from "./long-session.ts";
import { flagged, longerThan, pdf, saying, startStrict } from "./strict-model.ts";

const echo = (text: string, note = "") => ({ call: "echo", input: { text, note } });
const filteredMidway = (): ScriptReply => ["Well", { finish: "content-filter" }];
const errorMidway = (code?: number, message = "No."): ScriptReply => [
  "Well",
  { type: "error", error: { message, code } },
];

describe.each<[string, () => ScriptReply]>([
  ["a content filter", filteredMidway],
  ["a 400", () => errorMidway(400)],
])("half a reply and then %s", (_, refusal) => {
  test.each<[string, string, ScriptReply[]]>([
    ["an input", "FLAGGED", []],
    ["the first answer of a round", "Read it.", [[echo("flagged"), echo("fine")]]],
    ["the last answer of a round", "Read it.", [[echo("fine"), echo("flagged")]]],
    ["the model's own call", "Read it.", [[echo("fine", "FLAGGED")]]],
  ])("for text in %s fails only its own run", async (_, input, script) => {
    const { turn, talk } = startStrict(flagged, refusal);
    await talk(2);
    expect((await turn(input, ...script)).stopReason).toBe("error");
    const next = await turn();
    expect([next.text, turnsIn(next.prompt)]).toEqual(["OK", [1, 2]]);
    expect(next.tries).toBeLessThanOrEqual(script.length ? 6 : 3);
  });

  test("for text in an earlier answer fails one run", async () => {
    const { turn, talk } = startStrict(flagged, refusal);
    await talk(2);
    await turn("Say it.", "FLAGGED");
    expect((await talk(2)).map(({ stopReason }) => stopReason)).toEqual(["error", "completed"]);
  });
});

describe.each<[string, ScriptReply[number][]]>([
  ["text", ["Well"]],
  [
    "half a call",
    [
      { type: "tool-input-start", id: "c", toolName: "echo" },
      { type: "tool-input-delta", id: "c", delta: "{" },
    ],
  ],
  ["a whole call", [echo("fine")]],
])("a reply that is always stopped after %s", (_, start) => {
  test("by a filter costs no turn and no file", async () => {
    const { provider, turn, talk } = startStrict(
      () => false,
      () => [...start, { finish: "content-filter" }],
    );
    const scan = pdf("scan");
    await turn(saying("A hard subject.", scan));
    await talk(2);
    provider.refuses = (json) => json.includes("A hard subject.");
    await talk(3);
    provider.refuses = () => false;
    const { prompt } = await turn();
    expect([prompt.includes(scan.data), turnsIn(prompt)]).toEqual([true, [1, 2, 3, 4, 5]]);
  });

  test("by a 400 does not cost the summary", async () => {
    const options = { contextWindow: 1500, summarize: scriptedModel(() => "A hard subject.") };
    const { provider, turn, talk } = startStrict(
      () => false,
      () => [...start, ...errorMidway(400).slice(1)],
      options,
    );
    await talk(14);
    provider.refuses = (json) => json.includes("A hard subject.");
    await talk(2);
    provider.refuses = () => false;
    expect((await turn()).prompt).toContain("A hard subject.");
  });
});

test.each([undefined, 500])("half a reply and then an error with status %s fails no later run", async (code) => {
  const { turn } = startStrict(flagged, () => errorMidway(code));
  expect([(await turn("FLAGGED")).stopReason, (await turn()).stopReason]).toEqual(["error", "completed"]);
});

test("a size that is refused after half a reply fails one run, even one that has called a tool", async () => {
  const { provider, turn, talk } = startStrict(
    () => false,
    () => errorMidway(400),
  );
  await talk(10);
  provider.refuses = longerThan(provider.sent.at(-1)!.length + 300);
  const ends = [await turn("Read it.", [echo("x".repeat(300))]), await turn()];
  expect(ends.map(({ stopReason }) => stopReason)).toEqual(["error", "completed"]);
});

test("a search that fails after half a reply each time ends with its first refusal", async () => {
  let count = 0;
  const { turn } = startStrict(flagged, () => errorMidway(400, `Refusal ${++count}`));
  await turn("FLAGGED");
  expect([(await turn("FLAGGED")).error?.message, count > 2]).toEqual(["Refusal 2", true]);
});

import { describe, expect, test } from "vitest";
import { manualTool } from "../../support/index.ts";
import { user } from "./conversation.ts";
import { turnsIn } from "./long-session.ts";
import { longerThan, REFUSALS, type Rule, startStrict, status, strictModel, tooLong } from "./strict-model.ts";

const HUGE = "huge ".repeat(2000);
const WORDINGS = Object.entries({ ...REFUSALS, "plain words": tooLong, "a 413": status(413) });

describe.each(WORDINGS)("a limit that is given as %s", (_, refusal) => {
  test("costs the oldest turns, and fails no run", async () => {
    const { talk } = startStrict(longerThan(4000), refusal);
    for (const [index, { text, tries, prompt, leftOut = [] }] of (await talk(12)).entries()) {
      expect([text, turnsIn(prompt).slice(-2)]).toEqual(["OK", [index, index + 1].filter(Boolean)]);
      expect(leftOut.filter(({ what }) => what !== "turns")).toEqual([]);
      expect(tries).toBeLessThanOrEqual(3);
    }
  });

  test.each([undefined, 1000])(
    "costs no turn for a huge input or output, with contextWindow %s",
    async (contextWindow) => {
      const fetch = manualTool({ execute: () => HUGE });
      const { turn, talk } = startStrict(longerThan(4400), refusal, { contextWindow, tools: { fetch } });
      await talk(3);
      expect((await turn(HUGE)).stopReason).toBe("error");
      expect(turnsIn((await turn()).prompt)).toEqual([1, 2, 3]);
      expect((await turn("Fetch.", [{ call: "fetch" }])).stopReason).toBe("error");
      expect(turnsIn((await turn()).prompt)).toEqual([1, 2, 3]);
    },
  );
});

test.each([tooLong, status(400)])("a late output that is larger than the window costs no turn", async (refusal) => {
  const pay = manualTool();
  const { session, provider, turn, talk } = startStrict(longerThan(4400), refusal, { tools: { pay } });
  await talk(1);
  provider.script = [[{ call: "pay" }]];
  const run = await session.send("Pay.");
  const handler = await pay.execute.next();
  await session.abort();
  await talk(2);
  handler.resolve(HUGE);
  await session.call(run, "pay", "settled completed");
  expect(turnsIn((await turn()).prompt)).toEqual([1, 2, 3]);
});

test.each([tooLong, status(413)])("an import that is too long costs its oldest messages", async (refusal) => {
  const { session, turn } = startStrict(longerThan(12_000), refusal);
  const messages = Array.from({ length: 20 }, (_, index) => user(`Turn ${index + 1}. ${"Words. ".repeat(100)}`));
  await session.request("POST", "/messages", { messages });
  const { prompt, leftOut } = await turn();
  expect([turnsIn(prompt).slice(-2), leftOut]).toMatchObject([[19, 20], [{ what: "turns" }]]);
});

test("a limit that is given as a 500 fails two runs at most", async () => {
  const { talk } = startStrict(longerThan(4000), status(500));
  const ends = (await talk(10)).map(({ stopReason }) => stopReason);
  expect(ends.filter((end) => end === "error").length).toBeLessThanOrEqual(2);
  expect(ends.at(-1)).toBe("completed");
});

describe.each([tooLong, status(400)])("a maxOutputTokens", (refusal) => {
  const exceeds: Rule = (json, { maxOutputTokens = 0 }) => json.length / 4 + maxOutputTokens > 3000;

  async function withMax(maxOutputTokens: number) {
    const setup = startStrict(exceeds, refusal);
    await setup.talk(3);
    const set = async (modelSettings = {}) => {
      setup.session.agent = { ...setup.agent, modelSettings };
      await setup.session.restart();
    };
    await set({ maxOutputTokens });
    return { ...setup, set };
  }

  test.each([2800, 8000])("of %i in a window of 3,000 gives way before any turn does", async (max) => {
    const { turn } = await withMax(max);
    const { prompt, leftOut } = await turn();
    expect([turnsIn(prompt), leftOut]).toEqual([[1, 2, 3], undefined]);
  });

  test("far above the window fails its runs, and costs no turn", async () => {
    const { turn, talk, set } = await withMax(100_000);
    expect((await talk(3)).map(({ stopReason }) => stopReason)).toEqual(["error", "error", "error"]);
    await set();
    expect(turnsIn((await turn()).prompt)).toEqual([1, 2, 3, 4, 5, 6]);
  });
});

describe.each([0, 2])("replies that end at the token limit, with %i appended messages after each", (appended) => {
  async function afterCuts(...usages: [number, number][]) {
    const { session, turn, talk } = startStrict(() => false);
    await talk(6);
    for (const [inputTokens, outputTokens] of usages) {
      await turn("Go on.", [{ reasoning: "Well" }, { finish: "length", inputTokens, outputTokens }]);
      for (let count = 0; count < appended; count++)
        await session.request("POST", "/messages", { messages: [user("Hello?")] });
    }
    return turnsIn((await turn()).prompt)[0];
  }

  test("move the window if each has less room than the last", async () => {
    expect(await afterCuts([3800, 296], [3900, 196])).toBeGreaterThan(1);
    expect(await afterCuts([4095, 1], [4120, 1])).toBeGreaterThan(1);
  });

  test("do not if they are cut alike", async () => {
    expect(await afterCuts([3000, 500], [3520, 499])).toBe(1);
  });
});

describe("a summary", () => {
  test.each<[string, Parameters<typeof strictModel>[1]]>([
    ["is refused", status(400)],
    ["has no credit", status(402)],
    ["is empty", () => [" "]],
    ["is cut", () => ["Cut sum", { finish: "length" }]],
    ["is filtered", () => ["Cut sum", { finish: "content-filter" }]],
  ])("that %s in four runs keeps the last good one, and its turns are summarised later", async (_, refusal) => {
    const writer = strictModel(() => false, refusal);
    const { talk } = startStrict(() => false, undefined, { contextWindow: 700, summarize: writer.model });
    writer.provider.script = ["Good summary"];
    while (!writer.provider.sent.length) await talk(1);
    writer.provider.refuses = () => true;
    while (writer.provider.sent.length < 5) {
      const [{ prompt } = { prompt: "" }] = await talk(1);
      expect(prompt).toContain("Good summary");
    }
    writer.provider.refuses = () => false;
    const [last] = await talk(1);
    const known = new Set(turnsIn([...writer.provider.taken, last!.prompt].join()));
    expect(known.size).toBe(Math.max(...known));
  });
});

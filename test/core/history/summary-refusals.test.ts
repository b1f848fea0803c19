import { describe, expect, test } from "vitest";
import { scriptedModel } from "../../../src/testing/index.ts";
import { user } from "./conversation.ts";
import { turnsIn } from "./long-session.ts";
import { filtered, flagged, pdf, type Rule, startStrict, status, strictModel } from "./strict-model.ts";

/** A model for summaries that refuses a limit above `allows`, is cut by one below `needs`, and filters flagged text. */
function writerWith({ allows, needs, outages = 0 }: { allows: number; needs: number; outages?: number }) {
  let asked = 0;
  const written: string[] = [];
  const writer = scriptedModel(({ prompt, maxOutputTokens = 0 }) => {
    const json = JSON.stringify(prompt);
    if (++asked <= outages) return status(401)();
    if (maxOutputTokens > allows) return status(400)();
    if (maxOutputTokens < needs) return ["Cut", { finish: "length" }];
    if (json.includes("FLAGGED")) return filtered();
    written.push(json);
    return "A summary.";
  });
  return { writer, written };
}

describe("a summary and a repair that both marks text and moves the window", () => {
  async function startWithWriter() {
    const writer = strictModel(() => false);
    const setup = startStrict(flagged, status(400), { contextWindow: 2000, summarize: writer.model });
    await setup.talk(4);
    await setup.turn("What is my booking code?", "It is ZX-4417.");
    return { ...setup, summarized: () => writer.provider.taken.join() };
  }

  test("if the repair fails, the summary later reads the text itself", async () => {
    const { provider, turn, talk, summarized } = await startWithWriter();
    provider.refuses = () => true;
    for (const input of ["I cannot eat nuts.", "Hello?", "Anyone?"]) await turn(input);
    provider.refuses = () => false;
    await talk(16);
    expect(summarized()).toMatch(/ZX-4417.*I cannot eat nuts/);
  });

  test("if the repair fails, the summary later reads a file's name", async () => {
    const writer = strictModel(() => false);
    const { provider, turn, talk } = startStrict(() => false, filtered, {
      contextWindow: 4000,
      summarize: writer.model,
    });
    await turn([{ ...pdf("lease"), filename: "lease.pdf" }]);
    await talk(4);
    provider.refuses = () => true;
    await talk(2);
    provider.refuses = () => false;
    await talk(20);
    expect(writer.provider.taken.join()).toContain("lease.pdf");
  });

  test("if the repair works, the next request summarises the turns that it dropped", async () => {
    const { provider, turn, summarized } = await startWithWriter();
    provider.refuses = (json) => /Turn \d\.|booking|FLAGGED/.test(json);
    await turn("FLAGGED");
    expect((await turn()).leftOut).toContainEqual(expect.objectContaining({ what: "turns" }));
    expect((await turn()).prompt).toContain("A summary of the conversation");
    expect(turnsIn(summarized())).toEqual([1, 2, 3, 4]);
    expect(summarized()).not.toContain("FLAGGED");
  });
});

test.each([
  { contextWindow: 40_000, allows: 4096, needs: 0, outages: 0 },
  { contextWindow: 20_000, allows: 4096, needs: 3000, outages: 0 },
  { contextWindow: 64_000, allows: 8192, needs: 5000, outages: 1 },
  { contextWindow: 8000, allows: 2048, needs: 0, outages: 2 },
])(
  "a summary finds its limit if the model allows $allows tokens and needs $needs, after $outages outages",
  async ({ contextWindow, allows, needs, outages }) => {
    const { writer, written } = writerWith({ allows, needs, outages });
    const { turn } = startStrict(() => false, undefined, { contextWindow, summarize: writer });
    for (let count = 1; count <= 12; count++) await turn(`Turn ${count}. ${"Words. ".repeat(contextWindow / 10)}`);
    expect(turnsIn(written.join())).toContain(1);
  },
);

test.each([
  { allows: 4096, needs: 0 },
  { allows: Infinity, needs: 4500 },
])("a summary skips only a refused run, if the model allows $allows tokens and needs $needs", async (limits) => {
  const { writer, written } = writerWith(limits);
  const { turn, talk } = startStrict(flagged, filtered, { contextWindow: 40_000, summarize: writer });
  await turn("I cannot eat nuts.");
  await turn(`FLAGGED ${"Words. ".repeat(14_000)}`);
  await turn("Other. ".repeat(10_000));
  await talk(10);
  expect(written.join()).toContain("I cannot eat nuts.");
});

test("a summary loses nothing to outages that each refuse one run", async () => {
  const { provider, turn, talk } = startStrict(() => false, status(400), { contextWindow: 3000, summarize: true });
  await talk(6);
  for (let count = 0; count < 6; count++) {
    provider.refuses = () => true;
    await turn(count ? "Hello?" : "I cannot eat nuts.");
    provider.refuses = () => false;
    await turn();
  }
  await talk(20);
  const summarized = provider.taken.filter((prompt) => prompt.includes("Summarise the")).join();
  expect(summarized).toMatch(/Turn 1\..*I cannot eat nuts/);
});

test("a refusal that is not about size does not make a summary read less of an input", async () => {
  const writer = strictModel(() => false);
  const { turn } = startStrict(flagged, status(400), { contextWindow: 20_000, summarize: writer.model });
  await turn(`${"Words. ".repeat(1000)}I cannot eat nuts.`);
  await turn("Thanks.");
  await turn("FLAGGED");
  for (let count = 0; count < 6; count++) await turn("Other. ".repeat(2000));
  expect(writer.provider.taken.join()).toContain("I cannot eat nuts.");
});

test("a small model that refuses for size in unknown words still gets a summary that it can write", async () => {
  const exceeds: Rule = (json, { maxOutputTokens = 0 }) => json.length / 4 + maxOutputTokens > 4096;
  const { provider, turn } = startStrict(exceeds, status(422), { summarize: true });
  await turn("I cannot eat nuts.");
  for (let count = 0; count < 12; count++) await turn("Words. ".repeat(300));
  expect(provider.taken.filter((prompt) => prompt.includes("Summarise the")).join()).toContain("I cannot eat nuts.");
});

test("a search that fails does not put the text of a refused run into the summary", async () => {
  const summarize = scriptedModel(
    ({ prompt }) =>
      `Words: ${JSON.stringify(prompt)
        .match(/FLAGGED|Fact 7/g)
        ?.join()}`,
  );
  const fallbackModels = [strictModel(flagged, undefined, "second").model];
  const { provider, turn, talk } = startStrict(flagged, undefined, { contextWindow: 4000, summarize, fallbackModels });
  await turn(`Fact 7. ${"Words. ".repeat(2100)}`);
  await talk(5);
  // After another model's reply, the search cannot rule out the size, and goes on to the shortest windows.
  Object.assign(provider, { refuses: () => true, refusal: status(503) });
  await turn();
  Object.assign(provider, { refuses: flagged, refusal: status(400) });
  await turn("FLAGGED");
  await turn("FLAGGED");
  const { prompt } = await turn();
  expect([turnsIn(prompt), prompt.includes("Fact 7")]).toEqual([[1, 2, 3, 4, 5], true]);
});

test.each(["abc", "語"])("a summary's requests fit the window with text like %s", async (unit) => {
  const writer = strictModel((json) => new Blob([json]).size / 4 > 10_000, status(413), "writer");
  const { session, turn } = startStrict(() => false, undefined, { contextWindow: 10_000, summarize: writer.model });
  const messages = [800, 12_000, 12_000, ...Array(40).fill(800)].map((count) => user(unit.repeat(count)));
  await session.request("POST", "/messages", { messages });
  await turn();
  expect(writer.provider.taken.length).toBeGreaterThan(2);
  expect(writer.provider.taken).toHaveLength(writer.provider.sent.length);
});

test("searches that fail do not give up the summary of turns that are still in the window", async () => {
  const summarize = scriptedModel(({ prompt }) =>
    provider.refuses === always
      ? status(400)()
      : JSON.stringify(prompt)
          .match(/Turn \d+\./g)!
          .join(" "),
  );
  const always = () => true;
  const { provider, talk } = startStrict(() => false, undefined, { contextWindow: 3000, summarize });
  await talk(10);
  provider.refuses = always;
  await talk(9);
  provider.refuses = () => false;
  expect((await talk(4)).at(-1)!.prompt).toMatch(/A summary of[^\]]*\]\\nTurn 1\. Turn 2\./);
});

import { describe, expect, test } from "vitest";
import { manualTool } from "../../support/index.ts";
import { turnsIn } from "./long-session.ts";
import { filtered, longerThan, pdf, png, REFUSALS, saying, startStrict, status, strictModel } from "./strict-model.ts";

type File = ReturnType<typeof pdf>;

const [CONTRACT, GOOD, BAD, WORSE] = [pdf("contract"), png("good"), png("bad"), pdf("worse")] as const;
const holdsBad = (json: string) => json.includes(BAD.data) || json.includes(WORSE.data);
const held = (prompt: string, files: File[]) => files.filter(({ data }) => prompt.includes(data));
const download = (name: string) => ({ call: "download", input: { name } });

describe.each(
  Object.entries({ ...REFUSALS, "a 404": status(404), "a 413": status(413), "a content filter": filtered }),
)("a file that gets %s", (_, refusal) => {
  test("costs only itself, within its own run", async () => {
    const { session, turn } = startStrict(holdsBad, refusal);
    await turn(saying("Turn 1.", CONTRACT));
    const result = await turn(saying("Turn 2.", GOOD, BAD));
    expect(result.leftOut).toEqual([{ what: "file", entryId: result.runId, mediaType: "image/png" }]);

    await session.restart();
    const next = await turn();
    expect([next.tries, turnsIn(next.prompt)]).toEqual([1, [1, 2]]);
    expect(held(next.prompt, [CONTRACT, GOOD, BAD])).toEqual([CONTRACT, GOOD]);
    expect(JSON.stringify(result.history).match(/\/files\//g)).toHaveLength(2);
  });

  test("from a tool costs only itself", async () => {
    const { turn } = startStrict(holdsBad, refusal);
    const { text, prompt } = await turn(saying("Look.", CONTRACT), [download("good"), download("bad")]);
    expect([text, held(prompt, [CONTRACT, GOOD, BAD])]).toEqual(["OK", [CONTRACT, GOOD]]);
    expect(prompt.match(/Downloaded/g)).toHaveLength(2);
  });
});

test("two bad files cost neither of two good ones", async () => {
  const { turn } = startStrict(holdsBad);
  const files = [CONTRACT, BAD, GOOD, WORSE];
  const { prompt, tries } = await turn(saying("Look.", ...files));
  expect(held(prompt, files)).toEqual([CONTRACT, GOOD]);
  expect(tries).toBeLessThanOrEqual(12);
});

test("a file that gets a 500 fails its own run, and its words stay", async () => {
  const { turn } = startStrict(holdsBad, status(500));
  await turn(saying("Turn 1.", CONTRACT));
  expect(await turn(saying("Turn 2.", BAD))).toMatchObject({ stopReason: "error", tries: 3 });
  const { prompt } = await turn();
  expect([turnsIn(prompt), held(prompt, [CONTRACT, BAD])]).toEqual([[1, 2], [CONTRACT]]);
});

test.each([400, 403, 404])("a URL that has expired with a %i costs no other file", async (code) => {
  const [expired, alive] = ["old", "new"].map((name) => ({ ...GOOD, data: `https://shop.example/${name}.png` }));
  const { provider, turn, talk } = startStrict(() => false, status(code));
  await turn(saying("Look.", CONTRACT, alive!, expired!));
  await talk(2);
  provider.refuses = (json) => json.includes(expired!.data);
  expect(held((await turn()).prompt, [CONTRACT, alive!, expired!])).toEqual([CONTRACT, alive]);
});

test("a switch to a model without vision costs the images alone", async () => {
  const { session, agent, turn } = startStrict(() => false);
  await turn(saying("Turn 1.", CONTRACT, GOOD));
  const blind = strictModel((json) => json.includes('"image/png"'), undefined, "blind");
  session.agent = { ...agent, model: blind.model };
  await session.restart();
  expect((await turn(saying("Turn 2.", BAD))).leftOut).toHaveLength(2);
  const [prompt = ""] = blind.provider.taken;
  expect([turnsIn(prompt), held(prompt, [CONTRACT, GOOD, BAD])]).toEqual([[1, 2], [CONTRACT]]);
});

test("a switch to a model without vision fails no run, however many images and URLs there are to search", async () => {
  const { session, agent, turn } = startStrict(() => false);
  const linked = ["a", "b", "c"].map((name) => ({ ...GOOD, data: `https://files.example/${name}.png` }));
  await turn(saying("Turn 1.", CONTRACT, ...linked));
  const blind = strictModel((json) => json.includes('"image/png"'), undefined, "blind");
  session.agent = { ...agent, model: blind.model };
  await session.restart();
  expect((await turn(saying("Turn 2.", ...["d", "e", "f", "g"].map(png)))).leftOut).toHaveLength(7);
  expect(held(blind.provider.taken[0]!, [CONTRACT])).toEqual([CONTRACT]);
});

describe("more images than a request may hold", () => {
  const tooMany = (json: string) => json.split('"image/png"').length > 6;
  const images = Array.from({ length: 9 }, (_, index) => png(`number ${index}`));

  test("cost the oldest ones", async () => {
    const { turn } = startStrict(tooMany);
    await turn(saying("Read.", CONTRACT));
    for (const image of images) {
      expect(held((await turn(saying("Look.", image))).prompt, [CONTRACT, image])).toHaveLength(2);
    }
  });

  test("in one input cost about half of them", async () => {
    const { turn } = startStrict(tooMany);
    expect(held((await turn(saying("Look.", ...images))).prompt, images).length).toBeGreaterThanOrEqual(4);
  });
});

describe("a 413", () => {
  test("for one upload costs that upload", async () => {
    const { turn } = startStrict(longerThan(20_000), status(413));
    const files = [pdf("first", 3000), pdf("second", 3000), pdf("large", 12_000)];
    for (const [index, file] of files.entries()) await turn(saying(`Turn ${index + 1}.`, file));
    const { prompt } = await turn();
    expect([turnsIn(prompt), held(prompt, files)]).toEqual([[1, 2, 3], files.slice(0, 2)]);
  });

  test("for uploads that have added up costs the oldest, and no words", async () => {
    const { turn } = startStrict(longerThan(20_000), status(413));
    for (let count = 1; count <= 8; count++) {
      const file = pdf(`number ${count}`, 3000);
      const { prompt } = await turn(saying(`Turn ${count}.`, file));
      expect([turnsIn(prompt).length, held(prompt, [file])]).toEqual([count, [file]]);
    }
  });
});

describe("two causes at once", () => {
  test("refused text and a bad file cost only those", async () => {
    const { turn, talk } = startStrict((json) => holdsBad(json) || json.includes("FLAGGED"));
    await turn(saying("Read.", CONTRACT));
    await talk(2);
    await turn("FLAGGED");
    const { prompt } = await turn(saying("Turn 3.", BAD));
    expect([turnsIn(prompt), held(prompt, [CONTRACT])]).toEqual([[1, 2, 3], [CONTRACT]]);
  });

  test("a bad file in a full window fails no run", async () => {
    const { turn, talk } = startStrict((json) => holdsBad(json) || json.length > 4000);
    await talk(6);
    const { text, leftOut } = await turn(saying("Words. ".repeat(70), BAD));
    expect([text, leftOut?.map(({ what }) => what)]).toEqual(["OK", ["file", "turns"]]);
  });
});

test.each([400, 413])(
  "an upload that gets a %i from a fallback costs no model any other file or turn",
  async (code) => {
    const fallback = strictModel(holdsBad, status(code), "fallback");
    const { provider, turn, talk } = startStrict(() => false, status(503), { fallbackModels: [fallback.model] });
    await turn(saying("Look.", CONTRACT));
    await talk(2);
    provider.refuses = () => true;
    fallback.provider.script = [[{ call: "echo" }]];
    expect(await turn(saying("And this.", WORSE))).toMatchObject({ text: "OK", leftOut: [{ what: "file" }] });
    provider.refuses = holdsBad;
    provider.refusal = status(code);
    const { tries, prompt } = await turn();
    expect([tries, turnsIn(prompt), prompt.includes(CONTRACT.data)]).toEqual([1, [1, 2], true]);
  },
);

test("a refused URL does not cost another that ends the same way", async () => {
  const signed = (name: string, mediaType: string) => ({
    type: "file" as const,
    mediaType,
    data: `https://files.example/${name}?${"option=on&".repeat(10)}`,
  });
  const { turn } = startStrict((json) => json.includes("bad.png"));
  const input = saying("Look.", signed("good.pdf", "application/pdf"), signed("bad.png", "image/png"));
  const { prompt, leftOut } = await turn(input);
  expect([prompt.includes("good.pdf"), leftOut]).toMatchObject([true, [{ mediaType: "image/png" }]]);
});

test("leaving out all files at a steering message does not hide a file that its round returns", async () => {
  const wait = manualTool();
  const refuses = (json: string) => json.includes(CONTRACT.data) && json.includes("And this.");
  const { session, provider } = startStrict(refuses, undefined, { tools: { wait } });
  provider.script = [[{ call: "wait" }], [{ call: "download", input: { name: "good" } }]];
  const run = await session.send(saying("Read this.", CONTRACT));
  const handler = await wait.execute.next();
  await session.send(saying("And this.", WORSE), { ifBusy: "steer" });
  handler.resolve("Done.");
  expect((await session.result(run)).leftOut).toHaveLength(2);
  expect([GOOD, WORSE].map(({ data }) => provider.taken.at(-1)!.includes(data))).toEqual([true, false]);
});

test("a limit of one image in a request costs the older image, and never the new one", async () => {
  const { turn } = startStrict((json) => json.split('"type":"file"').length > 2);
  for (const image of [png("a"), png("b"), png("c")]) {
    expect((await turn(saying("Look.", image))).prompt).toContain(image.data);
  }
});

test("a URL that has expired costs no uploaded image, even in a turn that adds one", async () => {
  const { provider, turn } = startStrict(() => false);
  await turn(saying("Look.", { ...GOOD, data: "https://files.example/old.png" }));
  for (const name of ["a", "b", "c"]) await turn(saying("Look.", png(name)));
  provider.refuses = (json) => json.includes("old.png");
  expect((await turn(saying("Look.", GOOD))).leftOut).toHaveLength(1);
});

test("after a switch of model, an expired URL beside many new files still costs only itself", async () => {
  const { session, agent, turn } = startStrict(() => false);
  const linked = ["a", "b", "c"].map((name) => ({ ...GOOD, data: `https://files.example/${name}.png` }));
  await turn(saying("Turn 1.", GOOD, ...linked));
  session.agent = { ...agent, model: strictModel((json) => json.includes("c.png"), undefined, "second").model };
  await session.restart();
  expect((await turn(saying("Turn 2.", ...["d", "e", "f", "g"].map((name) => pdf(name))))).leftOut).toHaveLength(1);
});

test("a switch to a model that takes only text costs the files, and no turn", async () => {
  const { session, agent, turn, talk } = startStrict(() => false);
  await talk(5);
  await turn(saying("Look.", CONTRACT, GOOD));
  await talk(1);
  const plain = strictModel((json) => json.includes('"type":"file"'), undefined, "plain");
  session.agent = { ...agent, model: plain.model };
  await session.restart();
  await turn();
  expect(turnsIn(plain.provider.taken[0]!)).toEqual([1, 2, 3, 4, 5, 6]);
});

test.each([400, 404])("a file that shares its round with a placeholder can be left out after a %i", async (code) => {
  const wait = manualTool();
  const { session, provider, turn, talk } = startStrict((json) => json.includes("FLAGGED"), undefined, {
    tools: { wait },
  });
  await talk(2);
  provider.script = [[{ call: "wait" }], [{ call: "echo", input: { text: "flagged" } }]];
  const run = await session.send("Work.");
  const handler = await wait.execute.next();
  await session.send(saying("And this.", { ...GOOD, data: "https://files.example/old.png" }), { ifBusy: "steer" });
  handler.resolve("Done.");
  await session.result(run);
  expect((await talk(2)).at(-1)!.prompt).toContain("old.png");
  Object.assign(provider, { refuses: (json: string) => json.includes("old.png"), refusal: status(code) });
  expect(await turn()).toMatchObject({ text: "OK", leftOut: [{ what: "file" }] });
});

test.each([400, 404, 413])("a late settlement's file that gets a %i costs only itself", async (code) => {
  const file = { type: "file", mediaType: BAD.mediaType, data: { type: "data", data: BAD.data } } as const;
  const scan = manualTool({
    toModelOutput: () => ({ type: "content", value: [{ type: "text", text: "Receipt 7" }, file] }),
  });
  const { session, provider, turn } = startStrict(holdsBad, status(code), { tools: { scan } });
  await turn(saying("Read.", CONTRACT));
  provider.script = [[{ call: "scan" }]];
  const run = await session.send("Scan.");
  const handler = await scan.execute.next();
  await session.abort();
  for (const name of ["a", "b", "c"]) await turn(saying("Look.", png(name)));
  handler.resolve("Done.");
  await session.call(run, "scan", "settled completed");
  const { prompt, leftOut } = await turn(saying("Look.", GOOD));
  expect([prompt.includes("Receipt 7"), leftOut]).toMatchObject([true, [{ what: "file", entryId: run.id }]]);
});

test("an expired URL that is sent again and again costs no other URL", async () => {
  const { provider, turn } = startStrict(() => false);
  for (const name of ["old", "old", "alive"]) {
    await turn(saying("Look.", { ...GOOD, data: `https://files.example/${name}.png` }));
  }
  provider.refuses = (json) => json.includes("old.png");
  const again = saying("Look again.", { ...GOOD, data: "https://files.example/old.png" });
  expect((await turn(again)).prompt).toContain("alive.png");
});

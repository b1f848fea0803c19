// A provider's passing fault looks like a refusal, and any repair would then seem to work.
import { LoadAPIKeyError } from "@ai-sdk/provider";
import { describe, expect, test } from "vitest";
import type { ScriptReply } from "../../../src/testing/index.ts";
import { turnsIn } from "./long-session.ts";
import { flagged, pdf, png, saying, startStrict, status, strictModel } from "./strict-model.ts";

describe("a refusal that is not about the prompt", () => {
  test.each([400, 404])("costs nothing if it happens once, as a %i", async (code) => {
    let count = 0;
    const { turn, talk } = startStrict(() => ++count === 6, status(code));
    await turn(saying("Read it.", pdf("invoice")));
    await talk(4);
    const next = await turn();
    expect([next.tries, next.leftOut, turnsIn(next.prompt)]).toEqual([2, undefined, [1, 2, 3, 4]]);
  });

  test("costs nothing if it happens once, in the run after a refused one", async () => {
    let count = 0;
    const { turn, talk } = startStrict((json, request) => flagged(json, request) || (json.includes("HI") && !count++));
    await talk(4);
    await turn("FLAGGED");
    expect(turnsIn((await turn("Echo.", [{ call: "echo", input: { text: "hi" } }])).prompt)).toEqual([1, 2, 3, 4]);
  });

  test.each([400, 404, 413, 500])("costs nothing if every request gets a %i for a while", async (code) => {
    const { provider, turn, talk } = startStrict(() => false, status(code));
    await talk(3);
    provider.refuses = () => true;
    for (const { tries } of await talk(3)) expect(tries).toBeLessThanOrEqual(code === 500 ? 3 : 14);
    provider.refuses = () => false;
    expect(turnsIn((await turn()).prompt)).toEqual([1, 2, 3, 4, 5, 6]);
  });
});

describe("after an outage", () => {
  test.each([
    [1, 1],
    [1, 2],
    [2, 1],
    [2, 2],
  ])("that failed %i runs, %i more 500s cost nothing of a handoff since", async (failedRuns, failures) => {
    const { session, provider, turn, talk } = startStrict(() => false, status(500));
    await talk(4);
    provider.refuses = () => true;
    await talk(failedRuns);
    const invoice = pdf("invoice");
    await session.handOff();
    await session.result(await session.send(saying("Order 77.", invoice)));
    const reply = { role: "assistant", author: "staff", content: "It is refunded." };
    await session.request("POST", "/messages", { messages: [reply] });
    await session.request("DELETE", "/handoff");
    let left = failures;
    provider.refuses = () => left-- > 0;
    const { tries, prompt } = await turn();
    expect(tries).toBe(failures + 1);
    for (const kept of ["Order 77.", invoice.data, "It is refunded."]) expect(prompt).toContain(kept);
  });
});

describe("with a fallback model", () => {
  const failingWith = (code: number) => ({ fallbackModels: [strictModel(() => true, status(code), "second").model] });

  test("the fallback's 500s cost the first model nothing", async () => {
    const { provider, talk } = startStrict(() => false, status(503), failingWith(500));
    await talk(6);
    provider.refuses = () => true;
    await talk(2);
    let left = 2;
    provider.refuses = () => left-- > 0;
    expect(turnsIn((await talk(1))[0]!.prompt)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9]);
  });

  test("one that takes no images still reads PDFs after it has replied, and the first model gets everything", async () => {
    const blind = strictModel((json) => json.includes('"image/png"'), undefined, "blind");
    const { provider, turn } = startStrict(() => false, status(503), { fallbackModels: [blind.model] });
    const [photo, invoice] = [png("photo"), pdf("invoice")];
    await turn(saying("Turn 1.", photo));
    provider.refuses = () => true;
    await turn(saying("Turn 2.", png("other")));
    await turn(saying("Turn 3.", invoice));
    expect(blind.provider.taken.at(-1)).toContain(invoice.data);
    provider.refuses = () => false;
    const { prompt } = await turn();
    for (const { data } of [photo, invoice]) expect(prompt).toContain(data);
  });

  test.each([new LoadAPIKeyError({ message: "API key is missing." }), new DOMException("Too slow.", "TimeoutError")])(
    "$name is no refusal of the prompt, and the fallback answers",
    async (error) => {
      const fallbackModels = [strictModel(() => false, undefined, "second").model];
      const fail = (): never => {
        throw error;
      };
      const { turn } = startStrict(() => true, fail, { fallbackModels });
      expect(await turn(saying("Read it.", pdf("invoice")))).toMatchObject({ text: "OK", tries: 1 });
    },
  );

  describe.each<[string, () => ScriptReply]>([
    ["a 404", status(404)],
    ["a 500", status(500)],
    ["half a reply and a 404", () => ["Well", { type: "error", error: { message: "No.", code: 404 } }]],
  ])("text that gets %s is left out", (_, refusal) => {
    test.each([401, 429, 500, 503])("although the fallback gives a %i", async (code) => {
      const { turn } = startStrict(flagged, refusal, failingWith(code));
      expect([(await turn("FLAGGED")).stopReason, (await turn()).stopReason]).toEqual(["error", "completed"]);
    });
  });
});

import { describe, expect, onTestFinished, test, vi } from "vitest";
import { subAgent } from "../../../src/index.ts";
import type { ScriptReply } from "../../../src/testing/index.ts";
import { manualTool } from "../../support/index.ts";
import { answering, calling, user } from "./conversation.ts";
import { turnsIn } from "./long-session.ts";
import { filtered, flagged, pdf, REFUSALS, saying, startStrict, status, strictModel } from "./strict-model.ts";

const MARK = "This text was left out";
const echo = (text: string, fails = false) => ({ call: "echo", input: { text, fails } });

/** A conversation that begins with `count` stopped calls, whose handlers are still running two turns later. */
async function startWithStoppedCalls(count: number, refusal?: () => ScriptReply) {
  const pay = manualTool();
  const setup = startStrict(flagged, refusal, { tools: { pay } });
  const { session, provider, talk } = setup;
  const stopped = [];
  for (let left = count; left; left--) {
    provider.script = [[{ call: "pay" }]];
    stopped.push({ run: await session.send("Pay."), handler: await pay.execute.next() });
    await session.abort();
  }
  await talk(2);
  const calls = stopped.map(({ run, handler }) => ({
    runId: run.id,
    async settle(output: string) {
      handler.resolve(output);
      await session.call(run, "pay", "settled completed");
    },
  }));
  return { ...setup, pay, calls };
}

describe.each(Object.entries({ ...REFUSALS, "a content filter": filtered }))("text that gets %s", (_, refusal) => {
  test.each<[string, string, ScriptReply[], string]>([
    ["a user", "FLAGGED", [], "Turn 3."],
    ["a tool's output", "Read it.", [[echo("flagged")]], "The tool call ran."],
    ["a tool's error", "Read it.", [[echo("flagged", true)]], "The tool call failed."],
    ["one of several tools", "Read it.", [[echo("receipt"), echo("flagged"), echo("total")]], "RECEIPT"],
    ["the model's own call", "Read it.", [[{ call: "echo", input: { text: "receipt", note: "FLAGGED" } }]], "RECEIPT"],
  ])("from %s fails its own run, and costs nothing else", async (_, input, script, kept) => {
    const { session, turn, talk } = startStrict(flagged, refusal);
    await talk(3);
    const refused = await turn(input, ...script);
    expect(refused.stopReason).toBe("error");
    expect(refused.leftOut).toBeUndefined();
    expect(refused.tries).toBeLessThanOrEqual(6);

    const next = await turn();
    expect(next).toMatchObject({ text: "OK", leftOut: [{ what: "text", entryId: refused.runId }] });
    expect(turnsIn(next.prompt)).toEqual([1, 2, 3]);
    expect(next.prompt).toContain(kept);
    expect(next.prompt).toContain(MARK);
    expect((await turn()).tries).toBe(1);
    expect(JSON.stringify(await session.getRun(refused.runId))).toContain("FLAGGED");
  });

  test("from a tool on another branch fails no edit, and the model still learns that the call ran", async () => {
    const { session, provider, turn } = startStrict(flagged, refusal);
    const refused = await turn("Read it.", [echo("flagged")]);
    const edit = await session.send("Leave it.", { replaces: refused.runId });
    expect(await session.result(edit)).toMatchObject({ text: "OK", leftOut: [{ what: "text", entryId: edit.id }] });
    expect(provider.taken.at(-1)).toMatch(/echo with \(left out\) completed.*Leave it\./);
  });

  test("from a call that settles late fails no run", async () => {
    const { turn, calls } = await startWithStoppedCalls(2, refusal);
    await calls[0]!.settle("FLAGGED");
    await calls[1]!.settle("Receipt 7");
    const next = await turn();
    expect(next.leftOut).toEqual([calls[0]!.runId, next.runId].map((entryId) => ({ what: "text", entryId })));
    expect(next.prompt).toMatch(/Pay.*The tool call ran.*Receipt 7.*Turn 1\..*Turn 2\./);
  });

  test.each([1, 4])("from a late settlement and from %i calls of a failed run fails no later run", async (calls) => {
    const { session, turn, calls: stopped } = await startWithStoppedCalls(1, refusal);
    await turn("Read it.", Array(calls).fill(echo("flagged")));
    await session.request("POST", "/messages", { messages: [user("Hello?")] });
    await stopped[0]!.settle("FLAGGED");
    const next = await turn();
    expect(next.text).toBe("OK");
    expect(next.prompt).toMatch(/Pay.*The tool call ran.*Turn 1\..*Turn 2\..*Read it\./);
  });
});

describe("refused text", () => {
  test("from a tool of a stopped run fails no run, however many messages follow it", async () => {
    const [read, pay] = [manualTool(), manualTool()];
    const { session, provider, turn } = startStrict(flagged, undefined, { tools: { read, pay } });
    provider.script = [[{ call: "read" }, { call: "pay" }]];
    const run = await session.send("Read it.");
    (await read.execute.next()).resolve("FLAGGED");
    await session.call(run, "read", "completed");
    await session.abort();
    const messages = Array.from({ length: 12 }, (_, index) => ({ role: "user", content: `Message ${index}.` }));
    await session.request("POST", "/messages", { messages });
    expect(await turn()).toMatchObject({
      text: "OK",
      leftOut: expect.arrayContaining([{ what: "text", entryId: run.id }]),
    });
  });

  test("in an imported denial leaves the call denied", async () => {
    const { session, turn } = startStrict(flagged);
    const messages = [user("Pay."), calling("a"), answering("a", { type: "execution-denied", reason: "FLAGGED" })];
    await session.request("POST", "/messages", { messages });
    expect((await turn()).prompt).toContain(`The tool call was denied. [${MARK}`);
  });

  test.each([2, 12])("%i times in a row costs only itself", async (times) => {
    const { turn, talk } = startStrict(flagged);
    await talk(2);
    for (let count = 0; count < times; count++) expect((await turn("FLAGGED")).tries).toBeLessThanOrEqual(12);
    const next = await turn();
    expect([next.tries, next.leftOut?.length, turnsIn(next.prompt)]).toEqual([2, times, [1, 2]]);
  });

  test.each([400, 413])("in the model's own answer that gets a %i costs only that answer", async (code) => {
    const { turn, talk } = startStrict(flagged, status(code));
    await talk(4);
    await turn("Turn 5.", `FLAGGED ${"Words. ".repeat(500)}`);
    expect(turnsIn((await turn()).prompt)).toEqual([1, 2, 3, 4, 5]);
  });

  test("in the model's own answer that a content filter stops costs no file", async () => {
    const { turn } = startStrict(flagged, filtered);
    const invoice = pdf("invoice");
    await turn(saying("Look.", invoice));
    await turn("Say it.", "FLAGGED");
    expect((await turn()).stopReason).toBe("error");
    expect((await turn()).prompt).toContain(invoice.data);
  });

  test.each([
    ["input", "FLAGGED", ""],
    ["partial reply", "Hello.", "FLAGGED"],
  ])("in a stopped run's %s fails no run", async (_, input, partial) => {
    const { session, provider, turn, talk } = startStrict(() => false);
    await talk(2);
    const reader = await session.socket();
    provider.script = [[partial || "Well", { waitMs: 60_000 }]];
    await session.send(input);
    await reader.shows(partial || "Well");
    await session.abort();
    provider.refuses = flagged;
    const next = await turn();
    expect([next.text, turnsIn(next.prompt)]).toEqual(["OK", [1, 2]]);
  });

  test.each<[string, () => ScriptReply]>([
    ["a 404", status(404)],
    ["a 500", status(500)],
    ["an error with no status", () => [{ type: "error", error: "No." }]],
  ])("that gets %s fails no later run", async (_, refusal) => {
    const { turn, talk } = startStrict(flagged, refusal);
    await talk(2);
    expect((await turn("FLAGGED")).stopReason).toBe("error");
    const next = await turn();
    expect([next.text, turnsIn(next.prompt)]).toEqual(["OK", [1, 2]]);
    expect(next.tries).toBeLessThanOrEqual(3);
  });

  describe.each([404, 413, 500])("that gets a %i does not end the conversation", (code) => {
    async function expectRecovery({ talk }: ReturnType<typeof startStrict>, failedRunsWith500: number) {
      const failedRuns = code === 500 ? failedRunsWith500 : 1;
      expect((await talk(failedRuns + 1)).at(-1)?.stopReason).toBe("completed");
    }

    test("if it is in a late settlement", async () => {
      const setup = await startWithStoppedCalls(1, status(code));
      await setup.calls[0]!.settle("FLAGGED");
      await expectRecovery(setup, 2);
    });

    test.each([0, 8])("if it is in an appended message that %i more follow", async (count) => {
      const setup = startStrict(flagged, status(code));
      await setup.talk(2);
      const messages = [user("FLAGGED"), ...Array(count).fill(user("Hello?"))];
      await setup.session.request("POST", "/messages", { messages });
      await expectRecovery(setup, 2);
    });

    test.each(["Why?", "Why FLAGGED?"])("if it is in the model's own answer, and the user asks %j", async (input) => {
      const setup = startStrict(flagged, status(code));
      await setup.talk(2);
      await setup.turn("Say it.", "FLAGGED");
      await setup.turn(input);
      await expectRecovery(setup, 2);
    });
  });

  test.each([
    ["user", 413],
    ["assistant", 400],
    ["assistant", 413],
  ])("in an appended message of the %s that gets a %i costs no earlier turn", async (role, code) => {
    const { session, turn, talk } = startStrict(flagged, status(code));
    await talk(4);
    await session.request("POST", "/messages", { messages: [{ role, content: "FLAGGED" }] });
    const next = await turn();
    expect([next.text, turnsIn(next.prompt)]).toEqual(["OK", [1, 2, 3, 4]]);
  });

  test("is listed only by the run that first leaves it out", async () => {
    const { turn, calls } = await startWithStoppedCalls(2);
    const entry = (index: number) => ({ what: "text", entryId: calls[index]!.runId });
    await calls[0]!.settle("FLAGGED");
    expect((await turn()).leftOut).toContainEqual(entry(0));
    await turn("Read it.", [echo("flagged")]);
    await calls[1]!.settle("FLAGGED");
    const { leftOut } = await turn();
    expect(leftOut).toContainEqual(entry(1));
    expect(leftOut).not.toContainEqual(entry(0));
  });

  test("is not listed again by a repair that would mark the same text in another way", async () => {
    const { session, provider, turn, pay, calls } = await startWithStoppedCalls(1);
    provider.script = [[{ call: "pay" }]];
    const latest = await session.send("Pay.");
    const handler = await pay.execute.next();
    await session.abort();
    handler.resolve("FLAGGED");
    await session.call(latest, "pay", "settled completed");
    const item = { what: "text", entryId: latest.id };
    expect((await turn()).leftOut).toEqual([item]);
    await turn("Read it.", [echo("flagged")]);
    await calls[0]!.settle("FLAGGED");
    const next = await turn();
    expect(next.text).toBe("OK");
    expect(next.leftOut).not.toContainEqual(item);
  });

  describe.each(["an appended message", "a stopped run"])("with %s before each send", (between) => {
    function startWithGaps(refusal?: () => ScriptReply) {
      const setup = startStrict(flagged, refusal);
      const { session, turn, stopBeforeReply } = setup;
      async function turnAfterGap() {
        if (between === "a stopped run") await stopBeforeReply("Hello?");
        else await session.request("POST", "/messages", { messages: [user("Hello?")] });
        return turn();
      }
      return { ...setup, turnAfterGap };
    }

    test("that gets a 500 fails no later run", async () => {
      const { turn, talk, turnAfterGap } = startWithGaps(status(500));
      await talk(2);
      expect((await turn("FLAGGED")).stopReason).toBe("error");
      const next = await turnAfterGap();
      expect([next.text, turnsIn(next.prompt)]).toEqual(["OK", [1, 2]]);
    });

    test("that the provider used to take does not end the conversation", async () => {
      const { provider, talk, turnAfterGap } = startWithGaps();
      await talk(3);
      // Only the last resorts leave out both the old turns and the new messages.
      provider.refuses = (json) => /Turn [1-3]\.|Hello\?/.test(json);
      const results = [await turnAfterGap(), await turnAfterGap()];
      expect(results.map(({ stopReason }) => stopReason)).toEqual(["error", "completed"]);
    });
  });

  test("does not reach the summary, and so does not hold it up", async () => {
    const writer = strictModel(flagged);
    const { turn, talk } = startStrict(flagged, undefined, { contextWindow: 700, summarize: writer.model });
    await talk(1);
    await turn("FLAGGED");
    await talk(8);
    expect(writer.provider.sent).toEqual(writer.provider.taken);
    expect(turnsIn(writer.provider.taken.join())).toEqual(expect.arrayContaining([1, 2, 3, 4]));
  });

  test("in a sub-agent fails its call, and its parent goes on", async () => {
    const helper = subAgent({ description: "Helps", tools: { read: manualTool({ execute: () => "FLAGGED" }) } });
    const { turn } = startStrict(flagged, undefined, { tools: { helper } });
    const result = await turn("Ask.", [{ call: "helper", input: { task: "Read." } }], [{ call: "read" }]);
    expect(result).toMatchObject({ text: "OK", rounds: [{ calls: [{ status: "failed" }] }, {}] });
  });

  test("is logged by its entry, and never by its words", async () => {
    const log = vi.spyOn(console, "log").mockImplementation(() => {});
    onTestFinished(() => log.mockRestore());
    const { turn } = startStrict(flagged);
    const [refused, next] = [await turn("FLAGGED"), await turn()];
    const lines = log.mock.calls.map(([line]) => String(line));
    expect(lines.filter((line) => line.includes("prompt.left_out")).map((line) => JSON.parse(line))).toMatchObject([
      { runId: next.runId, what: "text", entryId: refused.runId },
    ]);
    expect(lines.join()).not.toContain("FLAGGED");
  });
});

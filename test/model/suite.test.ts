// One suite, run through each provider's real package.
import { describe, expect, test } from "vitest";
import { manualTool, until } from "../support/index.ts";
import { ASK, DIALECTS, startOn } from "./setup.ts";
import { signed, Wire } from "./wire.ts";

const TEXT = { text: "Shown.Never." };
const THINK = { think: "Musing, done." };
const PNG = "iVBORw0KGgoAAAAN";

describe.each(DIALECTS)("$name", (dialect) => {
  const has = (feature: NonNullable<typeof dialect.lacks>[number]) => !dialect.lacks?.includes(feature);
  const idOf = (reply: number) => (has("id") ? `reply${reply}` : undefined);

  test("runs calls, counts usage, and sends signatures back", async () => {
    const modelSettings = { providerOptions: { openai: { store: false } } };
    const { wire, turn, goOn, asked } = startOn(dialect, { modelSettings });
    wire
      .say(THINK, { text: "Looking" }, ASK, { call: "weather", args: "{}" })
      .say(ASK)
      .say({ think: "So." }, { text: "Cold" });
    const result = await turn();
    expect(result).toMatchObject({
      stopReason: "completed",
      text: "Cold",
      usage: { inputTokens: 300, outputTokens: 30, complete: true },
    });
    expect(result.rounds.map((round) => round.generationId)).toEqual([1, 2, 3].map(idOf));
    expect(result.rounds[0]?.reasoning).toBe(has("reasoning") ? THINK.think : undefined);
    expect(asked).toEqual([{ city: "Oslo" }, {}, { city: "Oslo" }]);

    const next = await goOn();
    expect(next.match(/Sleet/g)).toHaveLength(3);
    expect([1, 3].map((reply) => next.includes(signed(`reply${reply}`)))).toEqual([
      has("signatures"),
      has("signatures"),
    ]);
  });

  describe("after a stop, takes another turn:", () => {
    async function stopIn(kind: string, ...pieces: Parameters<Wire["say"]>) {
      const setup = startOn(dialect);
      const { session, wire } = setup;
      const reader = await session.socket();
      wire.say(THINK, { text: "Earlier" }).cut("hang", ...pieces);
      await setup.turn();
      const run = await session.send();
      await reader.sees("delta", (delta) => delta.runId === run.id && delta.kind === kind);
      const result = (await session.abort())[0]!.result!;
      await until(() => wire.requests[1]!.closed, "the connection to close");
      await reader.sees("run.ended", ({ runId }) => runId === run.id);

      expect(reader.all("reasoning.ended")).toHaveLength(reader.all("reasoning.started").length);
      expect(result.usage).toMatchObject({ inputTokens: dialect.countsEarly ? 100 : 0, complete: false });
      expect([result.stopReason, result.cutOffGenerationId]).toEqual(["cancelled", idOf(2)]);
      const next = await setup.goOn();
      expect(next).toContain("was stopped");
      expect(next).not.toContain("reply2");
      return { ...setup, result, next };
    }

    test("in text", async () => {
      const { result, next } = await stopIn("text", THINK, TEXT);
      expect(result.partialMessage?.text).toBe("Shown.");
      expect(next).toContain("Shown.");
    });

    if (has("reasoning")) {
      test("in reasoning", async () => {
        const { result, next } = await stopIn("reasoning", { think: "Secretsecret" });
        expect(result.partialMessage).toEqual({ text: "", reasoning: "Secret" });
        expect(next).not.toContain("Secret");
      });
    }

    test("in a call's arguments", async () => {
      const { next, asked } = await stopIn("tool_input", THINK, { text: "Looking" }, ASK);
      expect(asked).toEqual([]);
      expect(next).toContain("Looking");
      expect(next).not.toContain("Os");
    });

    test("in a running call", async () => {
      const slow = manualTool();
      const { session, wire, goOn } = startOn(dialect, { tools: { slow } });
      wire.say(THINK, { call: "slow", args: "{}" });
      await session.send();
      await slow.execute.next();
      await session.abort();
      expect(await goOn()).toContain("may have taken effect");
    });
  });

  test("tells the model of a denial in the exact words", async () => {
    const { session, wire } = startOn(dialect, { tools: { pay: manualTool({ needsApproval: true }) } });
    wire.say({ call: "pay", args: "{}" }).say({ text: "Very well" });
    const run = await session.send();
    await session.decide(await session.call(run, "pay", "awaiting_approval"), { decision: "too much" });
    await session.result(run);
    expect(wire.last).toContain(':"The tool call was denied. Reason: too much"');
  });

  test("lets the model correct a call that cannot run", async () => {
    const { wire, turn, asked } = startOn(dialect);
    // Google's arguments are an object on the wire, and so are always JSON.
    const args = dialect.name === "Google" ? '{"city":5}' : '{"city":Oslo}';
    wire.say({ call: "weather", args }, { call: "no such.tool", args: "{}" }).say({ text: "Sorry" });
    const { rounds } = await turn();
    expect(rounds[0]?.calls.map(({ status }) => status)).toEqual(["failed", "failed"]);
    expect(asked).toEqual([]);
  });

  test("takes a turn after one that ended with nothing to say", async () => {
    const { wire, turn, goOn } = startOn(dialect);
    wire.say(ASK).say(THINK);
    expect(await turn("Half a character: \ud83e")).toMatchObject({ stopReason: "completed", text: "" });
    await goOn();
  });

  test("at the token limit keeps the text and runs no call", async () => {
    const { wire, turn, goOn, asked } = startOn(dialect);
    wire.play(wire.events([THINK, { text: "So far" }, ASK, ASK], "length"));
    expect(await turn()).toMatchObject({ stopReason: "length", text: "So far" });
    expect(await goOn()).toContain("So far");
    expect(wire.last).not.toContain("reply1");
    expect(asked).toEqual([]);
  });

  test.each([
    ["ends early in text", (wire: Wire) => wire.cut("close", TEXT)],
    ["ends early in a call's arguments", (wire: Wire) => wire.cut("close", TEXT, ASK)],
    ["ends after a call, with no finish", (wire: Wire) => wire.cut("close", ASK, TEXT)],
    ["drops", (wire: Wire) => wire.cut("drop", TEXT)],
    ["holds an error", (wire: Wire) => wire.play([...wire.events([TEXT]), dialect.error(503, "Overloaded")])],
  ])("retracts a stream that %s, and asks again", async (_, fail) => {
    const { session, wire, turn, asked } = startOn(dialect);
    const reader = await session.socket();
    fail(wire).say({ text: "Whole" });
    expect(await turn()).toMatchObject({ stopReason: "completed", text: "Whole", usage: { complete: false } });
    await reader.sees("run.ended");
    expect(reader.types.filter((type) => type.startsWith("round."))).toEqual([
      "round.started",
      "round.retracted",
      "round.replied",
    ]);
    expect(reader.all("usage.recorded")).toHaveLength(2);
    expect(wire.last).toBe(wire.requests[0]!.json);
    expect(asked).toEqual([]);
  });

  test("asks again after a 200 that is empty, or holds only an error", async () => {
    const { wire, turn } = startOn(dialect);
    wire
      .play([])
      .play([dialect.error(503, "Overloaded")])
      .say({ text: "Whole" });
    expect(await turn()).toMatchObject({ stopReason: "completed", text: "Whole" });
  });

  test("gives up on the third stall, and keeps the partial", async () => {
    const { wire, turn, goOn } = startOn(dialect, { timeouts: { idleMs: 30 } });
    wire.cut("hang", TEXT).cut("hang", TEXT).cut("hang", TEXT);
    const result = await turn();
    expect(result).toMatchObject({ stopReason: "error", partialMessage: { text: "Shown." } });
    expect([result.error?.message, result.cutOffGenerationId]).toEqual(["The model sent nothing for 30 ms.", idOf(3)]);
    expect(wire.requests.map(({ closed }) => closed)).toEqual([true, true, true]);
    expect(await goOn()).toContain("Shown.");
  });

  test("tries a 408, 429 or 5xx three times in all", async () => {
    const { wire, turn } = startOn(dialect);
    wire.refuse(408).refuse(429).refuse(503, "Overloaded");
    expect(await turn()).toMatchObject({
      error: { code: "model_error", message: expect.stringContaining("Overloaded") },
      usage: { inputTokens: 0, complete: true },
    });
    expect(wire.requests).toHaveLength(3);
  });

  test("waits as long as Retry-After says", async () => {
    const { wire, turn } = startOn(dialect);
    wire.refuse(429, "Slow down", { "retry-after": "3" }).say(TEXT);
    expect((await turn()).stopReason).toBe("completed");
    expect(wire.requests[1]!.at - wire.requests[0]!.at).toBeGreaterThanOrEqual(3000);
  });

  test("does not repeat a request that is at fault, if it has nothing to leave out", async () => {
    const refused = { stopReason: "error", error: { message: expect.stringContaining("Not so") } };
    for (const status of [400, 401]) {
      const { wire, turn } = startOn(dialect);
      wire.refuse(status, "Not so");
      expect(await turn()).toMatchObject(refused);
    }
    if (!has("stream errors")) return;
    const { wire, turn } = startOn(dialect);
    wire.play([...wire.events([TEXT]), dialect.error(400, "Not so")]);
    expect(await turn()).toMatchObject({ ...refused, partialMessage: { text: "Shown." } });
  });

  test("leaves old turns out of a prompt that is refused as too long", async () => {
    const { wire, turn, goOn } = startOn(dialect);
    wire.say(THINK, ASK).say(TEXT).say(TEXT).refuse(400, dialect.tooLong);
    await turn("Ancient history");
    await turn("Recent news");
    expect(await goOn()).not.toContain("Ancient");
  });

  test("sends an image, and goes on without one that is refused", async () => {
    const { wire, turn, goOn } = startOn(dialect);
    wire.refuse(400, "Could not process image").refuse(400, "Could not process image").say(TEXT);
    expect((await turn([{ type: "image", image: PNG }])).leftOut).toMatchObject([{ what: "file" }]);
    expect(wire.requests.map(({ json }) => json.includes(PNG))).toEqual([true, true, false]);
    expect(await goOn()).toContain("cannot be shown");
  });

  test("hands its conversation on to every other provider, and takes it back", async () => {
    const { session, agent, wire, turn } = startOn(dialect);
    const others = DIALECTS.filter((other) => other !== dialect).map((other) => new Wire(other));
    for (const [index, current] of [wire, ...others, wire].entries()) {
      session.agent = { ...agent, model: current.model };
      await session.setContext(index);
      current.say(THINK, ASK).say(THINK, { text: "Cold" });
      expect(await turn()).toMatchObject({ stopReason: "completed", text: "Cold" });
      expect(current.faults).toEqual([]);
      expect(current.last.match(/Sleet/g)).toHaveLength(index + 1);
    }
  });
});

// The same cases run in workerd and in Node, so nothing here imports the package's root.
import { APICallError } from "@ai-sdk/provider";
import { delay } from "@ai-sdk/provider-utils";
import { expect, expectTypeOf, test } from "vitest";
import * as z from "zod";
import { subAgent } from "../../src/agent/sub-agent.ts";
import { OPERATIONS } from "../../src/protocol/operations.ts";
import type { Call } from "../../src/protocol/shapes/call.ts";
import { scriptedModel, testSession } from "../../src/testing/index.ts";
import { task, tool } from "../../src/tools/tool.ts";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const plain = { description: "A tool", inputSchema: z.object({}) };
const echo = scriptedModel(({ said }) => `You said ${said}`);
const calling = (call: string) => scriptedModel([[{ call, input: { task: "Go" } }], "Done."]);
const hang = () => new Promise<never>(() => {});
const paying = {
  model: calling("pay"),
  tools: { pay: tool({ ...plain, needsApproval: true, execute: () => "paid" }) },
};

export function sessionCases(): void {
  test("it holds several turns, an edit, an import and a handoff through a restart", async () => {
    const session = await testSession({ model: echo });
    expect(Object.keys(session)).toEqual(expect.arrayContaining(Object.keys(OPERATIONS)));
    await session.appendMessages({
      messages: [
        { role: "user", content: "Old" },
        { role: "assistant", content: "Yes" },
      ],
    });
    const first = await session.send({ input: "one" });
    expect((await session.result(first)).text).toBe("You said one");
    await session.result(await session.send({ input: "two", replaces: first.id }));
    await session.handOff({ reason: "Billing" });
    session.restart();
    expect((await session.getSession()).handoff?.reason).toBe("Billing");
    await session.endHandoff();
    const { messages } = await session.getMessages();
    expect(JSON.stringify(messages)).toMatch(/Old.*Yes.*two.*You said two/);
    expect(JSON.stringify(messages)).not.toContain("You said one");
    const seqs = session.frames.flatMap((frame) => ("seq" in frame ? frame.seq : []));
    expect(seqs).toEqual(seqs.map((_, index) => index + 1));
  });

  test("the factory and onInput get env, the id and the context", async () => {
    const session = await testSession(
      (env, { sessionId, context }) => ({ model: scriptedModel([`${env.shop} ${sessionId} ${context}`]) }),
      {
        env: { shop: "Acme" },
        id: "chat-1",
        context: "gold",
        onInput: (input, { env }) => (input === "Bad" ? { refuse: `Not at ${env.shop}.` } : undefined),
      },
    );
    await expect(session.send({ input: "Bad" })).rejects.toMatchObject({ code: "refused", message: "Not at Acme." });
    expect((await session.result(await session.send({ input: "Hi" }))).text).toBe("Acme chat-1 gold");
  });

  test("result says what a run waits for, and returns once that is given", async () => {
    const session = await testSession(paying);
    const run = await session.send({ input: "Pay" });
    await expect(session.result(run)).rejects.toThrow("pay is awaiting_approval");
    const callId = (await session.getRun({ runId: run.id })).calls[0]!.id;
    expectTypeOf(await session.decide({ callId, decision: true })).toExtend<Call>();
    expect((await session.result(run.id)).text).toBe("Done.");
  });

  test("an approval expires on the millisecond, and retention follows from then, across a restart", async () => {
    const session = await testSession({ ...paying, retention: { idleMs: 30 * DAY } }, { now: 0 });
    const { id: runId } = await session.send({ input: "Pay" });
    await session.advance(DAY - 1);
    expect((await session.getRun({ runId })).calls[0]?.status).toBe("awaiting_approval");
    session.restart();
    await session.advance(30 * DAY);
    const ended = { endedAt: "1970-01-02T00:00:00.000Z", calls: [{ status: "not_started" }] };
    expect(await session.getRun({ runId })).toMatchObject(ended);
    await session.advance(1);
    expect((await session.listRuns()).runs).toEqual([]);
  });

  test("each poll is made at its own time, in a sub-agent too", async () => {
    const polledAt: number[] = [];
    const job = task({
      ...plain,
      pollIntervalMs: MINUTE,
      timeoutMs: DAY,
      start: () => ({ status: "pending" }),
      poll: () => (polledAt.push(session.now()) < 600 ? { status: "pending" } : { status: "done", output: 1 }),
    });
    const helper = subAgent({ description: "Helps", timeoutMs: DAY, model: calling("job"), tools: { job } });
    const session = await testSession({ model: calling("helper"), tools: { helper } }, { now: 0 });
    const result = session.result(await session.send({ input: "Go" }));
    await Promise.all([session.advance(6 * HOUR), session.advance(6 * HOUR)]);
    expect((await result).text).toBe("Done.");
    expect(polledAt).toEqual(Array.from({ length: 600 }, (_, index) => (index + 1) * MINUTE));
    expect(session.now()).toBe(12 * HOUR);
  });

  test("a model that hangs, and then one that fails, are tried again as the clock moves", async () => {
    const askedAt: number[] = [];
    const model = scriptedModel(() => {
      if (askedAt.push(session.now()) === 1) return hang();
      if (askedAt.length === 3) return "At last.";
      const responseHeaders = { "retry-after": "20" };
      throw new APICallError({ message: "Busy", statusCode: 429, url: "", requestBodyValues: {}, responseHeaders });
    });
    const session = await testSession({ model }, { now: 0, graceMs: 50 });
    const run = await session.send({ input: "Hi" });
    await session.advance(2 * MINUTE - 1);
    expect(askedAt).toEqual([0]);
    await session.advance(HOUR);
    expect((await session.result(run)).text).toBe("At last.");
    expect(askedAt[2]! - askedAt[1]!).toBeGreaterThanOrEqual(20_000);
  });

  test("a handler's timeout fires, and what it returns after its signal is waited for", async () => {
    const slow = tool({
      ...plain,
      timeoutMs: HOUR,
      execute: (_, { signal }) => delay(DAY, { abortSignal: signal }).catch(() => delay(5).then(() => "late")),
    });
    const session = await testSession({ model: calling("slow"), tools: { slow } }, { graceMs: 50 });
    const { id: runId } = await session.send({ input: "Go" });
    await session.advance(HOUR);
    const { calls } = await session.getRun({ runId });
    expect(calls).toMatchObject([{ status: "timed_out", settlement: { state: "completed", output: "late" } }]);
  });

  test("an onInput that hangs is given up on, and a restart fails the request", async () => {
    const session = await testSession({ model: echo }, { onInput: hang, graceMs: 5 });
    const timedOut = session.send({ input: "Hi" }).catch((error: Error) => error.message);
    await session.advance(30_000);
    expect(await timedOut).toContain("could not be screened");
    const cut = session.send({ input: "Hi" });
    session.restart();
    await expect(cut).rejects.toMatchObject({ code: "unavailable" });
  });

  test("a handler that a restart has cut gets no signal, and what it returns is lost", async () => {
    const [started, paid] = [Promise.withResolvers<AbortSignal>(), Promise.withResolvers<string>()];
    const pay = tool({ ...plain, execute: (_, { signal }) => (started.resolve(signal), paid.promise) });
    const session = await testSession({ model: calling("pay"), tools: { pay } });
    const { id: runId } = await session.send({ input: "Pay" });
    const signal = await started.promise;
    session.restart();
    paid.resolve("paid");
    await session.advance(DAY);
    expect(signal.aborted).toBe(false);
    expect(await session.getRun({ runId })).toMatchObject({
      calls: [{ status: "interrupted", settlement: { state: "unknown" } }],
      result: { text: "Done." },
    });
  });

  test("a script goes on through a steering message, and reads notes apart", async () => {
    const model = scriptedModel(({ said, round, notes }) =>
      round === 1 ? [{ call: "pay" }] : JSON.stringify({ said, round, notes }),
    );
    const session = await testSession({ ...paying, model });
    await session.appendMessages({ messages: [{ role: "note", content: "A gold member." }] });
    const { id: runId } = await session.send({ input: "Pay" });
    await session.idle();
    await session.send({ input: "By card", ifBusy: "steer" });
    await session.decide({ callId: (await session.getRun({ runId })).calls[0]!.id, decision: true });
    const { text } = await session.result(runId);
    expect(JSON.parse(text)).toEqual({ said: "By card", round: 2, notes: ["A gold member."] });
  });

  test("a list's second reply mends a typed answer, as the note that asks for it is no new message", async () => {
    const session = await testSession({ model: scriptedModel(["Seven", '{"n":7}']) });
    const run = await session.send({ input: "How many?", outputSchema: { type: "object" } });
    expect((await session.result(run)).output).toEqual({ n: 7 });
  });

  test("bad input is named", async () => {
    // @ts-expect-error
    await expect(testSession({ model: echo }, { oninput: () => {} })).rejects.toThrow('Did you mean "onInput"');
    // @ts-expect-error
    await expect(testSession(undefined)).rejects.toThrow("Expected the agent's options");
    const session = await testSession({ model: echo }, { limits: { requestBytes: 100 } });
    await expect(session.advance(-1)).rejects.toThrow("advance: Expected");
    // @ts-expect-error
    await expect(session.decide({ decision: true })).rejects.toThrow("callId");
    // @ts-expect-error
    await expect(session.getRun()).rejects.toThrow("runId");
    await expect(session.send({ input: "a".repeat(101) })).rejects.toThrow("100");
    await expect(session.result("none")).rejects.toMatchObject({ code: "not_found" });
  });
}

import { expect, test } from "vitest";
import { subAgent, type Tools } from "../../src/index.ts";
import { type Scenario, scriptedModel, stopAtEachStep } from "../../src/testing/index.ts";
import { manualTask, manualTool } from "../support/index.ts";

const BACKGROUND = { background: { afterMs: 0 } };
const MODES = [{}, { restart: true }];

function calling(tools: Tools): Scenario["agent"] {
  const [call] = Object.keys(tools) as [string];
  const model = scriptedModel(({ answers }) => (answers.length ? "Done." : [{ call, input: { task: "Go" } }]));
  return { model, tools };
}

/** A payment at a service that keeps books. The record must agree with them. */
function paying(lie?: "absent" | "done"): Scenario {
  const books: string[] = [];
  const pay = manualTool({
    execute: (_, { idempotencyKey }) => books.push(idempotencyKey),
    verify: () =>
      (lie ?? (books.length ? "done" : "absent")) === "done" ? { status: "done", output: 1 } : { status: "absent" },
    undo: () => books.pop(),
  });
  return {
    agent: calling({ pay }),
    input: "Pay",
    check({ run }) {
      const standing = run.calls.filter((call) => call.undo?.state === "available");
      expect(books).toEqual(standing.map(({ id }) => id));
    },
  };
}

test("restarts pass with an honest verify, and catch one that lies either way", async () => {
  const plays = await stopAtEachStep(paying, { restart: true });
  expect(new Set(plays.map(({ run }) => run.calls[0]?.status))).toEqual(new Set(["completed"]));
  await expect(stopAtEachStep(() => paying("absent"), { restart: true })).rejects.toThrow(
    "execute of pay had returned",
  );
  await expect(stopAtEachStep(() => paying("done"), { restart: true })).rejects.toThrow("pay is running");
});

test.each(MODES)("undo leaves no effect standing (%j)", async (mode) => {
  const plays = await stopAtEachStep(paying, { ...mode, undo: true });
  expect(new Set(plays.flatMap(({ run }) => run.calls[0]?.undo?.state ?? []))).toEqual(new Set(["done"]));
  const cutsUndo = plays.some(({ stoppedAfter }) => stoppedAfter?.type === "call.settled");
  expect(cutsUndo).toBe("restart" in mode);
});

test.each(MODES)("a background call is answered, and its follow-up has steps too (%j)", async (mode) => {
  const plays = await stopAtEachStep(
    () => ({
      agent: calling({ ask: manualTool({ ...BACKGROUND, needsApproval: true, execute: undefined }) }),
      input: "Ask",
      respond: ({ status }) => (status === "waiting" ? { output: "yes" } : { decision: true }),
      check: ({ laterRuns }) => expect(laterRuns.length).toBeLessThan(2),
    }),
    mode,
  );
  expect(plays.at(-1)?.run.calls).toMatchObject([{ background: true, output: "yes" }]);
});

test.each(MODES)("steps go on after the run while a background job does (%j)", async (mode) => {
  const plays = await stopAtEachStep(() => {
    const steps = {
      start: () => ({ status: "pending" }) as const,
      poll: () => ({ status: "done", output: 1 }) as const,
    };
    return {
      agent: calling({ job: manualTask({ ...BACKGROUND, ...steps, cancel: () => {}, pollIntervalMs: 50 }) }),
      input: "Go",
    };
  }, mode);
  const ends = plays.flatMap(({ laterRuns }) => laterRuns.map(({ result }) => result?.stopReason));
  expect(ends.includes("cancelled")).toBe(!("restart" in mode));
  expect(plays.at(-1)?.laterRuns).toMatchObject([{ trigger: { type: "call" }, result: { stopReason: "completed" } }]);
});

test.each(MODES)("a play ends although a sub-agent awaits approval in the background (%j)", async (mode) => {
  const own = calling({ pay: manualTool({ needsApproval: true }) });
  const agent = calling({ helper: subAgent({ ...own, ...BACKGROUND, description: "Pays" }) });
  const plays = await stopAtEachStep(() => ({ agent, input: "Go" }), mode);
  expect(plays.at(-1)?.run.calls).toMatchObject([{ background: true, children: [{ status: "awaiting_approval" }] }]);
});

test.each(MODES)("a play ends although a schedule is pending (%j)", async (mode) => {
  const remind = manualTool({
    idempotent: true,
    execute: (_, call) => call.schedule({ input: "Hi", cron: "0 0 29 2 *" }),
  });
  const plays = await stopAtEachStep(() => ({ agent: calling({ remind }), input: "Go" }), mode);
  expect(Math.max(...plays.map(({ schedules }) => schedules.length))).toBe(1);
});

test("a play has all its later runs, however many pages they fill", async () => {
  const remind = manualTool({
    execute: (_, { schedule }) =>
      Promise.all(
        Array.from({ length: 21 }, (_, id) => schedule({ id: `s${id}`, input: "Hi", at: "2020-01-01T00:00:00Z" })),
      ),
  });
  // The throw spares the other plays.
  const check: Scenario["check"] = ({ laterRuns }) => Promise.reject(new Error(`${laterRuns.length} later runs`));
  const plays = stopAtEachStep(() => ({ agent: calling({ remind }), input: "Go", check }), { restart: true });
  await expect(plays).rejects.toThrow("21 later runs");
});

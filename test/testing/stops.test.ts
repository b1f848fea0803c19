import { expect, test } from "vitest";
import { subAgent } from "../../src/index.ts";
import { type Scenario, scriptedModel, stopAtEachStep } from "../../src/testing/index.ts";
import { manualTask, manualTool } from "../support/index.ts";

const calling = (call: string) => scriptedModel([["One moment.", { call }], "All done."]);
const tick = () => scheduler.wait(1);

test("a scenario is stopped after each frame in turn, and then left to finish", async () => {
  const plays = await stopAtEachStep(() => ({
    agent: { model: calling("pay"), tools: { pay: manualTool({ execute: () => tick().then(() => "paid") }) } },
    input: "Pay",
  }));
  const results = plays.map(({ result }) => result);
  expect(plays[0]).toMatchObject({ stoppedAfter: { type: "run.queued" }, result: { stopReason: "cancelled" } });
  expect(plays.at(-1)).toMatchObject({ stoppedAfter: undefined, result: { text: "All done." } });
  expect(results.map(({ partialMessage }) => partialMessage?.text)).toEqual(
    expect.arrayContaining(["One moment.", "All "]),
  );
  expect(results.flatMap(({ cutOffRound }) => cutOffRound?.calls[0]?.settlement ?? [])).toContainEqual({
    state: "pending",
  });
  expect(plays.map(({ run }) => run.calls[0]?.settlement)).toContainEqual({ state: "completed", output: "paid" });
});

function exporting({ cancels }: { cancels: boolean }) {
  const jobs = new Set<string>();
  const job = manualTask({
    start: (_, { idempotencyKey }) => (jobs.add(idempotencyKey), { status: "pending" }),
    poll: (_, { idempotencyKey }) => ({ status: "done", output: jobs.delete(idempotencyKey) }),
    cancel: cancels ? (_, { idempotencyKey }) => jobs.delete(idempotencyKey) : undefined,
  });
  return { agent: { model: calling("job"), tools: { job } }, input: "Go", check: () => expect(jobs.size).toBe(0) };
}

test("it finds the step at which a stop leaks a job, and passes once the task cancels", async () => {
  await expect(stopAtEachStep(() => exporting({ cancels: false }))).rejects.toThrow(
    /With a stop after frame \d+.*expected 1/,
  );
  expect((await stopAtEachStep(() => exporting({ cancels: true }))).at(-1)?.result.stopReason).toBe("completed");
});

test("respond approves and answers calls, a sub-agent's too", async () => {
  const locate = manualTool({ needsApproval: true, execute: undefined });
  const helper = subAgent({ description: "Helps", model: calling("locate"), tools: { locate } });
  const plays = await stopAtEachStep(() => ({
    agent: { model: scriptedModel([[{ call: "helper", input: { task: "Find me" } }], "Found."]), tools: { helper } },
    input: "Go",
    respond: ({ tool, status }) =>
      tool !== "locate" ? undefined : status === "waiting" ? { output: "Lyon" } : { decision: true },
  }));
  expect(plays.at(-1)?.run.calls).toMatchObject([{ output: "All done.", children: [{ output: "Lyon" }] }]);
});

test.for([false, true])("respond answers each question, a repeated one too (in a sub-agent: %s)", async (nested) => {
  const questions = ["City?", "Sure?", "Sure?"];
  const order = manualTask({
    start: () => ({ status: "pending", handle: [] }),
    poll: (handle, { answer }) => {
      const answers = [...(handle as string[]), ...(answer === undefined ? [] : [answer])];
      const question = questions[answers.length];
      return question ? { status: "pending", handle: answers, question } : { status: "done", output: answers };
    },
    cancel: () => {},
  });
  const ordering = { model: calling("order"), tools: { order } };
  const model = scriptedModel([[{ call: "helper", input: { task: "Order" } }], "Ordered."]);
  const plays = await stopAtEachStep(() => ({
    agent: nested ? { model, tools: { helper: subAgent({ description: "Helps", ...ordering }) } } : ordering,
    input: "Go",
    respond: ({ question }) => (question ? { answer: question === "City?" ? "Lyon" : "Yes" } : undefined),
  }));
  const [call] = plays.at(-1)!.run.calls;
  expect((nested ? call?.children?.[0] : call)?.output).toEqual(["Lyon", "Yes", "Yes"]);
});

test("a stop after the round lets each started call finish, with the given context", async () => {
  const tools = { whose: manualTool({ execute: (_, { context }) => tick().then(() => context) }) };
  const scenario = () => ({ agent: { model: calling("whose"), tools }, input: "Go", context: "acme" });
  const plays = await stopAtEachStep(scenario, { when: "after_round" });
  expect(new Set(plays.flatMap(({ run }) => run.calls.map(({ output }) => output)))).toEqual(new Set(["acme"]));
  expect(plays.map(({ result }) => result.cancel?.when)).toContain("after_round");
});

test("a handler that never ends is named", async () => {
  const tools = { deaf: manualTool({ execute: () => new Promise(() => {}) }) };
  const plays = stopAtEachStep(() => ({ agent: { model: calling("deaf"), tools }, input: "Go" }), { timeoutMs: 500 });
  await expect(plays).rejects.toThrow("deaf is not settled");
});

/** Restarts a payment at each step. Gives how its call ended and how often its handler ran, for each kind of play. */
async function restartsOfPayment(idempotent: boolean) {
  const outcomes = new Set<string>();
  const setUp = (): Scenario => {
    const keys: string[] = [];
    const pay = manualTool({ idempotent, needsApproval: true, execute: (_, call) => keys.push(call.idempotencyKey) });
    return {
      agent: { model: calling("pay"), tools: { pay } },
      input: "Pay",
      respond: () => ({ decision: true }),
      check: ({ run, result }) => {
        expect(result.text).toBe("All done.");
        expect(new Set(keys).size).toBeLessThan(2);
        outcomes.add(`${run.calls[0]?.status} after ${keys.length}`);
      },
    };
  };
  await stopAtEachStep(setUp, { restart: true });
  return [...outcomes].sort();
}

test("restarts cut a tool both before and after its effect, and it never runs twice", async () => {
  expect(await restartsOfPayment(false)).toEqual(["completed after 1", "interrupted after 0", "interrupted after 1"]);
});

test("restarts run an idempotent tool again under the same key", async () => {
  expect(await restartsOfPayment(true)).toEqual(["completed after 1", "completed after 2"]);
});

test("a sub-agent and its approval come through a restart at each step", async () => {
  const pay = manualTool({ idempotent: true, needsApproval: true, execute: () => "paid" });
  const helper = subAgent({ description: "Helps", model: calling("pay"), tools: { pay } });
  const model = scriptedModel([[{ call: "helper", input: { task: "Pay" } }], "Paid."]);
  const respond: Scenario["respond"] = ({ tool }) => (tool === "pay" ? { decision: true } : undefined);
  const plays = await stopAtEachStep(() => ({ agent: { model, tools: { helper } }, input: "Go", respond }), {
    restart: true,
  });
  for (const { run } of plays)
    expect(run.calls).toMatchObject([{ output: "All done.", children: [{ output: "paid" }] }]);
});

test("a failed check names the restart, and a restart takes no `when`", async () => {
  const setUp = () => exporting({ cancels: false });
  await expect(stopAtEachStep(setUp, { restart: true })).rejects.toThrow(
    "With a restart after the start of job had returned",
  );
  await expect(stopAtEachStep(setUp, { restart: true, when: "now" })).rejects.toThrow("either when or restart");
});

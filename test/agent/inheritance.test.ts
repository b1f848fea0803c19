import { expect, test } from "vitest";
import { type AgentOptions, subAgent } from "../../src/index.ts";
import { type Script, scriptedModel, testSession } from "../../src/testing/index.ts";
import { manualTool } from "../support/index.ts";

/** A session that has given a task to a sub-agent with the same model. `reply` is the sub-agent's script. */
async function delegate(own: Partial<AgentOptions>, parent: Partial<AgentOptions>, reply: Exclude<Script, unknown[]>) {
  const model = scriptedModel((request) => {
    if (request.said === "Task") return reply(request);
    return request.round === 1 ? [{ call: "helper", input: { task: "Task" } }] : "Done";
  });
  const session = await testSession({
    ...parent,
    model,
    tools: { helper: subAgent({ description: "Helps", ...own }) },
  });
  const { id } = await session.send({ input: "Go" });
  await session.advance(60_000);
  return session.getRun({ runId: id });
}

test("a sub-agent's timeout that is undefined is its parent's", async () => {
  const own = { timeouts: { approvalMs: undefined }, tools: { pay: manualTool({ needsApproval: true }) } };
  const run = await delegate(own, { timeouts: { approvalMs: 1000 } }, ({ round }) =>
    round === 1 ? [{ call: "pay" }] : "Unpaid",
  );
  expect(run.calls).toMatchObject([{ output: "Unpaid", children: [{ status: "not_started" }] }]);
});

test("a sub-agent's settleUsage that is undefined is its parent's", async () => {
  const settleUsage = () => ({ inputTokens: 7, outputTokens: 3 });
  const run = await delegate({ settleUsage: undefined }, { settleUsage }, () => [
    "Found",
    { finish: "stop", inputTokens: 0 },
  ]);
  expect(run.usage).toMatchObject({ inputTokens: 207, complete: true });
});

test("a sub-agent's fallbackModels that are undefined are its parent's", async () => {
  const run = await delegate({ fallbackModels: undefined }, { fallbackModels: [scriptedModel(["Found"])] }, () => [
    { finish: false },
  ]);
  expect(run.calls).toMatchObject([{ output: "Found" }]);
});

test("a sub-agent's modelSettings that are undefined leave it with none", async () => {
  const run = await delegate({ modelSettings: undefined }, { modelSettings: { temperature: 1 } }, ({ temperature }) =>
    String(temperature),
  );
  expect(run.calls).toMatchObject([{ output: "undefined" }]);
});

import { expect, test } from "vitest";
import { manualTask, manualTool, start } from "../../support/index.ts";

const closed = { code: "call_closed" };
const forbidden = { code: "forbidden" };

async function startedJob() {
  const job = manualTask({ poll: undefined });
  const { session, model } = start({ tools: { job } });
  const run = await session.send();
  (await model.next()).call("job", "job");
  const [starting, other] = [await job.start.next(), await job.start.next()];
  const webhook = session.as(await starting.run((call) => call.resultToken()));
  other.resolve({ status: "pending" });
  return { session, model, run, job, starting, webhook, id: starting.call.callId, otherId: other.call.callId };
}

test("the first result stands, and the same one may come again", async () => {
  const { session, model } = start({ tools: { locate: manualTool({ execute: undefined }) } });
  const run = await session.send();
  (await model.next()).call("locate");
  const call = await session.call(run, "locate", "waiting");
  const browser = await session.withToken();
  await browser.submitResult(call, { output: { lat: 1, lon: 2 } });
  expect((await browser.submitResult(call, { output: { lon: 2, lat: 1 } })).status).toBe("completed");
  await expect(browser.submitResult(call, { output: { lat: 1 } })).rejects.toMatchObject(closed);
  await expect(browser.submitResult(call, { error: "Blocked" })).rejects.toMatchObject(closed);
  expect((await model.next()).answers).toEqual(['{"lat":1,"lon":2}']);
});

test("nobody can post the result of a handler", async () => {
  const { session, model } = start({ tools: { charge: manualTool() } });
  const run = await session.send();
  (await model.next()).call("charge");
  const call = await session.call(run, "charge", "running");
  await expect(session.submitResult(call, { output: "paid" })).rejects.toMatchObject(closed);
  await expect((await session.withToken()).submitResult(call, { output: "paid" })).rejects.toMatchObject(forbidden);
});

test("a webhook may answer before start has returned", async () => {
  const { session, model, starting, webhook, id, otherId } = await startedJob();
  expect((await webhook.submitResult(id, { output: "early" })).status).toBe("completed");
  starting.resolve({ status: "done", output: "late" });
  await session.submitResult(otherId, { error: "Out of paper" });
  expect((await model.next()).answers).toEqual(["early", "Error: Out of paper"]);
});

test("a result token opens one call's result and nothing else, and a session token does not open that", async () => {
  const { session, run, webhook, id, otherId } = await startedJob();
  const attempts = [
    () => webhook.submitResult(otherId, { output: 1 }),
    () => webhook.decide(id, { decision: true }),
    () => webhook.cancelToolCall(id),
    () => webhook.getCall(id),
    () => webhook.getRun(run),
    () => webhook.send(),
    () => webhook.events(),
    () => webhook.socket(),
    () => webhook.withToken(),
    async () =>
      (await session.withToken({ scopes: ["respond", "approve", "inspect"] })).submitResult(id, { output: 1 }),
  ];
  for (const attempt of attempts) await expect(attempt()).rejects.toMatchObject(forbidden);
});

test("a result after a stop settles the call, and its cancel is no longer pending", async () => {
  const { session, job, starting, webhook, id, otherId } = await startedJob();
  await session.submitResult(otherId, { output: "fine" });
  starting.resolve({ status: "pending", handle: "job-1" });
  await session.abort();
  const cancelling = await job.cancel.next();

  const settlement = { state: "completed", output: "printed" };
  expect(await webhook.submitResult(id, { output: "printed" })).toMatchObject({ status: "cancelled", settlement });
  cancelling.reject();
  await session.quiet();
  expect(job.cancel.calls).toHaveLength(1);
  expect((await session.getCall(id)).settlement).toEqual(settlement);
});

test("a result is refused once the remote side has taken the cancel", async () => {
  const { session, run, job, starting, webhook, id } = await startedJob();
  starting.resolve({ status: "pending" });
  await session.cancelToolCall(id);
  (await job.cancel.next()).resolve();
  await session.call(run, "job", "settled stopped");
  await expect(webhook.submitResult(id, { output: "printed" })).rejects.toMatchObject(closed);
});

// Changes that reach a session with no event or operation of its own.
import { expect, test } from "vitest";
import { skipClock } from "../support/clock.ts";
import { manualHandler, manualTool } from "../support/index.ts";
import { eventually, talk, TestTenant } from "./tenant.ts";

const summaryIn = async (tenant: TestTenant) => (await tenant.key.listSessions()).sessions[0];

test("a session is listed as idle once a stop has given up the retry of its background call", async () => {
  const tenant = new TestTenant();
  const [job, retryCall] = [manualTool({ background: { afterMs: 0 } }), manualHandler("retryCall")];
  const { session, model } = await tenant.start("ada", { tools: { job }, retryCall });
  const run = await session.send();
  (await model.next()).call(["job", {}]);
  const handler = await job.execute.next();
  (await model.next()).say("It has begun.");
  await session.result(run);
  handler.reject(new Error("Busy"));
  await retryCall.next();
  await tenant.key.session(session.id).setTitle({ title: "All reported" });
  expect((await summaryIn(tenant))?.state).toBe("running");

  await session.abort();
  await eventually(() => summaryIn(tenant)).toMatchObject({ state: "idle" });
});

test("a new context moves a session's updatedAt in the list", async () => {
  const tenant = new TestTenant();
  const chat = await tenant.start();
  await talk(chat);
  const { updatedAt } = await tenant.key.session(chat.session.id).setTitle({ title: "All reported" });
  skipClock(60_000);
  await chat.session.setContext({ plan: "gold" });
  const movedBy = async () => Date.parse((await summaryIn(tenant))!.updatedAt) - Date.parse(updatedAt);
  await eventually(movedBy).toBeGreaterThanOrEqual(60_000);
});

test("erasing an owner cuts off an input that onInput is still screening", async () => {
  const tenant = new TestTenant();
  const onInput = manualHandler("onInput");
  const { session } = await tenant.start("ada", {}, { onInput });
  const refusal = session.send().catch((error: unknown) => error);
  await onInput.next();
  await tenant.erase("ada");
  expect(await refusal).toMatchObject({ code: "gone" });
});

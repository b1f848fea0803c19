import { expect, test } from "vitest";
import { FORMAT } from "../../../src/core/state.ts";
import { manualTask, manualTool, start, type TestSession } from "../../support/index.ts";
import format1 from "./stored/format-1.json" with { type: "json" };

/** Puts the rows in the object's storage, and restarts it so that it reads them. */
async function plant(session: TestSession, rows: Record<string, string>) {
  await session.inside(({ storage }) => {
    for (const [key, row] of Object.entries(rows)) storage.kv.put(key, row);
  });
  await session.restart();
}

test("a session stored in format 1 reads as it did, and all that it had open carries on", async () => {
  const tools = { render: manualTask(), export: manualTask(), refund: manualTool({ needsApproval: true }) };
  const { session, model } = start({ tools }, { id: format1.id });
  await plant(session, format1.rows);
  await session.inside(({ storage }) => storage.setAlarm(format1.alarm));

  // The stored alarm alone brings the owed cancel and the poll.
  const [cancel, poll] = [await tools.render.cancel.next(), await tools.export.poll.next()];
  expect([cancel.input, poll.input]).toEqual(["render-1", "export-1"]);
  expect(poll.call).toMatchObject({ context: { tenant: "acme" }, caller: { id: "ada", claims: { plan: "pro" } } });
  expect(await session.listRuns()).toMatchObject(format1.runs);

  cancel.resolve();
  await session.call("stopped", "render", "settled stopped");
  poll.resolve({ status: "done", output: "orders.csv" });
  await session.decide(await session.call("active", "refund", "awaiting_approval"), { decision: true });
  expect((await tools.refund.execute.next()).resolve("refunded").input).toEqual({ order: "A-1" });

  const reply = (await model.next()).say("Both are done.");
  expect(reply.answers).toEqual([expect.stringContaining("may have taken effect"), "orders.csv", "refunded"]);
  (await model.next()).say("You are welcome.");
  expect((await session.result("active")).text).toBe("Both are done.");
  expect((await session.result("queued")).text).toBe("You are welcome.");
  expect(await session.result("stopped")).toMatchObject(format1.runs.at(-1)!.result!);
  expect([...tools.render.start.calls, ...tools.export.start.calls]).toEqual([]);

  const reader = await session.events();
  await reader.sees("run.ended", ({ runId }) => runId === "queued");
  expect(reader.events.map(({ seq }) => seq)).toEqual(reader.events.map((_, index) => index + 1));
});

test("the model gets a note when a call that it read in format 1 is settled", async () => {
  const tools = { render: manualTask(), export: manualTask(), refund: manualTool({ needsApproval: true }) };
  const { session, model } = start({ tools });
  await plant(session, { ...format1.rows, head: format1.rows.head.replace(format1.id, session.id) });
  await session.abort();
  (await tools.render.cancel.next()).resolve({ status: "done", output: "film.mp4" });
  (await tools.export.cancel.next()).resolve();
  await session.call("stopped", "render", "settled completed");

  await session.send();
  expect((await model.next()).json).toMatch(/<app_note>[^<]*render.*film\.mp4/);
});

test("a session stored in a newer format is refused, and left untouched", async () => {
  const { session, model } = start({}, { endsQuiet: false });
  const head = JSON.stringify({ ...JSON.parse(format1.rows.head), format: FORMAT + 1 });
  await plant(session, { ...format1.rows, head });
  const alarm = Date.now() + 365 * 86_400_000;
  await session.inside(({ storage }) => storage.setAlarm(alarm));
  const before = await session.stored();

  const attempts = [
    () => session.getSession(),
    () => session.send(),
    () => session.abort(),
    () => session.setContext({}),
    () => session.destroy(),
    () => session.events(),
    () => session.socket(),
  ];
  for (const attempt of attempts) {
    await expect(attempt()).rejects.toMatchObject({
      status: 503,
      message: expect.stringContaining(`format ${FORMAT + 1}`),
    });
  }
  expect(await session.stored()).toBe(before);
  expect(await session.alarm()).toBe(alarm);
  expect(model.requests).toEqual([]);
});

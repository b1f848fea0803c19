// Background calls, schedules, undo and settling, through the client.
import { type ClientOptions, createClient, type View } from "belay-agents/client";
import { afterAll, expect, test } from "vitest";
import { API_KEY, until } from "../support/node.ts";
import { lossyFetch, startFixture } from "./fixture.ts";
import { isOpen, watching } from "./watching.ts";

const fixture = await startFixture();
afterAll(fixture.close);

function start(options: Partial<ClientOptions> = {}) {
  const session = fixture.session();
  const { admin, model } = session;
  /** Runs a turn in which the model makes one call, and gives that call as it stands when the turn has ended. */
  async function turn(call?: string, meanwhile?: () => Promise<void>) {
    const result = admin.run("Go");
    if (call) (await model.next()).end({ call });
    await meanwhile?.();
    (await model.next()).end("Over to you.");
    return (await result).rounds[0]!.calls[0]!;
  }
  return { ...session, turn, client: createClient({ ...session, token: API_KEY, ...options }) };
}

const firstCall = (view: View) => view.runs[0]?.rounds[0]?.calls[0];

test("a view follows a call after its run has ended, and marks the follow-up", async () => {
  const { client, admin, turn, model, handlers } = start();
  const live = watching(client);
  await live.sees(isOpen);
  const { id } = await turn("report");
  const reloaded = watching(admin);
  expect(firstCall(await reloaded.sees(isOpen))).toMatchObject({ status: "awaiting_approval", background: true });

  await client.decide(id, { decision: true });
  const handler = (await handlers.next()).write({ progress: 40 });
  for (const { sees } of [live, reloaded]) await sees((view) => firstCall(view)?.progress === 40);
  handler.end({ output: "ready" });
  (await model.next()).end("It is ready.");
  for (const { sees } of [live, reloaded]) {
    const view = await sees(({ runs }) => runs[1]?.result);
    expect(firstCall(view)).toMatchObject({ status: "completed", output: "ready" });
    expect(view.runs[1]?.trigger).toEqual({ type: "call", callId: id });
  }
  expect(await admin.getSession()).not.toHaveProperty("backgroundCalls");
});

test.each(["before", "after"])("a tool answers a background call that waits from %s the view loads", async (when) => {
  const { client, admin, turn, model } = start({ tools: { locateLater: () => "Lyon" } });
  const { id } = await turn("locateLater");
  await turn();
  if (when === "before") await admin.decide(id, { decision: true });
  // The call's run is older than the page.
  await watching(client, { pageSize: 1 }).sees(isOpen);
  if (when === "after") await admin.decide(id, { decision: true });
  (await model.next()).end("Found.");
  expect(await admin.getCall(id)).toMatchObject({ status: "completed", output: "Lyon" });
});

test("an older page gets what became of its calls while it was on its way", async () => {
  const held = Promise.withResolvers<void>();
  let isHeld = false;
  const { client, admin, turn } = start({
    async fetch(url, init) {
      const response = await fetch(url, init);
      if (!url.includes("before=")) return response;
      isHeld = true;
      return held.promise.then(() => response);
    },
  });
  const { id } = await turn("report");
  await turn();
  const types: string[] = [];
  const watch = watching(client, { pageSize: 1, onFrame: ({ type }) => types.push(type) });
  await watch.sees(isOpen);
  const loading = watch.loadOlder();
  await until(() => isHeld, "the older page");
  await admin.cancelToolCall(id);
  await until(() => types.includes("call.settled"), "the call's change");
  held.resolve();
  await loading;
  expect(firstCall(watch.getSnapshot())).toMatchObject({ id, status: "not_started" });
});

test("a schedule whose answers are lost is set once, runs once, and can be removed", async () => {
  const { client, admin, model } = start({ fetch: lossyFetch() });
  const weekly = await client.setSchedule("a b?", { input: "Report", cron: "0 9 * * MON", timeZone: "Europe/Paris" });
  expect(await client.listSchedules()).toEqual({ schedules: [weekly] });
  expect(await client.removeSchedule("a b?")).toBeUndefined();

  await client.setSchedule("once", { input: "Remind them", at: "2020-01-01T00:00:00Z" });
  (await model.next()).end("A reminder.");
  expect((await admin.listRuns()).runs).toMatchObject([{ trigger: { type: "schedule", id: "once" } }]);
  expect(await admin.listSchedules()).toEqual({ schedules: [] });
});

test.each(["undo", "abort"])("an undo through %s whose answer is lost is asked for once", async (how) => {
  const { client, admin, turn, handlers } = start({ fetch: lossyFetch() });
  const call = await turn("book", async () => (await handlers.next()).end({ output: "booked" }));
  expect(call).toMatchObject({ undo: { state: "available" }, userMayUndo: true });
  const watch = watching(admin);
  const { runs } = await watch.sees(isOpen);
  await (how === "undo" ? client.undo(call.id) : client.abort({ runId: runs[0]?.id, undo: true }));
  (await handlers.next()).end({ output: null });
  await watch.sees((view) => firstCall(view)?.undo?.state === "done");
});

test("a settlement whose answer is lost stands", async () => {
  const { client, admin, model } = start({ fetch: lossyFetch() });
  const watch = watching(admin);
  await admin.send({ input: "Ship it" });
  (await model.next()).end({ call: "ship" });
  const { id } = firstCall(await watch.sees((view) => firstCall(view)?.status === "waiting"))!;
  await admin.abort();
  await watch.sees((view) => firstCall(view)?.settlement?.state === "unknown");
  expect((await client.settle(id, { effect: "none" })).settlement).toMatchObject({ state: "stopped", effect: "none" });
});

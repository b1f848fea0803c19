import { expect, test } from "vitest";
import { manualHandler, manualTask, manualTool, mockModel, start } from "../support/index.ts";

test("erasing stops the model, the handlers and the queue, and leaves no content", async () => {
  const lookup = manualTool();
  const { session, model } = start({ tools: { lookup } });
  await session.setContext({ tenant: "secret-context" });
  await session.send([{ type: "file", mediaType: "text/plain", data: btoa("secret-file") }], { runId: "secret-run" });
  await session.send("secret-queued");
  (await model.next()).text("secret-reply").call(["lookup", { id: "secret-input" }]);
  const handler = await lookup.execute.next();
  const { seq } = await session.getSession();
  expect(await session.stored()).toContain("secret");

  await session.destroy();
  expect(handler.isSignalled).toBe(true);
  handler.resolve("secret-output");
  await session.quiet();
  expect(await session.stored()).not.toMatch(new RegExp(`secret|${btoa("secret-file")}`));
  expect(await session.listRuns()).toEqual([]);
  const erased = await session.getSession();
  expect(erased).toMatchObject({ run: null, queue: [], usage: { inputTokens: 0, outputTokens: 0 } });
  expect(erased.seq).toBeGreaterThanOrEqual(seq);

  await session.send("Afresh");
  expect((await model.next()).prompt).toMatchObject([{ role: "user", content: [{ text: "Afresh" }] }]);
});

test("a reply in progress is erased too, and cannot reach a new run of the same id", async () => {
  const { session, model } = start();
  const reader = await session.socket();
  await session.send("One", { runId: "same" });
  const old = (await model.next()).text("secret");
  await reader.shows("secret");
  await session.destroy();
  expect(old.isClosed).toBe(true);

  await session.send("Two", { runId: "same" });
  old.say("stale");
  (await model.next()).say("fresh");
  expect((await session.result("same")).text).toBe("fresh");
  expect(await session.stored()).not.toMatch(/secret|stale/);
});

test("a cancel that was waiting for the factory cannot read or stop a new run of the same id", async () => {
  const [model, render, loading] = [mockModel(), manualTask({ poll: undefined }), manualHandler("factory")];
  const { session } = start(async () => {
    await loading({});
    return { model, tools: { render } };
  });
  const run = await session.send("Old", { runId: "a" });
  (await loading.next()).resolve();
  (await model.next()).call("render");
  (await render.start.next()).resolve({ status: "pending", handle: 1 });
  await session.call(run, "render", "waiting");
  await session.restart();
  await session.abort();
  const slow = await loading.next();

  await session.destroy();
  const next = await session.send("New", { runId: "a", metadata: "New" });
  (await loading.next()).resolve();
  slow.resolve();
  const cancel = await render.cancel.next();
  expect(await cancel.run(({ metadata, cancelRun }) => [metadata, cancelRun()])).toEqual([undefined, undefined]);
  expect((await session.getRun(next)).pendingStop).toBeUndefined();
});

test("the seq outlives an erasure and a restart", async () => {
  const { session } = start();
  await session.send();
  const { seq } = await session.getSession();
  await session.destroy();
  await session.restart();
  expect((await session.send()).seq).toBeGreaterThan(seq);
});

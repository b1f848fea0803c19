import { expect, onTestFinished, test } from "vitest";
import { serve, startWorker, until } from "../../support/node.ts";

test("a stop reaches a job three sub-agents down, across a kill before it and another in the midst of it", async () => {
  const asked: string[] = [];
  let takesCancels = false;
  const remote = await serve(({ url = "" }, response) => {
    asked.push(url);
    if (url !== "/hold" && (takesCancels || !url.startsWith("/cancel"))) response.end("job-1");
  });
  onTestFinished(remote.close);
  const worker = await startWorker({
    entry: "test/core/sub-agents/nested-worker.ts",
    bindings: { REMOTE: remote.origin },
  });
  onTestFinished(() => worker.dispose());
  const session = worker.session();
  const run = await session.send("Dig");
  await session.call(run, "job", "waiting");
  await until(() => asked.includes("/hold"));

  await worker.restart();
  const [stopped] = await session.abort();
  await worker.kill();
  const before = asked.length;
  takesCancels = true;
  await worker.start();

  // No request wakes the session: its alarms carry the stop down.
  await until(() => asked.slice(before).includes("/cancel/job-1"), "the cancel");
  await session.call(run, "job", "settled stopped");
  for (const level of ["first", "second", "third"]) {
    expect((await session.call(run, level, "settled stopped")).status).toBe("cancelled");
  }
  await until(async () => (await session.getRun(run)).usage.complete, "the usage");
  expect(await session.getRun(run)).toMatchObject({ result: stopped?.result, usage: { inputTokens: 400 } });
  expect(stopped?.result?.stopReason).toBe("cancelled");
  const once = ["/hold", "/model/first", "/model/root", "/model/second", "/model/third", "/start"];
  expect(asked.filter((url) => !url.startsWith("/cancel")).toSorted()).toEqual(once);
});

import { expect, test, vi } from "vitest";
import { KEY_GRANT } from "../../../src/access/grant.ts";
import { runOperation } from "../../../src/durable/operations/handlers.ts";
import type { OperationName } from "../../../src/protocol/operations.ts";
import { scriptedModel } from "../../../src/testing/index.ts";
import { CountingStorage, wake, writeHistory } from "./history.ts";

const agent = { model: scriptedModel(() => ["Fine"]), contextWindow: 1000 };
const messagesOf = (length: number) => Array.from({ length }, () => ({ role: "user", content: "Words. ".repeat(20) }));

/** The rows that waking and one operation read and write, up to the end of any run that it starts. */
async function costOf(storage: CountingStorage, name: OperationName, args: object) {
  const { runtime } = wake(storage, agent);
  const put = vi.spyOn(storage, "put");
  await runOperation(runtime, KEY_GRANT, name, args);
  while (runtime.state.head.active || runtime.state.head.jobs.length) await new Promise((resume) => setTimeout(resume));
  const written = put.mock.calls.map(([key]) => key.split("/")[0]);
  put.mockRestore();
  return { reads: storage.reads, written };
}

test("a turn that does not branch writes nothing for the tree", async () => {
  const { written } = await costOf(writeHistory(3), "send", { input: "Hello" });
  // With its two writes of the alarm, these are the 7 billed rows of a plain turn.
  expect(written.length).toBeLessThanOrEqual(5);
  expect(new Set(written)).toEqual(new Set(["head", "event", "run"]));
});

test("editing the last turn, switching and a page cost the same at any length", async () => {
  const costs = [];
  for (const length of [100, 3000]) {
    const storage = writeHistory(length);
    for (const runId of ["before", "last"]) await costOf(storage, "send", { runId, input: "Hello" });
    costs.push([
      await costOf(storage, "send", { replaces: "last", input: "Rather this" }),
      await costOf(storage, "select", { entryId: "run-1" }),
      await costOf(storage, "select", { entryId: "last" }),
      await costOf(storage, "getHistory", {}),
      await costOf(storage, "getHistory", { before: "run-50" }),
    ]);
  }
  expect(costs[1]).toEqual(costs[0]);
});

test("an import costs a row a message, however much came before", async () => {
  const storage = new CountingStorage();
  const costs = [];
  for (let batch = 0; batch < 10; batch++) {
    costs.push(await costOf(storage, "appendMessages", { messages: messagesOf(1000) }));
  }
  for (const { reads, written } of costs) {
    expect(written.length).toBeLessThan(1030);
    expect(reads).toBeLessThan(3100);
  }
  expect((await costOf(storage, "getMessages", { limit: 10 })).reads).toBeLessThan(600);
});

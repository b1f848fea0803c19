// Frames stop repeating a long sub-agent's calls, and every client must still know all of them.
import { isToolUIPart } from "ai";
import { expect, test } from "vitest";
import { fold, type ViewItem } from "../../../src/client/items.ts";
import { subAgent, tool } from "../../../src/index.ts";
import type { Call } from "../../../src/protocol/shapes/call.ts";
import { scriptedModel } from "../../../src/testing/index.ts";
import { flattenCalls } from "../../../src/protocol/calls.ts";
import { manualTool, start } from "../../support/index.ts";
import { Chat, stockTransport } from "../../worker/chat.ts";

const READS = 20;

/** `depth` levels down, a sub-agent reads at length. It then asks for a refund beside one more read that is held. */
function startLong(depth: number) {
  const shape = { description: "A tool", inputSchema: {} };
  const held = manualTool();
  const read = tool({ ...shape, execute: () => "x".repeat(2000) });
  const refund = tool({ ...shape, needsApproval: true, execute: () => "refunded" });
  const script = [...Array.from({ length: READS }, () => [{ call: "read" }]), [{ call: "refund" }, { call: "held" }]];
  let agent: Parameters<typeof start>[0] & object = {
    model: scriptedModel([...script, "Done."]),
    tools: { read, refund, held },
  };
  for (let level = 0; level < depth; level++) {
    const model = scriptedModel([[{ call: "helper", input: { task: "Read on" } }], "Done."]);
    agent = { model, tools: { helper: subAgent({ description: "Helps", ...agent }) } };
  }
  return { ...start(agent), held };
}

const outline = (calls?: Call[]) => flattenCalls(calls).map(({ id, status, output }) => [id, status, output]);

test.each([1, 2])("%i deep, early and late readers see every call and the open approval", async (depth) => {
  const { session, held } = startLong(depth);
  const user = await session.withToken();
  const early = await session.socket();
  const run = await session.send();
  const refund = await session.call(run, "refund", "awaiting_approval");
  (await held.execute.next()).resolve("late");
  await session.call(run, "held", "completed");
  const { seq, run: now } = await user.getSession();
  expect(flattenCalls(now?.calls)).toHaveLength(depth + READS + 2);

  for (const reader of [early, await user.socket()]) {
    await reader.until(() => reader.events.some((event) => event.seq === seq));
    const [item] = reader.frames.reduce<ViewItem[]>((items, frame) => fold(items, frame, false), []);
    expect(outline(item?.run?.rounds[0]?.calls)).toEqual(outline(now?.calls));
    // A client that does not merge, or that joins at this frame, still has the call that waits for it.
    const { call } = reader.all("call.updated").at(-1)!;
    expect(call.moreChildren).toBe(true);
    expect(
      flattenCalls(call.children)
        .map((each) => each.tool)
        .slice(depth - 1),
    ).toEqual(["refund", "held"]);
  }

  await session.decide(refund, { decision: true });
  const closed = await early.sees("call.updated", ({ call }) => call.status === "completed");
  expect(flattenCalls([closed.call])).toHaveLength(depth + READS + 2);
  expect(JSON.stringify(closed)).not.toContain("moreChildren");
  user.disconnect();
});

test.each([1, 2])("%i deep, useChat gets each call once, and can approve", async (depth) => {
  const { session, held } = startLong(depth);
  const chat = new Chat({ transport: stockTransport(session) });
  const parts = () => chat.messages.flatMap((message) => message.parts).filter(isToolUIPart);
  const paused = chat.sendMessage({ text: "Go" });
  (await held.execute.next()).resolve("late");
  await paused;
  expect(parts()).toHaveLength(depth + READS + 2);

  const asking = parts().filter((part) => part.state === "approval-requested");
  expect(asking).toHaveLength(1);
  await chat.addToolApprovalResponse({ id: asking[0]!.approval.id, approved: true });
  await chat.sendMessage();
  expect(parts().map(({ state }) => state)).toEqual(
    Array.from({ length: depth + READS + 2 }, () => "output-available"),
  );
});

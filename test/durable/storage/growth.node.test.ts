// What a session stores, reads and sends must grow in line with its content.
import { expect, onTestFinished, test, vi } from "vitest";
import { KEY_GRANT } from "../../../src/access/grant.ts";
import { fold, type ViewItem } from "../../../src/client/items.ts";
import { runOperation } from "../../../src/durable/operations/handlers.ts";
import { Runtime } from "../../../src/durable/runtime.ts";
import type { AgentOptions } from "../../../src/agent/options.ts";
import { subAgent } from "../../../src/agent/sub-agent.ts";
import { DEFAULT_LIMITS } from "../../../src/protocol/limits.ts";
import type { Frame } from "../../../src/protocol/frames.ts";
import { type ScriptReply, scriptedModel } from "../../../src/testing/index.ts";
import { tool } from "../../../src/tools/tool.ts";
import type { PeerMessage } from "../../../src/work/context.ts";
import { receiveFromPeer } from "../../../src/work/sub-agents.ts";
import { Disk } from "../../sim/disk.ts";

const KB = 1000;
const toolThat = (execute: () => unknown) => tool({ description: "A tool", inputSchema: {}, execute });

class MeteredDisk extends Disk {
  charsRead = 0;

  override get(key: string) {
    const row = super.get(key);
    this.charsRead += row?.length ?? 0;
    return row;
  }

  override list(range: Parameters<Disk["list"]>[0]) {
    const rows = super.list(range);
    for (const [, row] of rows) this.charsRead += row.length;
    return rows;
  }

  get charsStored() {
    return [...this.rows].reduce((sum, [key, row]) => sum + key.length + row.length, 0);
  }
}

/** The real runtime of a session and its sub-agents, each over a disk that counts. */
function open(agent: AgentOptions) {
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const disks: MeteredDisk[] = [];
  const objects = new Map<string, Runtime>();
  const objectOf = (name: string): Runtime => objects.get(name) ?? objects.set(name, wake(name)).get(name)!;
  const wake = (name: string) =>
    new Runtime({
      name,
      limits: DEFAULT_LIMITS,
      storage: disks[disks.push(new MeteredDisk()) - 1]!,
      alarm: Infinity,
      apiKey: undefined,
      factory: () => agent,
      setAlarm: () => {},
      post: async (address, _endpoint, body) => {
        const message = JSON.parse(JSON.stringify(body)) as PeerMessage;
        await new Promise(setImmediate);
        return receiveFromPeer(objectOf(address), message);
      },
      crash: (error) => expect.unreachable(String(error)),
    });
  const runtime = objectOf("session");
  const turn = async (input: string) => {
    const { id } = await runOperation(runtime, KEY_GRANT, "send", { input });
    const run = await runOperation(runtime, KEY_GRANT, "getRun", { runId: id, wait: 50 });
    expect(run.result?.stopReason).toBe("completed");
    return run;
  };
  const read = () => {
    const sent: string[] = [];
    const sink = { send: (json: string) => void sent.push(json), unsent: () => 0, close: () => {} };
    runtime.readers.add(sink, { grant: KEY_GRANT }).resume(0);
    return sent;
  };
  return { runtime, disks, disk: disks[0]!, turn, read };
}

const text = (kb: number) => "x".repeat(kb * KB);
const callThen = (input: object, answer = "Done."): ScriptReply[] => [[{ call: "work", input }], [answer]];

test.each([
  ["inputs, outputs and replies", 10, text(15), callThen({}, text(15)), () => text(15)],
  ["tool inputs", 10, "Go", callThen({ text: text(45) }), () => "Done."],
  ["errors", 10, "Go", callThen({}), () => Promise.reject(new Error(text(45)))],
  ["truncated text", 3, "Go", callThen({}), () => text(150)],
  ["truncated JSON", 3, "Go", callThen({}), () => ({ text: text(150) })],
])("450 KB of %s takes at most 1.3 times that", async (_what, turns, input, script, execute) => {
  const { disk, turn } = open({ model: scriptedModel(script), tools: { work: toolThat(execute) } });
  for (let done = 0; done < turns; done++) await turn(input);
  expect(disk.charsStored / (450 * KB)).toSatisfy((ratio: number) => ratio > 1 && ratio <= 1.3);
});

/** A sub-agent, `depth` levels down, that has two outputs of 2,000 characters in each round. */
async function delegate(rounds: number, depth: number) {
  const model = scriptedModel(({ round }) => (round > rounds ? "Done." : [{ call: "work" }, { call: "work" }]));
  let agent = { model, maxRounds: rounds + 1, tools: { work: toolThat(() => text(2)) } } as AgentOptions;
  for (let level = 0; level < depth; level++) {
    const tools = { work: subAgent({ description: "Helps", ...agent }) };
    agent = { model: scriptedModel(callThen({ task: "Read on" })), tools };
  }
  const { disks, turn, read } = open(agent);
  const live = read();
  const run = await turn("Go");
  const stored = disks.reduce((sum, disk) => sum + disk.charsStored, 0);
  return { run, stored, live, replayed: read() };
}

test.each([1, 2])("a sub-agent %i deep is stored and sent in line with its rounds", async (depth) => {
  const [half, whole] = [await delegate(50, depth), await delegate(100, depth)];
  const sent = ({ live }: typeof whole) => live.join("").length;
  expect(whole.stored / half.stored).toBeLessThan(2.1);
  expect(sent(whole) / sent(half)).toBeLessThan(2.1);
  expect(whole.stored).toBeLessThan((depth + 1) * 1000 * KB);
  expect(sent(whole)).toBeLessThan(3000 * KB);

  // While the call is open, frames hold only some of its children, and the client merges them.
  for (const sentFrames of [whole.live, whole.replayed]) {
    const frames = sentFrames.map((json) => JSON.parse(json) as Frame);
    const lastOpen = frames.findLastIndex((frame) => "call" in frame && frame.call.status === "waiting");
    const [item] = frames.slice(0, lastOpen + 1).reduce<ViewItem[]>((items, frame) => fold(items, frame, false), []);
    expect(sentFrames[lastOpen]).toMatch(depth === 1 ? /"moreChildren":true/ : /"children"/);
    expect(item?.run?.rounds[0]?.calls[0]?.children).toEqual(whole.run.calls[0]?.children);
    expect(JSON.stringify(item)).not.toContain("moreChildren");
  }
});

test("stopping a queue of 100 inputs of 80 KB reads each once", async () => {
  const { runtime, disk, read } = open({ model: scriptedModel([[{ waitMs: 60_000 }]]) });
  for (let sent = 0; sent <= 100; sent++) await runOperation(runtime, KEY_GRANT, "send", { input: text(80) });
  const frames = read();
  await new Promise(setImmediate);
  disk.charsRead = 0;
  const { runs } = await runOperation(runtime, KEY_GRANT, "abort", {});
  expect(runs.map(({ result }) => result?.stopReason)).toEqual(Array.from({ length: 101 }, () => "cancelled"));
  expect(frames.filter((json) => json.includes('"run.ended"'))).toHaveLength(101);
  expect(disk.charsRead).toBeLessThan(101 * 80 * KB * 1.05);
});

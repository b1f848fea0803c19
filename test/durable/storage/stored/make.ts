// Writes the session that stored.test.ts opens: `node test/durable/storage/stored/make.ts`, once for each new FORMAT.
// A released format's file is never made again, since users' sessions are not either.
import { writeFileSync } from "node:fs";
import * as z from "zod";
import { KEY_GRANT } from "../../../../src/access/grant.ts";
import { FORMAT } from "../../../../src/core/state.ts";
import { Runtime } from "../../../../src/durable/runtime.ts";
import { runOperation } from "../../../../src/durable/operations.ts";
import { DEFAULT_LIMITS } from "../../../../src/protocol/limits.ts";
import { scriptedModel } from "../../../../src/testing/index.ts";
import { task, tool } from "../../../../src/tools/tool.ts";
import { Disk } from "../../../sim/disk.ts";
import { until } from "../../../support/log.ts";

// Whenever the file is opened, its polls and retries are overdue and its deadlines are not.
Date.now = () => Date.UTC(2020, 0, 1);
const CENTURY_MS = 100 * 365 * 86_400_000;

const inputSchema = z.looseObject({});
const job = (handle: string) =>
  task({
    description: "Starts a job",
    inputSchema,
    timeoutMs: CENTURY_MS,
    start: () => ({ status: "pending", handle }),
    poll: () => ({ status: "pending" }),
    cancel: () => Promise.reject(new Error("The service is down.")),
  });
const agent = {
  model: scriptedModel(({ said }) =>
    said === "Render the video"
      ? ["Rendering.", { call: "render" }]
      : ["On it.", { call: "export", input: { year: 2019 } }, { call: "refund", input: { order: "A-1" } }],
  ),
  tools: {
    render: job("render-1"),
    export: job("export-1"),
    refund: tool({ description: "Refunds", inputSchema, needsApproval: true, execute: () => "refunded" }),
  },
  timeouts: { approvalMs: CENTURY_MS },
};

const id = `stored-in-format-${FORMAT}`;
const disk = new Disk();
const runtime = new Runtime({
  name: id,
  limits: DEFAULT_LIMITS,
  storage: disk,
  alarm: Infinity,
  apiKey: undefined,
  factory: () => agent,
  setAlarm: (at) => disk.setAlarm(at),
  post: () => Promise.reject(new Error("The agent has no sub-agents.")),
  crash: (error) => {
    throw error;
  },
});
const atRest = () => until(() => !runtime.engine.inFlight.size);
const caller = { id: "ada", claims: { plan: "pro" } };

await runOperation(runtime, KEY_GRANT, "setContext", { context: { tenant: "acme" } });
await runOperation(runtime, KEY_GRANT, "send", { runId: "stopped", input: "Render the video", caller });
await atRest();
await runOperation(runtime, KEY_GRANT, "abort", { reason: "Wrong video" });
await runOperation(runtime, KEY_GRANT, "send", { runId: "active", input: "Export the orders, and refund A-1", caller });
await runOperation(runtime, KEY_GRANT, "send", { runId: "queued", input: "Thanks", caller });
await atRest();

const { runs } = await runOperation(runtime, KEY_GRANT, "listRuns", {});
const stored = { id, alarm: disk.alarm, rows: Object.fromEntries(disk.rows), runs };
writeFileSync(`${import.meta.dirname}/format-${FORMAT}.json`, JSON.stringify(stored, null, 2), { flag: "wx" });

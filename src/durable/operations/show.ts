// Records as one caller may see them.
import type { Grant } from "../../access/grant.ts";
import { callFor, runFor } from "../../access/redact.ts";
import { namedCall } from "../../core/calls/read.ts";
import { currentView } from "../../core/calls/view.ts";
import { findRun } from "../../core/runs/read.ts";
import type { RunRecord } from "../../core/runs/records.ts";
import { runView } from "../../core/runs/view.ts";
import { Refusal } from "../../protocol/errors.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import type { Run } from "../../protocol/shapes/run.ts";
import type { Runtime } from "../runtime.ts";

export function namedRun({ state }: Runtime, id: string): RunRecord {
  const run = findRun(state, id);
  if (!run) throw new Refusal("not_found", "This session has no run with that id.");
  return run;
}

export function showRun(runtime: Runtime, grant: Grant, record: RunRecord): Run {
  const run = runView(runtime.state, record);
  return runFor(grant, { ...run, calls: run.calls.map((call) => withProgress(runtime, call)) });
}

export function showCall({ state }: Runtime, grant: Grant, id: string): Call {
  return callFor(grant, currentView(state, namedCall(state, id)));
}

export function withProgress({ progress }: Runtime, call: Call): Call {
  return progress.has(call.id) ? { ...call, progress: progress.get(call.id) } : call;
}

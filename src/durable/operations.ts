// Each verb, once, for HTTP, WebSocket and RPC.
import { type Grant, permit, permitOnCall } from "../access/grant.ts";
import { callFor, runFor, seesAll, usageFor } from "../access/redact.ts";
import { readDecision } from "../core/calls/approvals.ts";
import { childName, holderOf } from "../core/sub-agents/parent.ts";
import { isOpen } from "../protocol/calls.ts";
import { findRun, namedCall } from "../core/read.ts";
import type { ToolOutput } from "../core/history/messages.ts";
import type { CallRecord, RunRecord } from "../core/records.ts";
import { callView, runView, wholeCallView } from "../core/runs/view.ts";
import { usageOf } from "../core/usage/ledger.ts";
import { type Answer, type Args, validate, type OperationName, OPERATIONS } from "../protocol/commands.ts";
import { messageOf, Refusal } from "../protocol/errors.ts";
import type { Json } from "../protocol/json.ts";
import type { Call, Run } from "../protocol/shapes.ts";
import { type Definition, parseInput } from "../tools/definition.ts";
import type { Awaitable } from "../tools/tool.ts";
import { findTool } from "../work/tool-set.ts";
import { deliverStop } from "../work/sub-agents.ts";
import { forModel } from "../work/output.ts";
import { withTimeout } from "../work/timeout.ts";
import { randomId } from "../work/context.ts";
import type { Runtime } from "./runtime.ts";

const LONGEST_WAIT_SECONDS = 600;
/** A page also ends once it holds this much JSON, so that it fits in memory. */
const RUNS_A_PAGE = { usual: 20, most: 100, chars: 8_000_000 };

/** Does what a client asks, if it may, and answers with what it may see. Throws a `Refusal`. */
export async function runOperation<V extends OperationName>(
  runtime: Runtime,
  grant: Grant,
  verb: V,
  sent: unknown,
): Promise<Answer<V>> {
  try {
    permit(grant, verb, sent);
    const args = validate(OPERATIONS[verb].args, sent) as Args<V>;
    const holder = "callId" in args && holderOf(runtime.state, args.callId);
    if (holder) {
      await deliverStop(runtime, holder);
      return (await runtime.platform.post(childName(holder), "verb", { grant, verb, args })) as Answer<V>;
    }
    // A command wakes the session by itself, so that it is decided before the restart is.
    if (verb.startsWith("get") || verb === "listRuns") runtime.wake();
    return await ACTIONS[verb](runtime, args, grant);
  } catch (error) {
    runtime.wake();
    throw error;
  }
}

const ACTIONS: { [V in OperationName]: (runtime: Runtime, args: Args<V>, grant: Grant) => Awaitable<Answer<V>> } = {
  send(runtime, { input, runId = randomId(), ifBusy = "queue", caller }, grant) {
    runtime.dispatch({ type: "send", runId, input, ifBusy, caller: caller ?? grant.caller, budget: grant.budget });
    return showRun(runtime, grant, namedRun(runtime, runId));
  },

  abort(runtime, { runId, when = "now", reason }, grant) {
    const { active, queue } = runtime.state.head;
    const addressed = runId === undefined ? [active?.id, ...queue] : [runId];
    runtime.dispatch({ type: "abort", runId, cancel: { by: "client", when, reason } });
    const runs = addressed.flatMap((id) => findRun(runtime.state, id) ?? []);
    return { runs: runs.map((run) => showRun(runtime, grant, run)) };
  },

  cancelToolCall(runtime, { callId }) {
    const call = runtime.state.get(`call/${callId}`);
    runtime.dispatch({ type: "cancelCall", callId });
    return { cancelled: call !== undefined && isOpen(call) };
  },

  async decide(runtime, { callId, decision, input }, grant) {
    const call = permitOnCall(grant, "decide", namedCall(runtime.state, callId));
    if (input !== undefined && readDecision(decision).approved && call.status === "awaiting_approval") {
      await checkInput(runtime, call, input);
      // The call may have moved on meanwhile.
      permitOnCall(grant, "decide", namedCall(runtime.state, callId));
    }
    const vouched = grant.scopes.includes("approve");
    runtime.dispatch({ type: "decide", callId, decision, input, by: grant.caller.id, vouched });
    return showCall(runtime, grant, callId);
  },

  async submitResult(runtime, { callId, output: value = null, error }, grant) {
    const call = permitOnCall(grant, "submitResult", namedCall(runtime.state, callId));
    const converts = call.traits.converts && error === undefined;
    const output = { value, forModel: converts ? await convertPosted(runtime, call, value) : undefined };
    runtime.dispatch({ type: "post", callId, result: error === undefined ? { output } : { error } });
    return showCall(runtime, grant, callId);
  },

  answer(runtime, { callId, answer }, grant) {
    permitOnCall(grant, "answer", namedCall(runtime.state, callId));
    runtime.dispatch({ type: "answer", callId, answer });
    return showCall(runtime, grant, callId);
  },

  async getRun(runtime, { runId, wait }, grant) {
    if (wait && !namedRun(runtime, runId).ended) {
      const seconds = Math.min(wait, LONGEST_WAIT_SECONDS);
      await runtime.readers.runEnded(runId, Math.min(seconds * 1000, (grant.expiresAt ?? Infinity) - Date.now()));
    }
    return showRun(runtime, grant, namedRun(runtime, runId));
  },

  listRuns(runtime, { before, limit = RUNS_A_PAGE.usual }, grant) {
    const { state } = runtime;
    const runs: Run[] = [];
    let run = findRun(state, before === undefined ? state.head.lastSent : namedRun(runtime, before).sentAfter);
    for (let chars = 0; run && runs.length < Math.min(limit, RUNS_A_PAGE.most);) {
      if (chars > RUNS_A_PAGE.chars) return { runs, more: true };
      runs.push(showRun(runtime, grant, run));
      chars += JSON.stringify(runs.at(-1)).length;
      run = findRun(state, run.sentAfter);
    }
    return { runs };
  },

  getCall({ state, progress }, { callId }, grant) {
    return callFor(grant, withProgress(progress, wholeCallView(state, namedCall(state, callId))));
  },

  getFile({ state }, { fileId }, grant) {
    const file = state.get(`file/${fileId}`);
    if (!file || (file.hidden && !seesAll(grant)))
      throw new Refusal("not_found", "This session has no file with that id.");
    return { mediaType: file.mediaType, base64: file.base64 };
  },

  getSession(runtime, _args, grant) {
    const { name, seq, active, queue, tally } = runtime.state.head;
    return {
      id: name,
      seq,
      run: active ? showRun(runtime, grant, active) : null,
      queue: queue.map((id) => showRun(runtime, grant, namedRun(runtime, id))),
      usage: usageFor(grant, usageOf(tally)),
    };
  },

  setContext(runtime, { context }) {
    runtime.dispatch({ type: "setContext", context });
    return null;
  },

  destroy(runtime) {
    runtime.dispatch({ type: "destroy" });
    return null;
  },
};

function namedRun({ state }: Runtime, id: string): RunRecord {
  const run = findRun(state, id);
  if (!run) throw new Refusal("not_found", "This session has no run with that id.");
  return run;
}

function showRun({ state, progress }: Runtime, grant: Grant, record: RunRecord): Run {
  const run = runView(state, record);
  return runFor(grant, { ...run, calls: run.calls.map((call) => withProgress(progress, call)) });
}

function showCall({ state }: Runtime, grant: Grant, id: string): Call {
  return callFor(grant, callView(namedCall(state, id)));
}

function withProgress(latest: Runtime["progress"], call: Call): Call {
  const frame = latest.get(call.id);
  return frame ? { ...call, progress: frame.progress } : call;
}

async function toolOf(runtime: Runtime, call: CallRecord): Promise<Definition | undefined> {
  return findTool(runtime, await runtime.agents.get(), call, new AbortController().signal);
}

/** A posted result is kept even if the agent's code fails or hangs. The model then reads it as it is. */
async function convertPosted(runtime: Runtime, call: CallRecord, value: Json): Promise<ToolOutput | undefined> {
  try {
    const [{ timeouts }, tool] = await Promise.all([runtime.agents.get(), toolOf(runtime, call)]);
    return await withTimeout(
      timeouts.stepMs,
      new AbortController().signal,
      () => tool && forModel(runtime, tool, call, value),
    );
  } catch {
    return undefined;
  }
}

async function checkInput(runtime: Runtime, call: CallRecord, input: Json): Promise<void> {
  const tool = await toolOf(runtime, call).catch(() => {
    throw new Refusal("unavailable", "The agent could not be loaded to check the input. Try again.");
  });
  try {
    // A tool that is gone fails the call with its own error, once it is decided.
    if (tool) await parseInput(tool, input);
  } catch (error) {
    throw new Refusal("invalid_request", `input does not fit the tool's schema. ${messageOf(error)}`);
  }
}

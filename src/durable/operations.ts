// Each operation, written once for HTTP, WebSocket and RPC.
import type { EndpointRequests } from "../access/endpoints.ts";
import { type Grant, permit, permitOnCall } from "../access/grant.ts";
import { callFor, runFor, seesAll, usageFor } from "../access/redact.ts";
import { readDecision } from "../core/calls/approvals.ts";
import { isOpenCall, namedCall } from "../core/calls/read.ts";
import { currentView, wholeView } from "../core/calls/view.ts";
import { findRun } from "../core/runs/read.ts";
import type { RunRecord } from "../core/runs/records.ts";
import { runView } from "../core/runs/view.ts";
import { childName, holderOf } from "../core/sub-agents/names.ts";
import { usageOf } from "../core/usage/ledger.ts";
import { type Answer, type Args, type OperationName, OPERATIONS, validate } from "../protocol/commands.ts";
import { Refusal } from "../protocol/errors.ts";
import type { Call, Run } from "../protocol/shapes.ts";
import type { Awaitable } from "../tools/tool.ts";
import { checkEditedInput, convertPostedOutput } from "../work/posted.ts";
import { randomId } from "../work/ids.ts";
import { deliverStop } from "../work/sub-agents.ts";
import { checkGuestStorage } from "./guest-storage.ts";
import type { Runtime } from "./runtime.ts";

const MAX_WAIT_SECONDS = 600;
const DEFAULT_PAGE_RUNS = 20;
const MAX_PAGE_RUNS = 100;
/** A page also ends once it holds this much JSON, so that it fits in memory. */
const MAX_PAGE_CHARS = 8_000_000;

type Options = Pick<EndpointRequests["verb"], "movesOn">;
type Handler<Name extends OperationName> = (
  runtime: Runtime,
  args: Args<Name>,
  grant: Grant,
  options: Options,
) => Awaitable<Answer<Name>>;

/** Does what a client asks, if it may, and answers with what it may see. Throws a `Refusal`. */
export async function runOperation<Name extends OperationName>(
  runtime: Runtime,
  grant: Grant,
  name: Name,
  sent: unknown,
  options: Options = {},
): Promise<Answer<Name>> {
  try {
    if (!Object.hasOwn(HANDLERS, name)) {
      throw new Refusal(
        "unavailable",
        "This session still runs an earlier release. Try again when the deploy is over.",
      );
    }
    permit(grant, name, sent);
    const args = validate(OPERATIONS[name].args, sent) as Args<Name>;
    checkGuestStorage(runtime, grant, name, args);
    const holder = "callId" in args && holderOf(runtime.state, args.callId);
    if (holder) {
      await deliverStop(runtime, holder);
      return (await runtime.post(childName(holder), "verb", { grant, verb: name, args })) as Answer<Name>;
    }
    // Only a read wakes the session first. A command wakes it by itself, and so is decided before the restart is.
    if (/^(get|list)/.test(name)) runtime.wake();
    return await HANDLERS[name](runtime, args, grant, options);
  } catch (error) {
    runtime.wake();
    throw error;
  }
}

const HANDLERS: { [Name in OperationName]: Handler<Name> } = {
  send(runtime, { input, runId = randomId(), ifBusy = "queue", caller }, grant, { movesOn }) {
    const sender = { runId, caller: caller ?? grant.caller, budget: grant.budget };
    runtime.dispatch({ type: "send", ...sender, input, ifBusy, movesOn: movesOn ? grant.scopes : undefined });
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
    return { cancelled: call !== undefined && isOpenCall(call) };
  },

  async decide(runtime, { callId, decision, input }, grant) {
    const call = namedCall(runtime.state, callId);
    permitOnCall(grant, "decide", call);
    if (input !== undefined && readDecision(decision).approved && call.state.status === "awaiting_approval") {
      await checkEditedInput(runtime, call, input);
      // Meanwhile the call may have been passed on to another approver.
      permitOnCall(grant, "decide", namedCall(runtime.state, callId));
    }
    const vouched = grant.scopes.includes("approve");
    runtime.dispatch({ type: "approval", callId, decision, input, by: grant.caller.id, vouched });
    return showCall(runtime, grant, callId);
  },

  async submitResult(runtime, { callId, output: value = null, error }, grant) {
    const call = namedCall(runtime.state, callId);
    permitOnCall(grant, "submitResult", call);
    const converts = call.traits.converts && error === undefined;
    const output = { value, forModel: converts ? await convertPostedOutput(runtime, call, value) : undefined };
    runtime.dispatch({ type: "postResult", callId, result: error === undefined ? { output } : { error } });
    return showCall(runtime, grant, callId);
  },

  answer(runtime, { callId, answer }, grant) {
    permitOnCall(grant, "answer", namedCall(runtime.state, callId));
    runtime.dispatch({ type: "answer", callId, answer });
    return showCall(runtime, grant, callId);
  },

  async getRun(runtime, { runId, wait }, grant) {
    if (wait && !namedRun(runtime, runId).ended) {
      const seconds = Math.min(wait, MAX_WAIT_SECONDS);
      await runtime.readers.runEnded(runId, Math.min(seconds * 1000, (grant.expiresAt ?? Infinity) - Date.now()));
    }
    return showRun(runtime, grant, namedRun(runtime, runId));
  },

  listRuns(runtime, { before, limit = DEFAULT_PAGE_RUNS }, grant) {
    const { state } = runtime;
    const runs: Run[] = [];
    let run = findRun(state, before === undefined ? state.head.lastSent : namedRun(runtime, before).sentAfter);
    for (let chars = 0; run && runs.length < Math.min(limit, MAX_PAGE_RUNS);) {
      if (chars > MAX_PAGE_CHARS) return { runs, more: true };
      runs.push(showRun(runtime, grant, run));
      chars += JSON.stringify(runs.at(-1)).length;
      run = findRun(state, run.sentAfter);
    }
    return { runs };
  },

  getCall(runtime, { callId }, grant) {
    const { state } = runtime;
    return callFor(grant, withProgress(runtime, wholeView(state, namedCall(state, callId))));
  },

  getFile({ state }, { fileId }, grant) {
    const file = state.get(`file/${fileId}`);
    if (file && (!file.hidden || seesAll(grant))) return { mediaType: file.mediaType, base64: file.base64 };
    throw new Refusal("not_found", "This session has no file with that id.");
  },

  getSession(runtime, _args, grant) {
    const { name, seq, active, queue, totals } = runtime.state.head;
    return {
      id: name,
      seq,
      run: active ? showRun(runtime, grant, active) : null,
      queue: queue.map((id) => showRun(runtime, grant, namedRun(runtime, id))),
      usage: usageFor(grant, usageOf(totals)),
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

function showRun(runtime: Runtime, grant: Grant, record: RunRecord): Run {
  const run = runView(runtime.state, record);
  return runFor(grant, { ...run, calls: run.calls.map((call) => withProgress(runtime, call)) });
}

function showCall({ state }: Runtime, grant: Grant, id: string): Call {
  return callFor(grant, currentView(state, namedCall(state, id)));
}

function withProgress({ progress }: Runtime, call: Call): Call {
  return progress.has(call.id) ? { ...call, progress: progress.get(call.id) } : call;
}

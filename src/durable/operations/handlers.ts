// Each operation, written once for HTTP, WebSocket and RPC.
import type { EndpointRequests, SenderInfo } from "../../access/endpoints.ts";
import { type Grant, hasScope, permit, permitOnCall, permitOnSession } from "../../access/grant.ts";
import { callFor, seesAll, usageFor } from "../../access/redact.ts";
import { readDecision } from "../../core/calls/approvals.ts";
import { isOpenCall, unresolvedCalls, namedCall } from "../../core/calls/read.ts";
import { currentView, wholeView } from "../../core/calls/view.ts";
import { refuseIfClosed } from "../../core/erase.ts";
import { findRun, queuedRunIds } from "../../core/runs/read.ts";
import { refuseOtherThread } from "../../core/runs/threads.ts";
import { schedulesOf, scheduleView } from "../../core/schedules/read.ts";
import { childName, holderOf } from "../../core/sub-agents/names.ts";
import { usageOf } from "../../core/usage/ledger.ts";
import { type Answer, type Args, isRead, type OperationName, OPERATIONS } from "../../protocol/operations.ts";
import { validate } from "../../protocol/validate.ts";
import { Refusal } from "../../protocol/errors.ts";
import { hasOtherInput } from "../../protocol/shown-input.ts";
import type { Awaitable } from "../../tools/tool.ts";
import { checkEditedInput, convertPostedOutput } from "../../work/posted.ts";
import { setSchedule } from "../../work/schedules.ts";
import { deliverStop } from "../../work/sub-agents.ts";
import { checkGuestStorage, roomFor } from "../guest-storage.ts";
import type { Runtime } from "../runtime.ts";
import { getHistory, getMessages, listRuns } from "./pages.ts";
import { appendMessages, send } from "./send.ts";
import { namedRun, showCall, showRun, withProgress } from "./show.ts";

const MAX_WAIT_SECONDS = 600;

type Options = Pick<EndpointRequests["verb"], "movesOn" | "requestId" | "thread"> & Pick<SenderInfo, "traceparent">;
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
    permitOnSession(grant, runtime.state.head);
    if (options.thread) refuseOtherThread(runtime.state, options.thread);
    if (!isRead(name) && name !== "destroy") refuseIfClosed(runtime.state.head);
    const args = validate(OPERATIONS[name].args, sent) as Args<Name>;
    checkGuestStorage(runtime, grant, name, args);
    const holder = "callId" in args && holderOf(runtime.state, args.callId);
    if (holder) {
      await deliverStop(runtime, holder);
      return (await runtime.post(childName(holder), "verb", { grant, verb: name, args })) as Answer<Name>;
    }
    // Only a read wakes the session first. A command wakes it by itself, and so is decided before the restart is.
    if (isRead(name)) runtime.wake();
    return await HANDLERS[name](runtime, args, grant, options);
  } catch (error) {
    runtime.wake();
    throw error;
  }
}

const HANDLERS: { [Name in OperationName]: Handler<Name> } = {
  send,
  appendMessages,
  listRuns,
  getHistory,
  getMessages,

  abort(runtime, { runId, when = "now", reason, undo, lastSeq }, grant) {
    const { head } = runtime.state;
    const addressed = runId === undefined ? [head.active?.id, ...queuedRunIds(head)] : [runId];
    const cancel = { by: "client", when, reason } as const;
    if (runId === undefined) runtime.screener?.stop(cancel);
    const vouched = hasScope(grant, "approve");
    const mayUndo = undo && (vouched || hasScope(grant, "respond"));
    runtime.dispatch({
      type: "abort",
      runId,
      cancel,
      lastSeq,
      undo: mayUndo ? { by: grant.caller.id, vouched } : undefined,
    });
    const runs = addressed.flatMap((id) => findRun(runtime.state, id) ?? []);
    return { runs: runs.map((run) => showRun(runtime, grant, run)) };
  },

  cancelToolCall(runtime, { callId }) {
    const call = runtime.state.get(`call/${callId}`);
    runtime.dispatch({ type: "cancelCall", callId });
    return { cancelled: call !== undefined && isOpenCall(call) };
  },

  async decide(runtime, { callId, decision, input, shownInput, by }, grant) {
    const call = namedCall(runtime.state, callId);
    permitOnCall(grant, "decide", call);
    const { approved } = readDecision(decision);
    if (input !== undefined && approved && call.state.status === "awaiting_approval") {
      await checkEditedInput(runtime, call, input);
      // Meanwhile the call may have been passed on to another approver.
      permitOnCall(grant, "decide", namedCall(runtime.state, callId));
    }
    if (approved && hasOtherInput(showCall(runtime, grant, callId), shownInput)) {
      throw new Refusal("input_changed", "The input has changed since it was shown, so the call was not approved.");
    }
    const vouched = hasScope(grant, "approve");
    runtime.dispatch({ type: "approval", callId, decision, input, by: by ?? grant.caller.id, vouched });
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

  undo(runtime, { callId }, grant) {
    permitOnCall(grant, "undo", namedCall(runtime.state, callId));
    runtime.dispatch({ type: "undo", callId, by: grant.caller.id });
    return showCall(runtime, grant, callId);
  },

  async settle(runtime, { callId, output: value }, grant) {
    const call = namedCall(runtime.state, callId);
    const converts = call.traits.converts && value !== undefined;
    const forModel = converts ? await convertPostedOutput(runtime, call, value) : undefined;
    const output = value === undefined ? undefined : { value, forModel };
    runtime.dispatch({ type: "settle", callId, output, by: grant.caller.id });
    return showCall(runtime, grant, callId);
  },

  setSchedule(runtime, args, { caller, budget }) {
    return setSchedule(runtime, args, { caller, budget, replacesAny: true });
  },

  listSchedules({ state }) {
    return { schedules: schedulesOf(state).map((schedule) => scheduleView(state, schedule)) };
  },

  removeSchedule(runtime, { scheduleId }) {
    runtime.dispatch({ type: "removeSchedule", id: scheduleId });
    return null;
  },

  async getRun(runtime, { runId, wait }, grant) {
    if (wait && !namedRun(runtime, runId).ended) {
      const seconds = Math.min(wait, MAX_WAIT_SECONDS);
      await runtime.readers.runEnded(runId, Math.min(seconds * 1000, (grant.expiresAt ?? Infinity) - Date.now()));
      permitOnSession(grant, runtime.state.head);
    }
    return showRun(runtime, grant, namedRun(runtime, runId));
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
    const { head } = runtime.state;
    const { name, seq, active, totals, handoff, historyEdited } = head;
    const backgroundCalls = unresolvedCalls(runtime.state)
      .filter((call) => call.background)
      .map((call) => callFor(grant, currentView(runtime.state, call)));
    return {
      id: name,
      seq,
      run: active ? showRun(runtime, grant, active) : null,
      queue: queuedRunIds(head).map((id) => showRun(runtime, grant, namedRun(runtime, id))),
      ...(backgroundCalls.length > 0 && { backgroundCalls }),
      usage: usageFor(grant, usageOf(totals)),
      handoff,
      historyEdited,
      maxRequestBytes: Math.min(runtime.limits.requestBytes, roomFor(runtime, grant)),
    };
  },

  setContext(runtime, { context }) {
    runtime.dispatch({ type: "setContext", context });
    return null;
  },

  select(runtime, { entryId }) {
    runtime.dispatch({ type: "select", entryId });
    return { leafId: runtime.state.head.leafId ?? entryId };
  },

  setFeedback(runtime, feedback, grant) {
    runtime.dispatch({ type: "feedback", ...feedback, by: grant.caller.id });
    return showRun(runtime, grant, namedRun(runtime, feedback.runId));
  },

  handOff(runtime, { reason }, grant) {
    runtime.dispatch({ type: "handOff", by: grant.caller.id, reason });
    const { handoff } = runtime.state.head;
    if (!handoff) throw new Refusal("unavailable", "The session restarted. Try again.");
    return { handoff };
  },

  endHandoff(runtime) {
    runtime.dispatch({ type: "endHandoff" });
    return null;
  },

  destroy(runtime, { forever }) {
    runtime.screener?.erase({ forever });
    runtime.dispatch({ type: "destroy", forever });
    return null;
  },
};

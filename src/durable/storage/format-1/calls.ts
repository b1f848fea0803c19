// Format 1 kept a call as one flat record, with its content in place.
import type { CallRecord, CallState, PendingAction, Review, StoredOutput } from "../../../core/calls/records.ts";
import { isToolOutput } from "../../../core/history/messages.ts";
import type { Ref } from "../../../core/ref.ts";
import type { ChildCalls } from "../../../core/sub-agents/records.ts";
import { isOpen } from "../../../protocol/calls.ts";
import type { Json } from "../../../protocol/json.ts";
import type { Call } from "../../../protocol/shapes/call.ts";
import type * as old from "./records.ts";

export function upgradeCall(call: old.CallRecord): CallRecord {
  const { id, runId, round, caller, tool, source, traits, starts, progress, answer, posted, child, erased } = call;
  return {
    id,
    runId,
    round,
    caller,
    tool,
    source,
    traits,
    private: call.private,
    input: { value: call.input },
    state: stateOf(call),
    starts,
    review: reviewOf(call),
    progress,
    answer,
    posted: posted && { error: inPlace(posted.error), chars: posted.chars },
    subAgent: child && { ...child, calls: inPlace(call.children && childCallsOf(call.children)) },
    erased,
  };
}

function stateOf(call: old.CallRecord): CallState {
  const { status, handle, settlement, deadline = 0 } = call;
  const action = actionOf(call.duty);
  const error = inPlace(call.error);
  // Format 1 gave each status only the kinds of action that it has today.
  const withAction = (state: object): CallState => ({ ...state, status, action }) as CallState;
  switch (status) {
    case "checking":
      return withAction({});
    case "awaiting_approval":
      return { status, deadline };
    case "running":
      return withAction({ deadline, handle });
    case "waiting":
      return withAction({ deadline, handle, question: inPlace(call.question) });
    case "completed":
      return withAction({ output: outputOf(call, call.output ?? null) });
    case "failed":
      return withAction({ error: error ?? { value: "" } });
    case "not_started":
      return { status, error };
    case "denied":
      return { status };
    case "cancelled":
    case "timed_out":
    case "interrupted": {
      const output = settlement?.output === undefined ? undefined : outputOf(call, settlement.output);
      return withAction({ settlement: { state: settlement?.state, output }, error, deadline: call.deadline, handle });
    }
  }
}

function actionOf(duty: old.CallRecord["duty"]): PendingAction | undefined {
  switch (duty?.kind) {
    case "check":
    case "again":
      // The restart that comes with the new release begins the check anew, under the current context.
      return { kind: duty.kind === "again" ? "retry" : "check", contextId: 0, restartCount: duty.cuts };
    case "cancel":
      return { kind: "cancel", retry: duty.attempts };
    default:
      return duty;
  }
}

/** Format 1 stored a malformed `toModelOutput`, and could then build no prompt. The model now reads the output itself. */
function outputOf({ truncated, forModel }: old.CallRecord, shown: Json): StoredOutput {
  return {
    shown: { value: shown },
    truncated: truncated && "whole",
    forModel: isToolOutput(forModel) ? { value: forModel } : undefined,
  };
}

function reviewOf({
  verdict,
  verdictReason,
  approver,
  approval,
  originalInput,
  edited,
  vouched,
}: old.CallRecord): Review {
  const decision = approval && {
    approved: approval.approved,
    by: approval.by,
    at: approval.at,
    reason: approval.reason,
  };
  return {
    verdict,
    verdictReason,
    approver,
    approval: decision,
    originalInput: inPlace(originalInput),
    edited,
    vouched,
  };
}

function childCallsOf(children: Call[]): ChildCalls {
  return {
    changed: children,
    open: children.filter(isOpen).map(({ id }) => id),
    chars: JSON.stringify(children).length,
  };
}

function inPlace<Value>(value: Value | undefined): Ref<Value> | undefined {
  return value === undefined ? undefined : { value };
}

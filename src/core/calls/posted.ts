// What the outside world posts to a call: a result, an answer or a settlement.
import { Refusal } from "../../protocol/errors.ts";
import { sameJson } from "../../protocol/json.ts";
import type { Change } from "../change.ts";
import type { CommandOf } from "../inputs.ts";
import { deref } from "../read.ts";
import { settleCall, workFailed } from "./lifecycle.ts";
import { acceptOutput } from "./outputs.ts";
import { isCutShort, isOpenCall, namedCall, outputOf, settlementOf, snapshotOf } from "./read.ts";
import type { CallRecord } from "./records.ts";
import { BRIEF_CHARS, moveTo, storeError } from "./save.ts";
import { wholeOutput } from "./view.ts";

type PostedResult = CommandOf<"postResult">["result"];

export function postResult(change: Change, { callId, result }: CommandOf<"postResult">): void {
  const call = namedCall(change, callId);
  if (call.posted) {
    if (isRepeat(change, call, result)) return;
    throw new Refusal("call_closed", "This call already has another result, and the first one stands.");
  }
  if (!takesResult(call)) {
    throw new Refusal("call_closed", `This call is not waiting for a result: it is ${call.state.status}.`);
  }
  if ("error" in result) {
    const error = storeError(change, call, result.error);
    workFailed(change, { ...call, posted: { error } }, error);
  } else {
    acceptOutput(change, { ...call, posted: { chars: JSON.stringify(result.output.value).length } }, result.output);
  }
}

export function answerQuestion(change: Change, { callId, answer }: CommandOf<"answer">): void {
  const call = namedCall(change, callId);
  const { state } = call;
  if (call.answer !== undefined && sameJson(call.answer, answer)) return;
  if (state.status !== "waiting" || !state.question || !state.action) {
    throw new Refusal("call_closed", "This call is not waiting for an answer.");
  }
  moveTo(change, { ...call, answer }, { ...state, question: undefined, action: { ...state.action, at: change.now } });
}

/** A person says what became of work that no code could account for. */
export function settleByPerson(change: Change, { callId, output, by }: CommandOf<"settle">): void {
  const call = namedCall(change, callId);
  const { settlement, settledBy, effect } = snapshotOf(call);
  const isSame = (): boolean => (output ? sameJson(output.value, wholeOutput(change, call)) : !!effect);
  if (settledBy !== undefined && isSame()) return;
  if (!isCutShort(call) || (settlement !== "unknown" && settlement !== "stopped")) {
    const is = settlement ? `its settlement is ${settlement}` : `it is ${call.state.status}`;
    throw new Refusal("call_closed", `Only a call whose settlement is unknown or stopped can be settled: ${is}.`);
  }
  if (!output) return settleCall(change, call, { state: "stopped", effect: "none", by });
  acceptOutput(change, call, output, by);
  if (!outputOf(namedCall(change, callId))) {
    throw new Refusal(
      "too_large",
      `output: It may be ${change.limits.outputBytes} bytes at most (limits.outputBytes).`,
    );
  }
}

function isRepeat(change: Change, call: CallRecord, result: PostedResult): boolean {
  const error = deref(change, call.posted?.error);
  if (error !== undefined) {
    // A long error may have been clipped, and then only its start can be compared.
    const mayBeClipped = error.length >= Math.min(BRIEF_CHARS, change.limits.shownChars) - 1;
    return "error" in result && (mayBeClipped ? result.error.startsWith(error) : result.error === error);
  }
  if ("error" in result) return false;
  const { value } = result.output;
  const kept = wholeOutput(change, call);
  return kept === undefined ? call.posted?.chars === JSON.stringify(value).length : sameJson(value, kept);
}

function takesResult(call: CallRecord): boolean {
  if (call.starts === 0 || (call.traits.kind !== "task" && call.traits.kind !== "posted")) return false;
  return settlementOf(call) === "pending" || settlementOf(call) === "unknown" || isOpenCall(call);
}

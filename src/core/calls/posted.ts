// What the outside world posts to a call that waits for it.
import { Refusal } from "../../protocol/errors.ts";
import { clip, sameJson } from "../../protocol/json.ts";
import { save } from "./lifecycle.ts";
import type { Change } from "../change.ts";
import type { Command } from "../inputs.ts";
import { finish } from "./outputs.ts";
import { isOpen } from "../../protocol/calls.ts";
import { namedCall, wholeOutput } from "../read.ts";
import type { CallRecord } from "../records.ts";
import { failed } from "./steps.ts";

export function postResult(change: Change, { callId, result }: Command & { type: "post" }): void {
  const call = namedCall(change, callId);
  const error = "error" in result ? clip(result.error, change.limits.shownChars) : undefined;
  const chars = "output" in result ? JSON.stringify(result.output.value).length : undefined;
  if (call.posted) {
    const kept = wholeOutput(change, call);
    const same =
      "error" in result || (kept === undefined ? call.posted.chars === chars : sameJson(result.output.value, kept));
    if (same && call.posted.error === error) return;
    throw new Refusal("call_closed", "This call already has another result, and the first one stands.");
  }
  if (!takesResult(call)) {
    throw new Refusal("call_closed", `This call is not waiting for a result: it is ${call.status}.`);
  }
  const posted = { ...call, posted: { error, chars } };
  if ("error" in result) failed(change, posted, result.error);
  else finish(change, posted, result.output);
}

export function answerQuestion(change: Change, { callId, answer }: Command & { type: "answer" }): void {
  const call = namedCall(change, callId);
  if (call.answer !== undefined && sameJson(call.answer, answer)) return;
  if (call.question === undefined || call.duty?.kind !== "poll") {
    throw new Refusal("call_closed", "This call is not waiting for an answer.");
  }
  save(change, { ...call, answer, question: undefined, duty: { ...call.duty, at: change.now } });
}

function takesResult(call: CallRecord): boolean {
  if (call.starts === 0 || (call.traits.kind !== "task" && call.traits.kind !== "posted")) return false;
  return isOpen(call) || call.settlement?.state === "pending" || call.settlement?.state === "unknown";
}

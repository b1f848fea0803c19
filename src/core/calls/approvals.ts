// From a new call to its start: its check, the gate's verdict, and a person's decision.
import { Refusal } from "../../protocol/errors.ts";
import { clip, sameJson } from "../../protocol/json.ts";
import { begin, close, giveUp, save } from "./lifecycle.ts";
import type { Change } from "../change.ts";
import type { Command, Outcome } from "../inputs.ts";
import { chargeGate } from "../usage/ledger.ts";
import { isWindingDown, namedCall } from "../read.ts";
import { dutyKey } from "../wanted.ts";

const YES = /^(true|y|yes|ok|okay|approved?|allow(ed)?)$/;
const NO = /^(|false|n|no|deny|denied|reject(ed)?|declined?|refused?)$/;

export function checked(change: Change, { key, callId, check }: Outcome & { type: "checked" }): void {
  const found = change.get(`call/${callId}`);
  const { gate } = check;
  // A verdict that comes after a stop decides nothing, but it was paid for.
  if (found && found.erased === undefined && gate?.cost) chargeGate(change, found.runId, gate.cost);
  if (!found || dutyKey(found) !== key) return;
  const call = gate ? { ...found, verdict: gate.verdict, verdictReason: gate.reason } : found;

  const asks = call.verdict === "ask";
  const approved = call.approval?.approved && (call.vouched || !asks);
  if ("error" in check) {
    close(change, call, { status: "failed", error: clip(check.error, change.limits.shownChars) });
  } else if (call.verdict === "deny") {
    close(change, call, { status: "denied" });
  } else if (approved || !(asks || check.needsApproval)) {
    begin(change, call, check.traits);
  } else if (isWindingDown(change.head)) {
    close(change, call, { status: "not_started" });
  } else {
    const approver = check.traits.userApproves && !asks ? "user" : undefined;
    const deadline = change.now + check.approvalMs;
    save(change, { ...call, status: "awaiting_approval", approver, approval: undefined, deadline, duty: undefined });
  }
}

/** Whether a failed or lost call starts again has been settled. */
export function reconsidered(change: Change, outcome: Outcome & { type: "reconsidered" }): void {
  const call = change.get(`call/${outcome.callId}`);
  if (!call || dutyKey(call) !== outcome.key) return;
  if (outcome.traits) begin(change, call, outcome.traits);
  else giveUp(change, call, outcome.error);
}

export function decideCall(change: Change, command: Command & { type: "decide" }): void {
  const call = namedCall(change, command.callId);
  const { approved, reason } = readDecision(command.decision);
  const input = approved && command.input !== undefined ? command.input : undefined;

  if (call.approval) {
    const sameInput = input === undefined ? !call.edited : sameJson(input, call.input);
    if (call.approval.approved === approved && call.approval.reason === reason && sameInput) return;
    throw new Refusal("call_closed", "This call was already decided, and the first decision stands.");
  }
  if (call.status !== "awaiting_approval") {
    throw new Refusal("call_closed", `This call is not waiting for a decision: it is ${call.status}.`);
  }
  // An alarm can be late.
  if ((call.deadline ?? Infinity) <= change.now) {
    throw new Refusal("call_closed", "The time to decide this call has passed (timeouts.approvalMs).");
  }

  const edited = input !== undefined && !sameJson(input, call.input);
  // The gate can send a user's edit on to a manager, whose decision is then the second.
  const { originalInput = edited ? call.input : undefined } = call;
  const approval = { approved, by: command.by, at: new Date(change.now).toISOString(), reason, originalInput };
  const decided = { ...call, approval, originalInput, edited };
  if (!approved) {
    close(change, decided, { status: "denied" });
    return;
  }
  // Another input is another call as far as the gate is concerned.
  const edit = edited && { input, verdict: undefined, verdictReason: undefined };
  const duty = { kind: "check", cuts: 0 } as const;
  save(change, { ...decided, ...edit, vouched: command.vouched, status: "checking", deadline: undefined, duty });
}

/** Only a plain yes approves. Any other text denies, and is the reason unless it is a plain no. */
export function readDecision(decision: boolean | string): { approved: boolean; reason?: string } {
  if (typeof decision === "boolean") return { approved: decision };
  const word = decision
    .trim()
    .toLowerCase()
    .replace(/[\s\p{Terminal_Punctuation}…]{1,40}$/u, "");
  if (YES.test(word)) return { approved: true };
  return NO.test(word) ? { approved: false } : { approved: false, reason: decision.trim() };
}

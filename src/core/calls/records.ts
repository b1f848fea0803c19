import type { Json } from "../../protocol/json.ts";
import type { Caller } from "../../protocol/shapes/basics.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import type { ToolOutput } from "../history/messages.ts";
import type { Ref } from "../ref.ts";
import type { Retry } from "../retry.ts";
import type { ChildCalls, SubAgentState } from "../sub-agents/records.ts";
import type { CallTrace } from "../traces/records.ts";

export interface CallRecord<State extends CallState = CallState> {
  id: string;
  runId: string;
  round: number;
  /** The seq of its first event. A call that format 1 stored has none. */
  seq?: number;
  caller: Caller;
  tool: string;
  /** The id of the tool source that offered the tool, if one did. */
  source?: string;
  traits: ToolTraits;
  private?: true;
  input: Ref<Json>;
  state: State;
  /** How often its handler or `start` has been started. At 0 it cannot have had an effect. */
  starts: number;
  /** It failed before it could start. This is stored and not derived, so that earlier results read as they did. */
  unstarted?: true;
  /** How often a `start` has been turned away for want of a login. Those are not among its `starts`. */
  logins?: number;
  review?: Review;
  /** What a task last said of its progress. */
  progress?: Json;
  /** The answer to the task's question, until a poll has taken it. */
  answer?: Json;
  /** Its result was posted. A repeated output that was too large to keep is recognised by its length. */
  posted?: { error?: Ref<string>; chars?: number };
  subAgent?: SubAgentState;
  /** From this time on, its round may go on without it. */
  backgroundAt?: number;
  /** Its round has gone on without it. `was` is what the model read of it then. */
  background?: { was: BackgroundStatus; stopped?: true };
  /** `verify` has used up its tries. */
  unverifiable?: true;
  /** Set once someone has asked for an undo, which may be before the call has an output. */
  undo?: UndoRequest & { state: "pending" | "done" | "failed"; error?: Ref<string>; inOrder?: true };
  /** Set if its run is traced. */
  trace?: CallTrace;
  /** The seq of the erasure that it has outlived. Such a call has no content, and no client can see it. */
  erased?: number;
}

export type BackgroundStatus = "checking" | "awaiting_approval" | "running";

export interface UndoRequest {
  by: string;
  /** It comes from someone with the `approve` scope, who may undo any call. */
  vouched?: boolean;
}

/** What `decide` must know of a call's tool, whose definition it never reads. */
export interface ToolTraits {
  kind: "handler" | "posted" | "task" | "agent";
  timeoutMs: number;
  /** Absent for a task that is not polled. */
  pollIntervalMs?: number;
  /** Its work can be sent a cancel. */
  cancels?: boolean;
  idempotent?: boolean;
  readOnly?: boolean;
  finishOnStop?: boolean;
  signalStart?: boolean;
  userApproves?: boolean;
  /** How long a call holds its round, if not until it closes. */
  backgroundMs?: number;
  verifies?: boolean;
  undoes?: boolean;
  userUndoes?: boolean;
  /** It has a `toModelOutput`. */
  converts?: boolean;
  /** The JSON Schema of a sub-agent's answer. */
  outputSchema?: Record<string, Json>;
}

/** What the gate and people have said about a call. */
export interface Review extends Pick<Call, "verdict" | "verdictReason" | "approver"> {
  approval?: Omit<NonNullable<Call["approval"]>, "originalInput">;
  /** The model's own input, once an approval has replaced it. */
  originalInput?: Ref<Json>;
  /** The approval that stands replaced the input. */
  edited?: boolean;
  /** It comes from someone with the `approve` scope, who may overrule the gate's `ask`. */
  vouched?: boolean;
  /** The session's context has changed since the call was checked, so it is checked again before any start. */
  outdated?: true;
}

export type CallState = OpenState | FinishedState | CutShortState;

/** Each state but `checking`, whose hooks time out by themselves, has a deadline. */
export type OpenState =
  | { status: "checking"; action: CheckAction }
  | { status: "awaiting_approval"; deadline: number }
  | { status: "running"; deadline: number; action: HandlerAction | RetryAction | VerifyAction; handle?: Json }
  | { status: "waiting"; deadline: number; action?: PollAction; handle?: Json; question?: Ref<Json> };

/** The outcome is known. A result can be posted before the task's `start` has returned, which is left to finish. */
export type FinishedState =
  | { status: "completed"; output: StoredOutput; action?: HandlerAction | UndoAction }
  | { status: "failed"; error: Ref<string>; action?: HandlerAction | RetryAction | UndoAction }
  | { status: "not_started"; error?: Ref<string> }
  | { status: "denied" };

/** The call closed while its work may have been running. The settlement says what became of that work. */
export interface CutShortState {
  status: "cancelled" | "timed_out" | "interrupted";
  settlement: StoredSettlement;
  error?: Ref<string>;
  /** Until when work that still runs is waited for. */
  deadline?: number;
  action?: HandlerAction | PollAction | RetriedAction;
  handle?: Json;
}

/** `by` is the person who settled it, if one did. */
export type StoredSettlement =
  | { state: "pending" | "unknown" }
  | { state: "stopped"; effect?: "none"; by?: string }
  /** There is no output if it could not be kept. */
  | { state: "completed"; output?: StoredOutput; by?: string };

export interface StoredOutput {
  /** What the model, frames and runs get: the output, or the start of its text or JSON. */
  shown: Ref<Json>;
  /** What the call's `output/` record holds: the rest of the text, the rest of the JSON, or the whole output. */
  truncated?: "text" | "json" | "whole";
  forModel?: Ref<ToolOutput>;
}

/** The one piece of work that a call is waiting on. */
export type PendingAction = CheckAction | RetryAction | HandlerAction | PollAction | RetriedAction;

/** Checks the input, and asks the gate and `needsApproval`. */
export interface CheckAction {
  kind: "check";
  /** The context that it runs under. Its outcome counts under no other. */
  contextId: number;
  restartCount: number;
  /** The call has passed, and has waited for a slot since this time. Nothing runs meanwhile. */
  queuedAt?: number;
  /** The call has passed and has been given its slot, so the check only makes it ready again. */
  hasSlot?: true;
}

/** Decides whether a call that failed, or whose work was lost, starts again. */
export interface RetryAction extends Omit<CheckAction, "kind"> {
  kind: "retry";
  /** `verify` has found that no start had an effect, so even a call that is not idempotent may start again. */
  absent?: true;
}

export interface HandlerAction {
  kind: "execute" | "start";
  /** It holds a slot until this time, at the latest. */
  slotUntil?: number;
}

export interface PollAction {
  kind: "poll";
  at: number;
  everyMs: number;
  /** Polls in a row that threw. */
  failures: number;
  /** When it is due, it waits to be given a slot. */
  queued?: true;
  /** Its answer has begun to stream, so it has given up its slot. */
  released?: true;
}

/** Work that is tried again after a throw or a restart. */
export type RetriedAction = { kind: "cancel"; retry: Retry } | VerifyAction | UndoAction;

export interface VerifyAction {
  kind: "verify";
  retry: Retry;
}

export interface UndoAction {
  kind: "undo";
  retry: Retry;
}

/** A call as it stood at one moment, for an event or a result. All that it points to is in the journal. */
export interface CallSnapshot
  extends
    Pick<CallRecord, "id" | "tool" | "input" | "private" | "progress" | "unstarted">,
    Omit<Review, "edited" | "vouched" | "outdated"> {
  status: Call["status"];
  /** Its handler or `start` has been started. */
  started?: true;
  /** It waits for a client to post its result. */
  client?: true;
  readOnly?: true;
  /** Its own output, or its settlement's. */
  output?: StoredOutput;
  error?: Ref<string>;
  question?: Ref<Json>;
  settlement?: StoredSettlement["state"];
  effect?: "none";
  settledBy?: string;
  background?: BackgroundStatus;
  undo?: { state: NonNullable<Call["undo"]>["state"]; by?: string; error?: Ref<string> };
  userMayUndo?: true;
  children?: Ref<ChildCalls>;
}

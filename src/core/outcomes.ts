// How each kind of work can end.
import type { Json } from "../protocol/json.ts";
import type { Call } from "../protocol/shapes/call.ts";
import type { Usage } from "../protocol/shapes/usage.ts";
import type { ToolTraits } from "./calls/records.ts";
import type { ToolOutput } from "./history/messages.ts";
import type { ConsumerName } from "./outbox/records.ts";
import type { ModelRequest, ReplyRecord } from "./runs/records.ts";

/** `key` is the work's own, and tells a late outcome from a current one. */
export type Outcome = { key: string } & WorkResult;

export type OutcomeOf<Type extends Outcome["type"]> = Extract<Outcome, { type: Type }>;

export type WorkResult =
  | { type: "prepared"; next: NextStep }
  | { type: "replied"; reply: ModelReply }
  | { type: "requestFailed"; failure: Failure }
  | { type: "voice"; event: VoiceEvent }
  | { type: "checked"; callId: string; check: Check }
  /** With no `check`, the call is not to start again. */
  | { type: "retryDecided"; callId: string; check?: Check }
  | { type: "stepEnded"; callId: string; from: StepName; step: StepResult }
  | ({ type: "delivered"; consumer: ConsumerName } & Delivery)
  | { type: "jobEnded"; done: boolean; usage?: Omit<Usage, "complete"> }
  /** The agent's own code failed, and its run cannot go on. */
  | { type: "agentFailed"; error: { code: string; message: string } };

/** How far one attempt has brought a consumer. */
export interface Delivery {
  through: number;
  failed: boolean;
  /** After a failure, the wait before the next attempt, in place of the outbox's own. */
  retryInMs?: number;
}

/** What a run needs before, or in place of, its next reply. */
export type NextStep =
  /** `seq` is the session's when the prompt was built. */
  | { kind: "request"; request: ModelRequest; seq?: number }
  /** The provider has refused the prompt and every repair of it. `models` is as in a request's purpose. */
  | { kind: "beyondRepair"; models?: number }
  | { kind: "extend"; rounds: number }
  /** The tenant's budget has no room for the summary that is due. */
  | { kind: "skipSummary" }
  | { kind: "end"; stopReason: "max_rounds" | "budget" };

/** What happens on a voice conversation's connection. The last two end that connection. */
export type VoiceEvent =
  | { kind: "heard"; round: number; text: string }
  /** The requests that the provider should be working on, and has not announced. */
  | { kind: "expecting"; requests: ModelRequest[] }
  | { kind: "began"; request: ModelRequest }
  | { kind: "replied"; reply: ModelReply }
  /** The reply that began has failed, and is to be asked for again. */
  | { kind: "retracted" }
  /** The usage of an earlier charge, or with `request`, of a new one. */
  | { kind: "used"; id: string; request?: ModelRequest; usage: Usage }
  | { kind: "dropped"; message: string; fatal: boolean; retryAfterMs?: number }
  /** The connection has served its time, and is to be replaced at once. */
  | { kind: "expired" }
  | { kind: "over"; stopReason: "completed" | "budget" | "max_rounds" };

export interface ModelReply extends Omit<ReplyRecord, "number" | "provider" | "model"> {
  calls: NewCall[];
  /** The provider paused a long turn, and wants the reply sent back. */
  paused?: boolean;
  /** Why its text does not fit the run's `outputSchema`, if it does not. */
  fault?: string;
}

export interface NewCall extends Pick<Call, "id" | "tool" | "input" | "private"> {
  source?: string;
  /** Its tool's traits, or why it cannot run. */
  traits: ToolTraits | { error: string };
}

export interface Failure {
  /** `invalid` is a refusal of the prompt's content. */
  kind: "transient" | "too_long" | "invalid" | "fatal";
  message: string;
  /** The HTTP status, if the provider gave one. */
  status?: number;
  retryAfterMs?: number;
  /** By its looks it is not about the prompt, but some servers refuse a prompt in the same way. */
  mayBeRefusal?: boolean;
  /** It is fatal and has no status, but another model may answer: a key is missing, or the app's own timeout has passed. */
  mayFallBack?: boolean;
  /** It was refused before anything was generated, so it cost nothing. */
  free?: boolean;
}

/** What checking a call found. `gate` is absent if the gate was not asked. */
export type Check = { gate?: GateVerdict } & (
  | { error: string }
  | { traits: ToolTraits; needsApproval: boolean; approvalMs: number }
);

export interface GateVerdict {
  verdict: "allow" | "deny" | "ask";
  reason?: string;
  cost?: number;
}

export interface Output {
  value: Json;
  forModel?: ToolOutput;
}

/** The parts of a tool that the runtime calls. */
export type StepName = "execute" | "start" | "poll" | "cancel" | "verify" | "undo";

export type StepResult =
  | PendingStep
  | { status: "done"; output: Output }
  /** The work finished, with an output that cannot be kept. */
  | { status: "outputRejected"; error: string }
  /** The work says that it failed. */
  | { status: "failed"; error: string }
  /** The step threw or timed out, which says nothing about the work itself. */
  | { status: "threw"; error: string }
  /** A deploy has removed the tool. */
  | { status: "toolGone"; error: string }
  /** The remote side does not know the work. */
  | { status: "lost" }
  /** `verify` has found that the work had no effect, and that it no longer can have one. */
  | { status: "absent" }
  /** `start` was turned away before anything ran. The call waits for a login, for `timeoutMs` at most. */
  | { status: "loginNeeded"; handle: Json; question: Json; everyMs: number; timeoutMs: number }
  /** That login has come, so the call starts again. */
  | { status: "loggedIn" }
  | { status: "undone" }
  | { status: "stopped" };

export interface PendingStep {
  status: "pending";
  handle?: Json;
  retryInMs?: number;
  progress?: Json;
  question?: Json;
  /** When the poll began. */
  began?: number;
  /** The answer that the poll carried. */
  answer?: Json;
}

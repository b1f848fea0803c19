import type { Allowance } from "../protocol/billing.ts";
import type { Json } from "../protocol/json.ts";
import type { AgentResult, Call, Caller, Cancel, RunInput, Usage } from "../protocol/shapes.ts";
import type { ToolOutput } from "./history/messages.ts";
import type { AgentTraits, Charge, Head, Lineage, ModelRequest, Position, RoundRecord, ToolTraits } from "./records.ts";

/** Everything that can happen to a session. */
export type Input = Command | Outcome | { type: "tick" } | { type: "restarted" };

/** What a client, a parent, a sub-agent or running code asks for. A command may be refused. */
export type Command =
  | ({ type: "send"; input: RunInput; ifBusy: "queue" | "reject" | "interrupt"; live?: true } & Sender)
  | ({ type: "goLive" } & Sender)
  | { type: "hangUp"; runId: string }
  | { type: "abort"; runId?: string; cancel: Cancel }
  | { type: "cancelRun"; runId: string; by: "tool" | "hook"; reason?: string; round?: number }
  | { type: "cancelCall"; callId: string }
  | { type: "decide"; callId: string; decision: boolean | string; input?: Json; by: string; vouched: boolean }
  | { type: "post"; callId: string; result: { output: Output } | { error: string } }
  | { type: "answer"; callId: string; answer: Json }
  | { type: "setContext"; context: Json }
  | { type: "destroy" }
  | { type: "configured"; traits: AgentTraits }
  | { type: "remember"; source: string; contextId: number; value: Json }
  | { type: "adopt"; lineage: Lineage; context?: Json; caller: Caller; task: string; stop?: Cancel["when"] }
  | { type: "reported"; callId: string; report: Report };

interface Sender {
  runId: string;
  caller: Caller;
  budget?: Allowance;
}

/** How a piece of work ended. `key` is that work's, and tells a late outcome from a current one. */
export type Outcome = { key: string } & Result;

export type Result =
  | { type: "prepared"; next: Next }
  | { type: "replied"; reply: Reply }
  | { type: "requestFailed"; failure: Failure }
  | { type: "line"; news: LineNews }
  | { type: "checked"; callId: string; check: Check }
  | { type: "reconsidered"; callId: string; traits?: ToolTraits; error?: string }
  | { type: "stepped"; callId: string; from: "execute" | "start" | "poll" | "cancel"; step: CallStep }
  | { type: "fed"; feed: keyof Head["feeds"]; through: number; failed: boolean }
  | { type: "errandDone"; done: boolean; usage?: Omit<Usage, "complete"> }
  /** The agent's own code failed, and its run cannot go on. */
  | { type: "broke"; error: { code: string; message: string } };

/** What a run needs before, or in place of, its next reply. */
export type Next =
  /** `seq` is the session's when the prompt was built. */
  | { kind: "request"; request: ModelRequest; seq?: number }
  | { kind: "trim"; to: Position }
  | { kind: "extend"; rounds: number }
  | { kind: "end"; stopReason: "max_rounds" | "budget" | "error"; error?: AgentResult["error"] };

/** What a live run's connection has to tell. The last two end it. */
export type LineNews =
  | { kind: "heard"; round: number; text: string }
  | { kind: "began"; request: ModelRequest }
  | { kind: "replied"; reply: Reply }
  /** The usage of an earlier charge, or with `request`, of a new one. */
  | { kind: "used"; id: string; request?: ModelRequest; usage: Usage }
  | { kind: "dropped"; message: string; fatal: boolean }
  | { kind: "over"; stopReason: "completed" | "budget" | "max_rounds" };

export interface Reply extends Omit<RoundRecord, "number" | "provider" | "model"> {
  calls: NewCall[];
  /** The provider paused a long turn, and wants the reply sent back. */
  paused?: boolean;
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
  retryAfterMs?: number;
  /** It was turned down before anything was generated, so it cost nothing. */
  free?: boolean;
}

export type Check =
  | { error: string; gate?: Judgement }
  | { traits: ToolTraits; gate?: Judgement; needsApproval: boolean; approvalMs: number };

export interface Judgement {
  verdict: "allow" | "deny" | "ask";
  reason?: string;
  cost?: number;
}

export interface Output {
  value: Json;
  forModel?: ToolOutput;
}

export type CallStep =
  | Pending
  | { status: "done"; output: Output }
  /** It finished, with an output that cannot be kept. */
  | { status: "unkept"; error: string }
  | { status: "failed" | "threw" | "gone"; error: string }
  | { status: "lost" | "stopped" };

export interface Pending {
  status: "pending";
  handle?: Json;
  retryInMs?: number;
  progress?: Json;
  question?: Json;
  /** Of a poll: when it began, and the answer that it carried. */
  began?: number;
  answer?: Json;
}

/** A sub-agent's news for its parent. Getting one twice, or out of order, does no harm. */
export interface Report {
  seq: number;
  charges: (Charge & { seq: number })[];
  calls: Call[];
  gateCost: number;
  spending: boolean;
  ending?: Pick<AgentResult, "stopReason" | "text" | "error" | "cancel">;
}

// What the journal keeps for a traced agent. None of it is content, so it may outlive an erasure.
import type { Call, Settlement } from "../../protocol/shapes/call.ts";
import type { AgentResult, Cancel } from "../../protocol/shapes/result.ts";
import type { Trigger } from "../../protocol/shapes/run.ts";
import type { Usage } from "../../protocol/shapes/usage.ts";

/** With the object's name, this fixes the ids of a run's trace and of its span. */
export interface RunTrace {
  /** The seq and the time of its `run.queued`. */
  seq: number;
  at: number;
  /** The valid `traceparent` that it was sent with. */
  parent?: string;
  /** Set if no person sent it. `callId` is the background call that it follows up. */
  trigger?: { type: Trigger["type"]; callId?: string };
}

export interface CallTrace {
  /** When its current span began: the call itself, then the wait for a settlement, or an undo. */
  since: number;
  /** When its work first started. */
  startedAt?: number;
  providerId?: string;
}

export interface TracedCall {
  trace?: CallTrace;
  ended: { start: number; facts: CallFacts }[];
}

/** A span that has ended. It is stored in the event that ended it, whose `seq` it repeats. */
export type SpanRecord = { seq: number; runId: string; run: RunTrace; start: number; end: number } & SpanFacts;

export type SpanFacts = RunFacts | RequestFacts | LateUsageFacts | CallFacts;

export interface RunFacts extends Pick<AgentResult, "stopReason" | "usage" | "gateCost" | "handedOff"> {
  kind: "run";
  rounds: number;
  cancel?: Omit<Cancel, "reason">;
  errorCode?: string;
  /** The run that it joined, or the call that it follows up. */
  link?: { run: RunTrace; callId?: string };
}

export interface RequestFacts extends RequestEnding {
  kind: "request";
  id: string;
  purpose: "reply" | "summary" | "image";
  round: number;
  provider: string;
  model: string;
  generationId?: string;
  usage: Usage;
}

/** A request with neither a `finishReason` nor a `failure` was cut by the end of its run. */
export interface RequestEnding {
  responseModel?: string;
  finishReason?: string;
  timeToFirstChunkMs?: number;
  /** `interrupted` is a restart, or a voice connection that dropped. */
  failure?: { kind: "transient" | "too_long" | "invalid" | "fatal" | "interrupted"; status?: number };
}

export type KnownOfRequest = RequestEnding & Pick<RequestFacts, "usage" | "generationId">;

/** The provider has said what a cut request used. */
export interface LateUsageFacts extends Pick<RequestFacts, "id" | "provider" | "model" | "usage"> {
  kind: "lateUsage";
  /** What the request's own span has. */
  earlier: Usage;
}

export interface CallFacts extends Pick<Call, "id" | "tool" | "status" | "verdict">, Omit<CallTrace, "since"> {
  kind: "call" | "settlement" | "undo";
  round: number;
  starts: number;
  approved?: boolean;
  background?: true;
  settlement?: Settlement["state"];
  effect?: "none";
  /** Who found out what became of the work, if the work did not say so itself. */
  foundBy?: "verify" | "person";
  undo?: "pending" | "done" | "failed";
}

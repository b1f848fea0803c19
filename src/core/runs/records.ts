import type { Scope } from "../../protocol/tokens.ts";
import type { Json } from "../../protocol/json.ts";
import type { SharedV4ProviderOptions } from "@ai-sdk/provider";
import type { Allowance, Price } from "../../protocol/billing.ts";
import type { Caller } from "../../protocol/shapes/basics.ts";
import type { AgentResult, Cancel, LeftOut } from "../../protocol/shapes/result.ts";
import type { Round, Source } from "../../protocol/shapes/round.ts";
import type { Feedback } from "../../protocol/shapes/run.ts";
import type { Usage } from "../../protocol/shapes/usage.ts";
import type { CallSnapshot, UndoRequest } from "../calls/records.ts";
import type { AssistantPart } from "../history/messages.ts";
import type { Position, PromptRefusal, RoundInput, TreeNode, Trial } from "../history/records.ts";
import type { Ref } from "../ref.ts";
import type { RunTrace } from "../traces/records.ts";
import type { UsageTotals } from "../usage/records.ts";

export interface RunRecord {
  kind: "run" | "voice";
  id: string;
  /** Counts the runs and batches since the last erasure. The keys of its rounds and files hold this, as an id can be long. */
  number: number;
  /** The seq of its `run.queued`, which holds its input. */
  seq: number;
  /** The length of its input as JSON, and of the inputs that have joined it. */
  inputChars: number;
  /** The fingerprint of the input as it was sent, if `onInput` replaced it. */
  sentAs?: string;
  /** The fingerprint of the AG-UI request that sent it. */
  request?: string;
  /** While this run is queued, an active run is stopped as soon as it only waits for what these scopes can answer. */
  movesOn?: Scope[];
  caller: Caller;
  /** What its sender's token lets the session spend. */
  budget?: Allowance;
  /** The entry that it starts beside. */
  replaces?: string;
  /** For a steering message, the seq of the run that was active when it was sent, which it may join. */
  steers?: number;
  /** It is the follow-up to a background call. It may join any run of its caller, and waits out a handoff. */
  isFollowUp?: true;
  outputSchema?: Ref<Record<string, Json>>;
  /** The run that was sent before it. Following these lists every run with no index. */
  sentAfter?: string;
  /** Its place in the history. A run that never started has none. */
  node?: TreeNode;
  /** The run that started before it, on whichever branch. */
  startedAfter?: string;
  priorEffects?: PriorEffects;
  /** How far its branch has read the log of updates to calls. */
  updatesRead?: number;
  feedback?: Feedback;
  /** Set if the agent had a `tracing` setting when the run was sent. */
  trace?: RunTrace;
  /** How many replies it has had. */
  rounds: number;
  /** The reply of its last round, if that round has no inputs and no calls. Such a round is spared a record of its own. */
  lastReply?: Ref<ReplyRecord>;
  /** The inputs of the round that has no reply yet. */
  nextInputs?: RoundInput[];
  totals: UsageTotals;
  /** It ended because the provider refused its prompt, or failed in a way that can mean that. */
  wasRefused?: true;
  askedForSummary?: true;
  /** `seq` is that of its `run.ended`, from which its result is built. */
  ended?: { seq: number; stopReason: AgentResult["stopReason"] };
}

/** The calls on other branches that a run's note tells of. */
export interface PriorEffects {
  /** The latest of them, oldest first. */
  callIds: string[];
  /** How many more there are. */
  earlier: number;
  /** Those of `callIds` that were still open in the background. Their outcomes come as updates. */
  open?: string[];
}

export interface ActiveRun extends RunRecord {
  node: TreeNode;
  step: RunStep;
  /** Counts the steps, so that the outcome of an earlier one is never taken for this one's. */
  steps: number;
  /** A stop that waits for the round to finish. */
  stop?: Cancel;
  /** The round that the stop waits for, since a voice conversation can have several open. */
  stopRound?: number;
  /** A voice conversation's client has gone. The run ends unless it returns within the limit. */
  away?: { since: number; limitMs: number };
  /** The rounds that `onMaxRounds` has added. */
  extraRounds: number;
  /** Characters of tool output shown so far in this run. */
  shownChars?: number;
  /** Characters of tool errors kept so far in this run. */
  errorChars?: number;
  /** Which of the agent's models it asks: 0 for the first, and then each fallback. */
  modelIndex?: number;
  /** A summary has failed, or a budget has no room for it, and it is not asked for again in this run. */
  summaryFailed?: true;
  /** The model that describes images has failed, and is not asked again in this run. */
  descriptionFailed?: true;
  leftOut?: LeftOut[];
  /** How many of its final replies did not fit `outputSchema`. */
  corrections?: number;
  /** The provider has refused a request with `responseFormat`, so the schema goes only in its note. */
  formatRefused?: true;
  /** A handler has asked for a handoff, which begins when the run ends. */
  handOff?: { reason?: string };
  /** A stop has asked for its calls to be undone, which begins when it ends. */
  undo?: UndoRequest;
  attempt: RoundAttempt;
}

export type RunStep =
  | { kind: "prepare" }
  | { kind: "request"; request: ModelRequest }
  /** A voice conversation's connection to its provider, the reply that is arriving on it, and requests not yet announced. */
  | { kind: "voice"; request?: ModelRequest; expected?: ModelRequest[] }
  | { kind: "backoff"; until: number }
  | { kind: "calls" };

/** What has been tried in the current round. Each round starts with a new one. */
export interface RoundAttempt {
  /** Its `round.started` has been stored. */
  announced?: true;
  /** Failures in a row of an auxiliary request, or of a voice conversation's connection. */
  failures: number;
  restartCount: number;
  outputBytes: number;
  refusal?: PromptRefusal;
  models?: ModelTries[];
}

/** How often one of the agent's models has failed in a round, and when it may be asked again. */
export interface ModelTries {
  count: number;
  nextAt: number;
  /** Its latest failure that may have been a refusal, such as a 500 or a 404. */
  serverError?: PromptRefusal;
}

export interface ReplyPurpose {
  kind: "reply";
  /** How many models the round can fall back among, if more than one. */
  models?: number;
  trial?: Trial;
  /** The prompt holds what a content filter may object to, besides the run's own text: new content, or refused content. */
  suspects?: "new" | "refused";
}

export type AuxiliaryPurpose = { kind: "summary"; upTo: Position } | { kind: "image"; imageKey: string };

export interface ModelRequest {
  id: string;
  purpose: ReplyPurpose | AuxiliaryPurpose;
  provider: string;
  model: string;
  /** An estimate of the prompt's tokens. */
  tokens: number;
  price?: Price;
  /** When it was made. Only a traced agent stores this. */
  startedAt?: number;
}

/** The reply in progress, as it is saved about once a second. */
export interface DraftRecord {
  requestId: string;
  text: string;
  reasoning: string;
  /** The characters of all that was generated, calls' arguments included. */
  chars: number;
  firstChunkMs?: number;
  generationId?: string;
  responseModel?: string;
  usage?: Usage;
}

/** The tries at one round that readers were told to drop, each with the seq of its `round.retracted`. */
export interface RetractedReplies {
  runSeq: number;
  round: number;
  replies: { seq: number; text: string; reasoning?: string }[];
}

export interface RoundRecord {
  inputs?: RoundInput[];
  reply: Ref<ReplyRecord>;
  callIds: string[];
}

/** A whole reply, in the order that the model gave its parts. */
export interface ReplyRecord extends Omit<Round, "heard" | "text" | "reasoning" | "sources" | "files" | "calls"> {
  parts: ReplyPart[];
}

export type ReplyPart =
  | AssistantPart
  | { type: "call"; callId: string; providerId: string; providerOptions?: SharedV4ProviderOptions }
  | ({ type: "source" } & Source);

/** A round with its calls as they stood at one moment. */
export interface RoundSnapshot extends Omit<RoundRecord, "callIds"> {
  calls: CallSnapshot[];
  /** The run ended while this round had open calls. */
  cut?: true;
}

/** A run's exchange with the model as it stood at one moment. All that it points to is in the journal. */
export interface RunSnapshot extends Pick<RunRecord, "seq" | "nextInputs"> {
  rounds: RoundSnapshot[];
}

/** How a run ended: the fields of its result that are not built from its rounds. */
export type RunEnding = Omit<
  AgentResult,
  "runId" | "text" | "rounds" | "cutOffRound" | "heard" | "history" | "output"
> & {
  /** Its final reply fits its `outputSchema`. */
  hasOutput?: true;
};

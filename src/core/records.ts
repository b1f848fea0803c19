// The stored format. A change to what a field means needs a new FORMAT and a migration.
import type { SharedV4ProviderOptions } from "@ai-sdk/provider";
import type { Allowance, Price } from "../protocol/billing.ts";
import type { StoredEvent } from "../protocol/frames.ts";
import type { Json } from "../protocol/json.ts";
import type { AgentResult, Call, Caller, Cancel, Round, Source, Usage } from "../protocol/shapes.ts";
import type { AssistantPart, ToolOutput } from "./history/messages.ts";

export const FORMAT = 1;

/** Every record, by its key. */
export interface Records {
  head: Head;
  context: Json;
  /** Stops that arrived before their send. */
  overtaken: { runId: string; cancel: Cancel }[];
  summary: string;
  [run: `run/${string}`]: RunRecord;
  [round: `round/${number}/${number}`]: RoundRecord;
  [call: `call/${string}`]: CallRecord;
  /** The whole of an output that its call shows truncated. */
  [output: `output/${string}`]: Json;
  /** A hidden file needs `inspect`. */
  [file: `file/${string}`]: { mediaType: string; base64: string; hidden?: true };
  /** An image as text, by its turn, its round and its link or URL. */
  [description: `description/${string}`]: string;
  /** A charge that is not complete, and so may be replaced. */
  [charge: `charge/${string}`]: Charge;
  [source: `source/${string}`]: { contextId: number; value: Json };
  /** Marks a call that has a sub-agent's object, so that erasing can find it. */
  [child: `child/${string}`]: true;
  /** What work that outlives an erasure needs to know, by the seq of that erasure. */
  [erased: `erased/${number}`]: { context?: Json; callers: [runId: string, caller: Caller][] };
}

/** What `decide` and the views read. */
export interface State {
  readonly head: Head;
  get<Key extends keyof Records>(key: Key): Records[Key] | undefined;
  keys(prefix: string): string[];
  /** The next few events after `seq`, or none. */
  eventsAfter(seq: number): StoredEvent[];
  /** The reply in progress: as readers have it, or after a restart as it was last saved. */
  draft(): DraftRecord | undefined;
}

/** All that is open. Its size does not grow with the conversation. */
export interface Head {
  format: number;
  /** The object's name. */
  name: string;
  seq: number;
  usedAt?: number;
  active?: ActiveRun;
  queue: string[];
  /** Calls that are open, or closed with something still to do or learn. */
  calls: string[];
  errands: Errand[];
  feeds: { hook?: Feed; parent?: Feed };
  runs: number;
  /** Runs form two chains: by when they were sent, and by when they started. */
  lastSent?: string;
  lastStarted?: string;
  turns: number;
  window: Window;
  tally: Tally;
  /** Unknown until the agent has first been loaded. */
  traits?: AgentTraits;
  /** Rises whenever the context changes. */
  contextId: number;
  /** The seq of the last erasure. Readers get no event from before it. */
  erasedSeq: number;
  /** The erasures whose `erased/` record is still needed. */
  erasures: number[];
  /** Set in a sub-agent's object. */
  lineage?: Lineage;
}

/** What `decide` must know of an agent, whose definition it never reads. */
export interface AgentTraits {
  onEvent?: true;
  retryCall?: true;
  settleUsage?: true;
  retentionMs?: number;
}

export interface Lineage {
  rootId: string;
  /** The address of the parent's object. */
  parent: string;
  callId: string;
  /** The tools that lead from the root agent to this one. */
  path: { tool: string; source?: string }[];
  instructions?: string;
  /** The parent's call is private, and so are all of this one's. */
  private?: true;
  /** A run above is to stop after its round. */
  windingDown?: true;
}

/** A place in the transcript. Round 0 is a turn's input. */
export interface Position {
  turn: number;
  round: number;
}

/** Where prompts start. */
export interface Window extends Position {
  /** The model refused a prompt, so turns before this one go without their files and provider metadata. */
  plainBefore?: number;
}

/** A run's input and result are stored once, in its `run.queued` and `run.ended`. */
export interface RunRecord {
  id: string;
  number: number;
  seq: number;
  inputChars: number;
  caller: Caller;
  /** What its sender's token lets the session spend. */
  budget?: Allowance;
  live?: true;
  /** What a live run's user has said since the last reply. */
  heard?: string;
  sentAfter?: string;
  startedAfter?: string;
  /** Its place in the transcript. A run that never started has none. */
  turn?: number;
  rounds: number;
  tally: Tally;
  ended?: { seq: number; stopReason: AgentResult["stopReason"] };
}

export interface ActiveRun extends RunRecord {
  turn: number;
  step: Step;
  /** Counts steps, so that the outcome of an earlier one is never taken for this one's. */
  steps: number;
  /** A stop that waits for the round to finish. */
  stop?: Cancel;
  /** The round that the stop waits for, where a live run has several open. */
  stopRound?: number;
  extraRounds: number;
  /** Of its calls' outputs. */
  shownChars?: number;
  attempt: RoundAttempt;
}

/** What is known of the round at hand. It starts afresh with each. */
export interface RoundAttempt {
  announced?: true;
  failures: number;
  cuts: number;
  outputBytes: number;
  /** The provider refused a prompt of this size as too long. */
  tooLong?: { tokens: number; message: string };
  /** It refused the prompt for what it held, so earlier turns go as plain text. */
  plain?: true;
}

export type Step =
  | { kind: "prepare" }
  | { kind: "request"; request: ModelRequest }
  /** A live run's connection, and the reply that is coming down it. */
  | { kind: "line"; request?: ModelRequest }
  | { kind: "backoff"; until: number }
  | { kind: "calls" };

export interface ModelRequest {
  id: string;
  purpose:
    | { kind: "reply"; refusable: boolean }
    | { kind: "summary"; upTo: Position }
    | { kind: "image"; sighting: string };
  provider: string;
  model: string;
  /** An estimate of the prompt. */
  tokens: number;
  price?: Price;
}

export interface DraftRecord {
  requestId: string;
  text: string;
  reasoning: string;
  /** All that was generated, calls' arguments too. */
  chars: number;
  generationId?: string;
  usage?: Usage;
}

export type ReplyPart =
  | AssistantPart
  | { type: "call"; callId: string; providerId: string; providerOptions?: SharedV4ProviderOptions }
  | ({ type: "source" } & Source);

export interface RoundRecord extends Omit<Round, "text" | "reasoning" | "sources" | "files" | "calls"> {
  parts: ReplyPart[];
}

/** What `decide` must know of a call's tool. */
export interface ToolTraits {
  kind: "handler" | "posted" | "task" | "agent";
  timeoutMs: number;
  /** Absent for a task that is not polled. */
  pollIntervalMs?: number;
  cancels?: boolean;
  idempotent?: boolean;
  finishOnStop?: boolean;
  signalStart?: boolean;
  userApproves?: boolean;
  /** It has a `toModelOutput`. */
  converts?: boolean;
}

/** The one piece of work that a call is waiting on. */
export type Duty =
  | { kind: "check"; cuts: number }
  | { kind: "again"; cuts: number }
  | { kind: "execute" }
  | { kind: "start" }
  | { kind: "poll"; at: number; everyMs: number; failures: number }
  | { kind: "cancel"; attempts: Attempts };

export interface CallRecord extends Call {
  runId: string;
  round: number;
  caller: Caller;
  source?: string;
  traits: ToolTraits;
  starts: number;
  duty?: Duty;
  deadline?: number;
  handle?: Json;
  /** The answer to its question, until a poll has taken it. */
  answer?: Json;
  /** The model's own input, once an approval has replaced it. */
  originalInput?: Json;
  /** The approval that stands replaced its input. */
  edited?: boolean;
  /** Its approval came from someone who may overrule the gate's `ask`. */
  vouched?: boolean;
  /** Its result was posted. An output that was too large to keep is known again by its length. */
  posted?: { error?: string; chars?: number };
  forModel?: ToolOutput;
  /** How far its sub-agent has reported. */
  child?: { seq: number; spending: boolean; gateCost: number };
  /** The erasure that it outlived. */
  erased?: number;
}

/** `nextAt` is null while an attempt is out. */
export interface Attempts {
  count: number;
  nextAt: number | null;
}

/** Work that belongs to no open run or call. */
export interface Errand {
  kind: "load" | "lookUp" | "windDownChild" | "eraseChild";
  /** The charge to look up, or the call whose sub-agent to tell. */
  id: string;
  attempts: Attempts;
}

/** A reader of the journal that must get every event. */
export interface Feed {
  delivered: number;
  failures: number;
  nextAt: number;
}

/** One model request in the ledger. */
export interface Charge {
  id: string;
  provider: string;
  model: string;
  generationId?: string;
  usage: Usage;
  /** What a budget assumes on top of an incomplete `usage`. */
  guess?: { tokens: number; cost: number };
  price?: Price;
  runId: string;
}

export interface Tally {
  usage: Omit<Usage, "complete">;
  /** Charges that are not complete, and sub-agents that may still spend. */
  unknown: number;
  guess: { tokens: number; cost: number };
  gateCost: number;
}

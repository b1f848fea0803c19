// The stored format. A change to what a field means, or a new kind of pending work, needs a new FORMAT and a migration.
import type { FileContent } from "../protocol/files/read.ts";
import type { Json } from "../protocol/json.ts";
import type { Placement } from "../protocol/placement.ts";
import type { Caller } from "../protocol/shapes/basics.ts";
import type { Cancel } from "../protocol/shapes/result.ts";
import type { Handoff } from "../protocol/shapes/session.ts";
import type { CallRecord, UndoRequest } from "./calls/records.ts";
import type { EventRecord } from "./events.ts";
import type { MessageRecord, Path } from "./history/records.ts";
import type { Outbox } from "./outbox/records.ts";
import type { Retry } from "./retry.ts";
import type { ActiveRun, DraftRecord, RetractedReplies, RoundRecord, RunRecord } from "./runs/records.ts";
import type { ScheduledInput, ScheduleRecord } from "./schedules/records.ts";
import type { Lineage } from "./sub-agents/records.ts";
import type { SpanRecord } from "./traces/records.ts";
import type { Charge, UsageTotals } from "./usage/records.ts";
import type { Departure, Filing, HaltRecord, LedgerEntry } from "./filing/records.ts";

export const FORMAT = 2;

/** What `decide` and the views read. */
export interface State {
  readonly head: Head;
  get<Key extends keyof Records>(key: Key): Records[Key] | undefined;
  keys(prefix: string): string[];
  /** The next few events after `seq`, or none. */
  eventsAfter(seq: number): EventRecord[];
  /** The reply in progress: as readers have it, or after a restart as it was last saved. */
  draft(): DraftRecord | undefined;
}

/** Every record but the head and the events, by its key. */
export interface Records {
  context: Json;
  /** Stops that arrived before the run that they name. */
  overtaken: { runId: string; cancel: Cancel }[];
  /** The fingerprints of the ids that the session's AG-UI thread has had. */
  threads: string[];
  /** The retracted replies of the latest round that had any. */
  retracted: RetractedReplies;
  /** A run that is queued or has ended. The active one is in the head. */
  [run: `run/${string}`]: RunRecord;
  [message: `message/${string}`]: MessageRecord;
  /** The ids of a batch of messages that waits in the queue, by its number. */
  [batch: `batch/${number}`]: string[];
  /** The paths of the history, by their numbers. Absent until it first forks. */
  paths: Path[];
  /** By the run's number and its own. */
  [round: `round/${number}/${number}`]: RoundRecord;
  [call: `call/${string}`]: CallRecord;
  /** What a call's truncated output does not show. */
  [output: `output/${string}`]: Json;
  /** Only a reader with `inspect` may download a hidden file. */
  [file: `file/${string}`]: FileContent & { hidden?: true };
  /** A summary of the start of a branch. A window names the one that applies. */
  [summary: `summary${string}`]: string;
  /** An image put into words, by its image key. */
  [description: `description/${string}`]: string;
  /** A charge that is incomplete, and so may be replaced. */
  [charge: `charge/${string}`]: Charge;
  /** A tool source's cache. */
  [source: `source/${string}`]: { contextId: number; value: Json };
  /** What ending a session on a tool source's server needs. It outlives an erasure until that is done. */
  [remote: `remote/${string}`]: AgentOrigin & { source: string; handle: Json };
  /** Marks a call that has a sub-agent's object, so that an erasure can find that object. */
  [child: `child/${string}`]: true;
  /** The log of changes to calls that the model must be told of: the id of each one's call, by its number. */
  [update: `update/${number}`]: string;
  /** The pending schedules, oldest first. */
  schedules: ScheduleRecord[];
  [schedule: `schedule/${string}`]: ScheduledInput;
  /** Marks a one-time schedule that has run, by its time and its id, so that setting it again sends nothing. */
  [fired: `fired/${number}/${string}`]: true;
  /** The spans that an erasure took out of their events, until they are exported. */
  spans: SpanRecord[];
  /** The title that someone has set. */
  title: string;
  /** What the tenant's last halt found under way. */
  halt: HaltRecord;
  /** The charges that have no event, or whose events an erasure has deleted, until the directory has them. */
  unreported: LedgerEntry[];
  departure: Departure;
  /** By the seq of the erasure. */
  [erased: `erased/${number}`]: Erasure;
}

/** All that is open. Its size does not grow with the conversation. */
export interface Head {
  format: number;
  /** The object's name. */
  name: string;
  /** The seq of the last event or erasure. */
  seq: number;
  /** When the session last changed. Absent while it holds nothing. */
  usedAt?: number;
  active?: ActiveRun;
  /** What waits for the active run, in order: runs by their ids, and batches of messages with the length of their JSON. */
  queue: (string | { batch: number; chars: number })[];
  /** The calls that are open, or closed with something still to do or to learn. */
  calls: string[];
  jobs: Job[];
  remoteSessions?: RemoteSession[];
  outbox: Outbox;
  /** How many runs and batches have been taken. */
  runs: number;
  lastSent?: string;
  /** The run that started last, on whichever branch. */
  lastStarted?: string;
  /** The entry that the current branch ends in. While a run is active, it is that run. */
  leafId?: string;
  /** The history has a fork or an appended message. */
  historyEdited?: true;
  /** The seq at the last request for a reply or a summary. A model has read the calls that opened up to then. */
  askedAt?: number;
  /** The length of the log of updates, and how many of them have been told on some branch. */
  updates?: { count: number; told: number };
  /** The follow-ups since the last run that a person or a schedule sent. */
  followUps?: number;
  hasSchedules?: true;
  totals: UsageTotals;
  /** Unknown until the agent has first been loaded. */
  traits?: AgentTraits;
  /** Rises whenever the context is set. */
  contextId: number;
  /** The seq of the last erasure. Readers get no event from before it. */
  erasedSeq: number;
  /** The erasures whose `erased/` record is still needed, oldest first. */
  erasures: number[];
  handoff?: Handoff;
  /** The session was erased for ever, and takes no more writes. */
  closed?: true;
  /** Set once an agent with a directory has stored an event. */
  filing?: Filing;
  /** Set in a sub-agent's object. */
  lineage?: Lineage;
  /** How this object was reached, and so how it reaches its sub-agents. */
  placement?: Placement;
}

/** What `decide` must know of an agent, whose definition it never reads. */
export interface AgentTraits {
  onEvent?: true;
  retryCall?: true;
  settleUsage?: true;
  retentionMs?: number;
}

/** Work that belongs to no open run or call. */
export interface Job {
  /** `load` loads the agent to learn its traits, and `lookUp` asks `settleUsage` for a charge. */
  kind: "load" | "lookUp" | "windDownChild" | "eraseChild" | "endRemoteSession";
  /** The context to load, the charge to look up, the remote session to end, or the call whose sub-agent to reach. */
  id: string;
  /** An undo that had yet to reach the sub-agent that is to be erased. */
  undo?: UndoRequest;
  retry: Retry;
}

/** A session that a tool source has opened on its server, and that has yet to be ended. */
export interface RemoteSession {
  id: string;
  source: string;
  /** Absent if it was opened for work that had outlived an erasure. */
  contextId?: number;
  /** It replaces one that the server had lost, and the model has yet to be told. */
  untold?: true;
  /** Set once it is out of use: the calls that it must stay open for. */
  endsAfter?: string[];
  /** Its job has been added. */
  ending?: true;
}

/** What an agent was made from. A sub-agent is found through tool sources, which may depend on the caller. */
export interface AgentOrigin {
  context?: Json;
  caller: Caller;
}

/** What the cancels and deliveries that outlive an erasure need to know. */
export interface Erasure {
  context?: Json;
  callers: [runId: string, caller: Caller][];
  /** The seq of the earliest event that an undelivered one may point to. */
  neededFrom?: number;
}

// What passes between the Worker, a session and its tenant's directory. They may run neighbouring releases, so names
// never change, and fields are only added.
import type { Grant } from "../access/grant.ts";
import type { FilingCommand, LedgerEntry, Spending, TenantStatus } from "../core/filing/records.ts";
import type { Summary } from "../protocol/directory/sessions.ts";
import type { InboxEntry, InboxQuery, Receipt } from "../protocol/directory/tenants.ts";
import type { Placement } from "../protocol/placement.ts";
import type { AuthorizationRequest } from "../tools/logins.ts";

/** Names one directory object, and tells it how to reach others. The registry of tenants has the tenant `""`. */
export interface Home {
  /** The names of the two bindings. */
  sessions: string;
  directories: string;
  tenant: string;
  placement?: Placement;
}

/** Where a session or a sub-agent stands. A report that arrives twice, or late, does no harm. */
export interface Report {
  /** The name of its object. */
  id: string;
  /** Its object has no name, and `id` is the object's id. */
  unnamed?: true;
  seq: number;
  /** Orders the reports that have the same seq. */
  revision?: number;
  erasedSeq: number;
  owner?: string;
  ownedAt?: number;
  /** Absent if it is not listed: it is a sub-agent, has been erased, or has moved away. */
  summary?: Summary;
  /** Every charge up to `seq` that the directory may lack. */
  charges: LedgerEntry[];
  events?: EventDigest;
  /** It may be making a request, or be about to, so what it has reserved must stay. */
  keepsReservation?: true;
  /** It has a call open, a run that has asked a model, or a sub-agent that a stop or an erasure has yet to reach. */
  atWork?: true;
  /** The id of the halt that it and all its sub-agents have taken. */
  haltTaken?: number;
  receipt?: SessionReceipt;
  /** It is erased for ever. Its sub-agents are `erasing` until they are too. */
  closed?: "erasing" | "erased";
  /** It has moved to another tenant. */
  departed?: true;
}

type Version = Pick<Report, "seq" | "revision">;

/** Whether one report of a session was made before another. */
export function isOlder(report: Version, other: Version): boolean {
  return report.seq === other.seq ? (report.revision ?? 0) < (other.revision ?? 0) : report.seq < other.seq;
}

/** What search and the inbox need of the events after one seq, and through another. */
export interface EventDigest {
  after: number;
  through: number;
  texts: { seq: number; text: string }[];
  /** The calls that need a person at the end of these events. */
  waiting: (Omit<InboxEntry, "sessionId"> & { state: InboxQuery["state"] })[];
  /** The ids of the other calls that changed. */
  others: string[];
}

/** One session's part of a halt's receipt. */
export interface SessionReceipt {
  haltId: number;
  runIds: string[];
  calls: Omit<Receipt["calls"][number], "sessionId">[];
  spending: Spending;
}

export interface Reservation {
  tokens: number;
  cost: number;
}

export interface ReportAnswer {
  status: TenantStatus;
  /** The seq up to which the directory has the session's events. The next report starts there. */
  through: number;
  /** Whether the budget had room. Absent if that was not judged: the report was out of date, or there is a halt. */
  reserved?: boolean;
}

/** A message to a session. It answers `hear` with a `Report`, and a change with its `Summary`. */
export type SessionMessage =
  | Extract<FilingCommand, { action: "setOwner" }>
  | { action: "setTitle"; title: string; grant: Grant }
  | { action: "hear"; status: TenantStatus }
  /** It is answered with a boolean. */
  | { action: "hasOwner" }
  /** These two are about calls that wait for a login, and `logins/session.ts` has their answers. */
  | ({ action: "authorize"; callId: string } & AuthorizationRequest)
  | { action: "loggedIn"; callIds: string[] };

// What a session stores about its place in a directory. The code that uses these comes with the `directory` setting.
import type { UsageTotals } from "../usage/records.ts";

/** Whose a session is. It outlasts an erasure. A sub-agent starts with a copy of its parent's. */
export interface Filing {
  tenant: string;
  owner?: string;
  /** Charges up to this seq were made before the session came to this tenant. */
  since: number;
  /** When it got its owner. An erasure of that owner at or after this time includes it. */
  ownedAt?: number;
  /** Its owner's tokens open it only if they were issued after this time. */
  tokensAfter?: number;
  /** Rises with each change that the directory must know of, and that no event tells. */
  revision?: number;
  /** The calls that are over, and whose sub-agents have yet to stop all those below them. */
  stopping?: string[];
  /** What it last heard from the directory, which it goes by when that is out of reach. */
  heard?: { version: number; hasBudget?: true; haltId?: number };
  /** The id of the last halt that it has taken, which may have been lifted since. */
  haltTaken?: number;
}

/** What a directory says of its tenant. The two objects may run neighbouring releases, so names never change. */
export interface TenantStatus {
  tenant: string;
  /** Rises with each change to the budget or the halt, and so tells a late message from a current one. */
  version: number;
  hasBudget?: true;
  /** The halt in force. Its id is the version that it began with. */
  halt?: { id: number; at: number; reason?: string };
  /** When the directory said this, if there is a halt. The halt may have been lifted at any time since. */
  at?: number;
  /** The last halt, if it was lifted before this session had taken it. It still stops what was under way by then. */
  missedHalt?: { id: number; at: number; reason?: string; liftedAt: number };
  /** The owner that it was asked about, and when they were last erased, or 0. */
  owner?: { id: string; erasedAt: number };
}

/** What a halt found under way in this session. */
export interface HaltRecord {
  id: number;
  /** The session's seq when it took the halt. */
  seq: number;
  runIds: string[];
  callIds: string[];
  /** The calls of sub-agents below those that had closed before the halt. */
  closedBelow: string[];
}

export type Spending = Omit<UsageTotals, "gateCost">;

/** What one event has added to the tenant's usage. It holds no content. */
export interface LedgerEntry {
  seq: number;
  /** The UTC day on which the request was first charged. */
  day: string;
  model: string;
  spending: Spending;
}

/** What the tenant `default` has yet to be told by a session that has moved away. */
export interface Departure {
  seq: number;
  charges: LedgerEntry[];
}

export type FilingCommand =
  /** `admission` is what the directory said when it was asked just before. */
  | {
      action: "setOwner";
      tenant: string;
      owner: string;
      admission?: Admission;
      /** The session is being created, and is listed even if it was erased. */
      creation?: { title?: string };
    }
  | { action: "setTitle"; title: string }
  /** `seq` is that of the report which it answers, if it answers one. */
  | { action: "hear"; status: TenantStatus; seq?: number }
  | { action: "departed" };

export interface Admission {
  at: number;
  status: TenantStatus;
}

import type { Call } from "../../protocol/shapes/call.ts";
import type { AgentResult } from "../../protocol/shapes/result.ts";
import type { Ref } from "../ref.ts";
import type { Charge, Estimate } from "../usage/records.ts";
import type { Filing } from "../filing/records.ts";

/** What a sub-agent's object knows of those above it. Its parent sends this, so the field names never change. */
export interface Lineage {
  rootId: string;
  /** The address of the parent's object. */
  parent: string;
  callId: string;
  /** The tools that lead from the root agent to this one. */
  path: { tool: string; source?: string }[];
  instructions?: string;
  /** The parent's call is private, so all of this agent's calls are too. */
  private?: true;
  /** A run above this one will stop after its round. */
  windingDown?: true;
  /** The parent takes reports with `changes`. One that runs the first release needs `calls`. */
  takesChanges?: true;
  filing?: Filing;
}

/** What a parent keeps about the sub-agent of one of its calls. */
export interface SubAgentState {
  /** The sub-agent's seq in the latest report. */
  seq: number;
  /** It, or a sub-agent below it, may still make a model request. */
  spending: boolean;
  /** One of its calls is being undone, or may yet have to be. */
  undoing?: true;
  gateCost: number;
  calls?: Ref<ChildCalls>;
  /** Its wish for a handoff has been passed on. */
  handedOff?: true;
}

/** One report's changes to a sub-agent's calls. Merging the whole chain, oldest first, gives `Call.children`. */
export interface ChildCalls {
  changed: Call[];
  /** The ids of all the sub-agent's open calls. */
  open: string[];
  /** The characters of JSON in the whole chain. */
  chars: number;
  previous?: Ref<ChildCalls>;
}

/**
 * What a sub-agent tells its parent. A report that arrives twice, or out of order, does no harm. The two objects may
 * run neighbouring releases, so the field names never change.
 */
export interface Report {
  seq: number;
  charges: (Omit<Charge, "estimate" | "seq"> & { seq: number; guess?: Estimate })[];
  /** Each change to a call since the last report that was delivered. */
  changes?: { seq: number; call: Call }[];
  /** All the calls, in place of `changes`, when either side runs the first release. */
  calls?: Call[];
  gateCost: number;
  spending: boolean;
  undoing?: true;
  /** A handler of the sub-agent has asked for a handoff, which only the session at the top can make. */
  handOff?: { reason?: string };
  ending?: Pick<AgentResult, "stopReason" | "text" | "output" | "error" | "cancel">;
}

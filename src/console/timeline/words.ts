// The words and numbers in which the timeline and the console describe runs and calls.
import type { AgentResult, Call, Usage } from "../../client/index.ts";
import type { Json } from "../../protocol/json.ts";
import { visible } from "../../widget/element/visible.ts";

export type Tone = "busy" | "asks" | "good" | "warn" | "bad" | "idle";

/** A state in plain words, with the tone that gives it its colour. */
export type Status = readonly [label: string, tone: Tone];

export const OUTCOMES: Record<AgentResult["stopReason"], Status> = {
  completed: ["completed", "good"],
  error: ["failed", "bad"],
  cancelled: ["stopped", "idle"],
  budget: ["out of budget", "warn"],
  max_rounds: ["round limit", "warn"],
  length: ["length limit", "warn"],
};

const STATUSES: Record<Call["status"], Status> = {
  checking: ["checking", "busy"],
  awaiting_approval: ["awaiting approval", "asks"],
  running: ["running", "busy"],
  waiting: ["waiting", "busy"],
  completed: ["completed", "good"],
  failed: ["failed", "bad"],
  denied: ["denied", "idle"],
  not_started: ["not started", "idle"],
  cancelled: ["cancelled", "idle"],
  timed_out: ["timed out", "bad"],
  interrupted: ["interrupted", "bad"],
};
const SETTLEMENTS: Record<NonNullable<Call["settlement"]>["state"], Status> = {
  pending: ["stopping", "warn"],
  stopped: ["stopped", "idle"],
  completed: ["finished anyway", "warn"],
  unknown: ["unknown", "warn"],
};
const UNDOS: Partial<Record<NonNullable<Call["undo"]>["state"], Status>> = {
  pending: ["undoing", "busy"],
  done: ["undone", "idle"],
  failed: ["undo failed", "bad"],
};

/** The latest thing that is known of a call. */
export function statusOf({ status, settlement, undo }: Call): Status {
  if (settlement?.effect) return ["no effect", "idle"];
  return (undo && UNDOS[undo.state]) ?? (settlement ? SETTLEMENTS[settlement.state] : STATUSES[status]);
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 120_000) return `${Number((ms / 1000).toFixed(1))} s`;
  return ms < 7_200_000 ? `${Number((ms / 60_000).toFixed(1))} min` : `${Number((ms / 3_600_000).toFixed(1))} h`;
}

export function dollars(amount: number): string {
  if (amount > 0 && amount < 0.00005) return "<$0.0001";
  const maximumFractionDigits = amount < 1 ? 4 : 2;
  return `$${amount.toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits })}`;
}

export function count(value: number): string {
  return value.toLocaleString("en-US");
}

export function tokensInAndOut({ inputTokens, outputTokens, cost, complete }: Usage): string {
  const known = `${count(inputTokens)} / ${count(outputTokens)}${cost === undefined ? "" : ` · ${dollars(cost)}`}`;
  if (complete) return known;
  return inputTokens || outputTokens || cost ? `${known}, or more` : "not reported";
}

/** A call's first plain values, which tell it from the other calls of its tool. */
export function detailOf({ input }: Call): string {
  const values = input && typeof input === "object" ? Object.values(input) : [input];
  const plain = values.filter((value) => typeof value === "string" || typeof value === "number");
  return visible(plain.join(", ").slice(0, 80));
}

/** A value as JSON. A string goes without its quotes, unless it could then be taken for another value. */
export function exactText(value: Json = null): string {
  const isPlain = typeof value === "string" && !/^$|^\s|\s$|\\u/.test(value) && !isJson(value);
  return visible(isPlain ? value : JSON.stringify(value, null, 2));
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

// Lays a run's stored events out as rows of bars: one row for each round, and one for each call.
import type { Call } from "../../client/index.ts";
import type { StoredEvent } from "../../protocol/frames.ts";
import { detailOf, type Status, statusOf } from "./words.ts";

export const PHASES = {
  model: "Model",
  checking: "Checking",
  asking: "Awaiting approval",
  working: "Running",
  settling: "Stopped, not yet settled",
  undoing: "Undoing",
};
export type Phase = keyof typeof PHASES;

/** A round's number, or a call's id. */
type Key = number | string;

export interface Row {
  key: Key;
  parent?: Key;
  label: string;
  detail: string;
  depth: number;
  status: Status;
  /** A bar with no `to` is still growing. */
  bars: { phase: Phase; from: number; to?: number }[];
}

/** Times are in milliseconds since 1970. */
export interface Layout {
  rows: Row[];
  start?: number;
  end?: number;
  /** The time of the last event that moved anything. */
  latest: number;
}

const OPEN_PHASES: Partial<Record<Call["status"], Phase>> = {
  checking: "checking",
  awaiting_approval: "asking",
  running: "working",
  waiting: "working",
};

function phaseOf({ status, settlement, undo }: Call): Phase | undefined {
  if (undo?.state === "pending") return "undoing";
  return settlement?.state === "pending" ? "settling" : OPEN_PHASES[status];
}

export function layOut(events: StoredEvent[]): Layout {
  const rows = new Map<Key, Row>();
  const times: Omit<Layout, "rows"> = { latest: 0 };

  /** Ends the row's current bar, and begins another if there is a phase for it. */
  function move(row: Omit<Row, "bars">, phase: Phase | undefined, at: number): void {
    const bars = rows.get(row.key)?.bars ?? [];
    const open = bars.find(({ to }) => to === undefined);
    if (open?.phase !== phase || !bars.length) times.latest = at;
    if (open && open.phase !== phase) open.to = at;
    if (phase && open?.phase !== phase) bars.push({ phase, from: at });
    if (!bars.length) bars.push({ phase: "checking", from: at, to: at });
    rows.set(row.key, { ...row, bars });
  }

  function moveRound(key: number, status: Status, phase: Phase | undefined, at: number): void {
    move({ key, label: `Round ${key}`, detail: "model", depth: 0, status }, phase, at);
  }

  function moveCall(call: Call, parent: Key, depth: number, at: number): void {
    const row = { key: call.id, parent, label: call.tool, detail: detailOf(call), depth, status: statusOf(call) };
    move(row, phaseOf(call), at);
    for (const child of call.children ?? []) moveCall(child, call.id, depth + 1, at);
  }

  for (const event of events) {
    const at = Date.parse(event.at);
    if (event.type === "run.started") times.start = at;
    if (event.type === "round.started") moveRound(event.round, ["streaming", "busy"], "model", at);
    if (event.type === "round.retracted") moveRound(event.round, ["retrying", "warn"], "model", at);
    if (event.type === "round.replied") moveRound(event.round, ["replied", "idle"], undefined, at);
    if ("call" in event) moveCall(event.call, event.round, 1, at);
    if (event.type !== "run.ended") continue;
    times.end = times.latest = at;
    for (const row of rows.values())
      if (typeof row.key === "number" && isGrowing(row)) moveRound(row.key, ["cut", "bad"], undefined, at);
  }

  const children = Map.groupBy(rows.values(), ({ parent }) => parent);
  const under = (parent?: Key): Row[] => (children.get(parent) ?? []).flatMap((row) => [row, ...under(row.key)]);
  return { rows: under(), ...times };
}

export function isGrowing({ bars }: Row): boolean {
  return bars.some(({ to }) => to === undefined);
}

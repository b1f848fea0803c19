import { duration, el } from "./dom.js";

/** The kind of bar for each status in which time passes. */
const PHASES = { checking: "asking", awaiting_approval: "asking", running: "working", waiting: "working" };
const SETTLED = { pending: "stopping", stopped: "stopped", completed: "finished anyway", unknown: "unknown" };
const UNDONE = { pending: "undoing", done: "undone", failed: "undo failed" };

/** Draws a run's stored events. Answers whether anything is still going on. */
export function drawTimeline(box, events) {
  const { rows, start, stop, end } = layOut(events);
  const isMoving = rows.length > 0 && (end === undefined || rows.some(({ bars }) => bars.some(({ to }) => !to)));
  const latest = Math.max(Date.parse(events.at(-1)?.at), isMoving ? Date.now() : 0);
  const step = stepFor(latest - start);
  const span = Math.max(1, Math.ceil(((latest - start) * 1.04) / step)) * step;
  const place = (element, from, to) => {
    element.style.left = `${((from - start) / span) * 100}%`;
    if (to !== undefined) element.style.width = `${(Math.max(0, to - from) / span) * 100}%`;
    return element;
  };

  const marks = el("div", "marks");
  for (let at = 0; at <= span; at += step)
    marks.append(place(el("div", "tick", el("span", "", at ? duration(at) : "0")), start + at));
  if (stop) marks.append(place(el("div", "stop", el("span", "", `Stop at ${duration(stop - start)}`)), stop));
  else if (end < latest && rows.some(({ bars }) => bars.some(({ to = latest }) => to > end)))
    marks.append(place(el("div", "stop end", el("span", "", "Run ended")), end));

  const lines = rows.map(({ label, detail, depth, state, bars }) => {
    const name = el("div", `name depth-${Math.min(depth, 2)}`, label, el("span", "", detail));
    const track = el("div", "track", ...bars.map(({ kind, from, to }) => place(el("i", kind), from, to ?? latest)));
    return el("div", "row", name, track, el("div", `state is-${state.replaceAll(" ", "-")}`, state));
  });
  box.replaceChildren(...(rows.length > 0 ? [el("div", "rows", marks, ...lines)] : []));
  return isMoving;
}

/** A round number of milliseconds that cuts the span into at most five. */
function stepFor(span) {
  const power = 10 ** Math.floor(Math.log10(Math.max(span, 50) / 5));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => span / step <= 4.8) ?? power * 20;
}

function phaseOf({ status, settlement, undo }) {
  if (undo?.state === "pending") return "undoing";
  return settlement?.state === "pending" ? "settling" : PHASES[status];
}

function stateOf({ status, settlement, undo }) {
  if (settlement?.effect) return "no effect";
  return UNDONE[undo?.state] ?? SETTLED[settlement?.state] ?? status.replaceAll("_", " ");
}

function layOut(events) {
  const rows = new Map();
  const times = {};

  /** Ends the row's current bar, and begins another if there is a kind for it. */
  function move(key, at, kind, row) {
    const bars = rows.get(key)?.bars ?? [];
    const open = bars.find(({ to }) => !to);
    if (open && open.kind !== kind) open.to = at;
    if (kind && open?.kind !== kind) bars.push({ kind, from: at });
    if (bars.length === 0) bars.push({ kind: "working", from: at, to: at });
    rows.set(key, { ...rows.get(key), ...row, bars });
  }

  function moveCall(call, at, depth, parent) {
    const { id, tool, input, children = [] } = call;
    const detail = Object.values(input ?? {}).find((value) => typeof value === "string") ?? "";
    move(id, at, phaseOf(call), { label: tool, detail, depth, state: stateOf(call), parent });
    for (const child of children) moveCall(child, at, depth + 1, id);
  }

  for (const event of events) {
    const at = Date.parse(event.at);
    const { type, round } = event;
    if (type === "run.started") times.start = at;
    if (type === "round.started")
      move(round, at, "model", { label: `Round ${round}`, detail: "model", depth: 0, state: "streaming" });
    if (type === "round.retracted") move(round, at, "model", { state: "retrying" });
    if (type === "round.replied") move(round, at, undefined, { state: "replied" });
    if (event.call) moveCall(event.call, at, 1, round);
    if (type !== "run.ended") continue;
    times.end = at;
    if (event.result.cancel) times.stop = at;
    for (const [key, { depth, state }] of rows)
      if (depth === 0 && state !== "replied") move(key, at, undefined, { state: "cut" });
  }

  const under = (parent) => [...rows].flatMap(([key, row]) => (row.parent === parent ? [row, ...under(key)] : []));
  return { rows: under(undefined), ...times };
}

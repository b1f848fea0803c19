// Records as clients see them.
import type { Call, Round, Run } from "../../protocol/shapes.ts";
import { usageOf } from "../usage/ledger.ts";
import { callsOf, inputOf, resultOf, roundsOf, wholeOutput } from "../read.ts";
import type { CallRecord, RoundRecord, RunRecord, State } from "../records.ts";

const CALL_FIELDS = [
  "id",
  "tool",
  "input",
  "status",
  "output",
  "truncated",
  "error",
  "progress",
  "question",
  "verdict",
  "verdictReason",
  "approver",
  "approval",
  "private",
  "settlement",
  "children",
] as const satisfies (keyof Call)[];

export function callView(call: CallRecord): Call {
  const view: Partial<Record<keyof Call, unknown>> = {};
  for (const field of CALL_FIELDS) if (call[field] !== undefined) view[field] = call[field];
  if (call.status === "waiting" && call.traits.kind === "posted") view.client = true;
  return view as Call;
}

export function wholeCallView(state: State, call: CallRecord): Call {
  if (!call.truncated) return callView(call);
  const output = wholeOutput(state, call);
  const whole = call.settlement ? { settlement: { ...call.settlement, output } } : { output };
  return callView({ ...call, ...whole, truncated: undefined });
}

export function replyView({
  parts,
}: Pick<RoundRecord, "parts">): Pick<Round, "text" | "reasoning" | "sources" | "files"> {
  const written = (type: "text" | "reasoning"): string =>
    parts.map((part) => (part.type === type ? part.text : "")).join("");
  const sources = parts.flatMap((part) => (part.type === "source" ? { url: part.url, title: part.title } : []));
  const files = parts.flatMap((part) => (part.type === "file" ? { url: part.data, mediaType: part.mediaType } : []));
  return {
    text: written("text"),
    reasoning: written("reasoning") || undefined,
    sources: sources.length ? sources : undefined,
    files: files.length ? files : undefined,
  };
}

export function roundView(state: State, round: RoundRecord): Round {
  const { parts, ...facts } = round;
  return { ...facts, ...replyView({ parts }), calls: callsOf(state, round).map(callView) };
}

function callViews(state: State, run: RunRecord): Call[] {
  return roundsOf(state, run).flatMap((round) => callsOf(state, round).map(callView));
}

export function runView(state: State, run: RunRecord): Run {
  return {
    id: run.id,
    seq: run.seq,
    status: run.ended ? "ended" : run.turn ? "running" : "queued",
    input: inputOf(state, run),
    calls: callViews(state, run),
    usage: usageOf(run.tally),
    result: resultOf(state, run),
  };
}

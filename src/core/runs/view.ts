// Runs and their results as clients see them.
import { parseAnswer } from "../../protocol/output-schema.ts";
import type { AgentResult } from "../../protocol/shapes/result.ts";
import type { Round } from "../../protocol/shapes/round.ts";
import type { Run } from "../../protocol/shapes/run.ts";
import { callView, currentView } from "../calls/view.ts";
import { resultMessages } from "../history/segments.ts";
import { deref, eventAt } from "../read.ts";
import type { State } from "../state.ts";
import { usageOf } from "../usage/ledger.ts";
import { callsOf, queuedEventOf, roundsOf, speechIn } from "./read.ts";
import type { ReplyRecord, RoundSnapshot, RunEnding, RunRecord, RunSnapshot } from "./records.ts";

export function runView(state: State, run: RunRecord): Run {
  const { input, at: createdAt, metadata, trigger } = queuedEventOf(state, run);
  const rounds = roundsOf(state, run);
  const steering = [...rounds.map((round) => round.inputs), run.nextInputs].flatMap((inputs = [], index) =>
    inputs.flatMap((each) => (each.kind === "steering" ? steeringView(state, each.seq, index + 1) : [])),
  );
  return {
    id: run.id,
    seq: run.seq,
    status: run.ended ? "ended" : run.node ? "running" : "queued",
    input,
    calls: rounds.flatMap((round) => callsOf(state, round).map((call) => currentView(state, call))),
    usage: usageOf(run.totals),
    result: resultOf(state, run),
    pendingStop: state.head.active?.id === run.id ? state.head.active.stop : undefined,
    createdAt,
    endedAt: run.ended && eventAt(state, run.ended.seq).at,
    unstarted: run.ended && !run.node ? true : undefined,
    callerId: run.caller.id,
    metadata,
    trigger,
    replaces: run.replaces,
    priorEffects: run.priorEffects?.callIds,
    steering: steering.length ? steering : undefined,
    feedback: run.feedback,
  };
}

function steeringView(state: State, seq: number, round: number): NonNullable<Run["steering"]>[number] {
  const { runId, input, metadata, trigger } = queuedEventOf(state, { seq });
  return { runId, round, input, metadata, trigger };
}

export function resultOf(state: State, { ended }: RunRecord): AgentResult | null {
  const event = ended && eventAt(state, ended.seq);
  if (event?.type !== "run.ended") return null;
  return "ending" in event ? resultView(state, event) : event.result;
}

/** A result must read the same for ever, so a later release may only add to what this builds. */
export function resultView(state: State, event: { runId: string; ending: RunEnding; run: RunSnapshot }): AgentResult {
  const { runId, run } = event;
  const { usage, gateCost, hasOutput, ...ending } = event.ending;
  // Only a voice conversation can have several rounds cut. The earlier ones stay in `rounds`, to keep their words.
  const cutOff = run.rounds.findLast((round) => round.cut);
  const rounds = run.rounds.filter((round) => round !== cutOff).map((round) => roundView(state, round));
  const answered = ending.stopReason === "completed" || ending.stopReason === "length";
  const text = (answered && rounds.at(-1)?.text) || "";
  return {
    runId,
    ...ending,
    text,
    output: hasOutput && parseAnswer(text),
    rounds,
    cutOffRound: cutOff && roundView(state, cutOff),
    heard: speechIn(state, run.nextInputs),
    history: resultMessages(state, run),
    usage,
    gateCost,
  };
}

export function replyView({
  parts,
}: Pick<ReplyRecord, "parts">): Pick<Round, "text" | "reasoning" | "sources" | "files"> {
  const written = (type: "text" | "reasoning"): string =>
    parts.map((part) => (part.type === type ? part.text : "")).join("");
  const sources = parts.filter((part) => part.type === "source").map(({ type: _type, ...source }) => source);
  const files = parts.flatMap((part) => (part.type === "file" ? { url: part.data, mediaType: part.mediaType } : []));
  return {
    text: written("text"),
    reasoning: written("reasoning") || undefined,
    sources: sources.length ? sources : undefined,
    files: files.length ? files : undefined,
  };
}

function roundView(state: State, round: RoundSnapshot): Round {
  const { parts, ...facts } = deref(state, round.reply);
  const calls = round.calls.map((call) => callView(state, call));
  return { ...facts, heard: speechIn(state, round.inputs), ...replyView({ parts }), calls };
}

// A run as a view shows it, and how frames change it.
import { mergeCall } from "../protocol/calls.ts";
import type { EventOf, Frame, LiveFrame } from "../protocol/frames.ts";
import type { Call } from "../protocol/shapes/call.ts";
import type { AgentResult } from "../protocol/shapes/result.ts";
import type { Round } from "../protocol/shapes/round.ts";
import type { Run } from "../protocol/shapes/run.ts";
import type { Usage } from "../protocol/shapes/usage.ts";

type DeltaFrame = Extract<LiveFrame, { type: "delta" }>;

/** One model reply and its calls, as far as they have got. */
export interface RoundView extends Pick<Round, "number" | "heard" | "text" | "reasoning" | "sources" | "files"> {
  /** Whether the reply is still streaming, is whole, or was cut because the run ended. `text` is as far as it got. */
  reply: "streaming" | "whole" | "cut";
  /** Whether the model is reasoning right now. It is known even without the scope to read the reasoning. */
  thinking?: boolean;
  /** The parts of the reply so far, including the arguments of its calls. Present only while it streams. */
  parts?: Pick<DeltaFrame, "kind" | "text" | "tool">[];
  /** The round's calls in their latest state, with progress and settlements. */
  calls: Call[];
}

/** A run as a `Watch` shows it. The object is replaced when the run changes, and only then. */
export interface RunView extends Omit<Run, "calls" | "pendingStop"> {
  /** Whether the run is a voice conversation. */
  live: boolean;
  /** The run's rounds in order, including the one in progress. */
  rounds: RoundView[];
  /** The usage of each model request, by its id. Present only for a run that was read frame by frame. */
  requests?: Record<string, Usage>;
}

const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0, complete: true };

/** A run that is still open starts empty here: replaying its frames fills it in. */
export function viewOf({ calls, pendingStop: _, ...run }: Run): RunView {
  // Only a voice conversation has an empty input.
  const view = { ...run, live: run.input === "" };
  return run.result ? { ...view, rounds: roundsOf(run.result, calls) } : { ...view, rounds: [], requests: {} };
}

export function queuedView(queued: EventOf<"run.queued">): RunView {
  const { runId: id, at: createdAt, seq, input, callerId, metadata, trigger, replaces } = queued;
  const sent = { id, createdAt, seq, input, callerId, metadata, trigger, replaces };
  return viewOf({ ...sent, status: "queued", calls: [], usage: NO_USAGE, result: null });
}

/** The run after one more of its frames, or the same object if the frame changes nothing. */
export function advance(run: RunView, frame: Frame): RunView {
  if (frame.type === "run.feedback") return { ...run, feedback: frame.feedback ?? undefined };
  if (frame.type === "call.settled") return withCall(run, frame.call.id, (call) => updated(call, frame.call));
  if (frame.type === "call.progress")
    return withCall(run, frame.callId, (call) => ({ ...call, progress: frame.progress }));
  if (frame.type === "usage.recorded" && run.requests) {
    const requests = { ...run.requests, [frame.id]: frame.usage };
    const usage = Object.values(requests).reduce(addUsage, NO_USAGE);
    // A sub-agent may go on spending after the run has ended, and only the server knows when it is done.
    return { ...run, requests, usage: { ...usage, complete: usage.complete && (!run.result || run.usage.complete) } };
  }
  // Replaying an open run can bring back frames of an ended one that overlapped it.
  if (run.status === "ended") return run;

  switch (frame.type) {
    case "run.started":
      return { ...run, status: "running", priorEffects: frame.priorEffects };
    case "run.heard":
      return withRound(run, frame.round, () => ({ heard: frame.text }));
    case "round.started":
    case "round.retracted":
      return withRound(run, frame.round, () => ({ text: "", reasoning: undefined, thinking: false, parts: [] }));
    case "reasoning.started":
    case "reasoning.ended":
      return withRound(run, frame.round, () => ({ thinking: frame.type === "reasoning.started" }));
    case "delta":
      return withRound(run, frame.round, (round) => withDelta(round, frame));
    case "round.replied": {
      const { text, reasoning, sources, files } = frame;
      const whole = { text, reasoning, sources, files, reply: "whole", thinking: false, parts: undefined } as const;
      return withRound(run, frame.round, () => whole);
    }
    case "call.updated":
      return withRound(run, frame.round, ({ calls }) => {
        const at = calls.findIndex(({ id }) => id === frame.call.id);
        return { calls: at < 0 ? [...calls, frame.call] : calls.with(at, updated(calls[at], frame.call)) };
      });
    case "run.ended":
      return {
        ...run,
        status: "ended",
        endedAt: frame.at,
        unstarted: run.status === "queued" || undefined,
        result: frame.result,
        usage: frame.result.usage,
        rounds: roundsOf(frame.result),
      };
    default:
      return run;
  }
}

/** Progress is not stored at every step, so an update without it keeps the last value. */
function updated(known: Call | undefined, update: Call): Call {
  return { progress: known?.progress, ...mergeCall(known, update) };
}

function withDelta(round: RoundView, { part, kind, tool, offset, text }: DeltaFrame): Partial<RoundView> {
  // A reader that was not sent some part, such as reasoning, has a hole in its place.
  const parts = round.parts?.slice() ?? [];
  parts[part] = { kind, tool, text: (parts[part]?.text ?? "").slice(0, offset) + text };
  const join = (of: DeltaFrame["kind"]): string =>
    parts.reduce((all, one) => (one.kind === of ? all + one.text : all), "");
  return { parts, text: join("text"), reasoning: join("reasoning") || undefined, thinking: kind === "reasoning" };
}

function withRound(run: RunView, number: number, change: (round: RoundView) => Partial<RoundView>): RunView {
  const at = run.rounds.findLastIndex((round) => round.number === number);
  const round = run.rounds[at] ?? { number, text: "", reply: "streaming", calls: [] };
  const next = { ...round, ...change(round) };
  return { ...run, rounds: at < 0 ? [...run.rounds, next] : run.rounds.with(at, next) };
}

function withCall(run: RunView, id: string, change: (call: Call) => Call): RunView {
  const holds = (call: Call): boolean => call.id === id || (call.children?.some(holds) ?? false);
  const update = (call: Call): Call => {
    if (call.id === id) return change(call);
    return holds(call) ? { ...call, children: call.children?.map(update) } : call;
  };
  const round = run.rounds.find(({ calls }) => calls.some(holds));
  return round ? withRound(run, round.number, ({ calls }) => ({ calls: calls.map(update) })) : run;
}

/** A result never changes, so what was learned later comes from `latest`. */
function roundsOf({ rounds, cutOffRound, partialMessage, heard }: AgentResult, latest: Call[] = []): RoundView[] {
  const views = [...rounds, ...(cutOffRound ? [cutOffRound] : [])].map((round): RoundView => ({
    ...round,
    reply: "whole",
    calls: round.calls.map((call) => latest.find(({ id }) => id === call.id) ?? call),
  }));
  // In a live conversation, later rounds can finish before the one that was cut off.
  views.sort((a, b) => a.number - b.number);
  if (!partialMessage && !heard) return views;
  return [...views, { text: "", ...partialMessage, heard, number: views.length + 1, reply: "cut", calls: [] }];
}

function addUsage(total: Usage, { complete, ...counts }: Usage): Usage {
  const sum = { ...total, complete: total.complete && complete };
  for (const [name, count] of Object.entries(counts) as [keyof typeof counts, number][]) {
    sum[name] = (sum[name] ?? 0) + count;
  }
  return sum;
}

// Which window a prompt has: the run's own, made to fit `contextWindow`, and after a refusal the next repair of that.
import { combine, type Repair, repaired } from "../core/history/omissions.ts";
import type { Trial, Window } from "../core/history/records.ts";
import { repairsOf } from "../core/history/repairs.ts";
import { fits, MAX_PROMPT, type MeasuredSegment, totalOf } from "../core/history/size.ts";
import { hasFilledWindow, isNeeded, shorterWindows, trimmed, withoutOversized } from "../core/history/trim.ts";
import type { ActiveRun } from "../core/runs/records.ts";
import type { State } from "../core/state.ts";

export interface WindowQuery {
  read: (window: Window) => MeasuredSegment[];
  contextWindow: number | undefined;
  /** The tokens of the instructions, the tools and the summary. */
  fixedTokens: number;
  maxOutputTokens: number | undefined;
}

export interface WindowChoice {
  window: Window;
  /** What is stored if the provider takes the prompt. */
  trial: Trial;
  /** The most tokens that the provider is taken to accept. */
  room: number;
  /** Set if this request must ask for a shorter reply than the agent does. */
  maxOutputTokens?: number;
}

/** Returns nothing once every repair has been tried. */
export function chooseWindow(state: State, run: ActiveRun, query: WindowQuery): WindowChoice | undefined {
  const { read, maxOutputTokens } = query;
  const stored = run.node.window;
  const maxTokens = Math.min(query.contextWindow ?? Infinity, MAX_PROMPT.tokens);
  const marks = withoutOversized(stored, read(stored), maxTokens);
  const whole = read(repaired(stored, marks));
  const shorter = trimToFit(whole, maxTokens - query.fixedTokens, hasFilledWindow(state, run, maxOutputTokens));
  let repair = shorter ? combine(marks, shorter) : marks;
  let room = maxTokens;

  const { refusal } = run.attempt;
  if (refusal) {
    const window = repaired(stored, repair);
    const segments = read(window);
    const next = repairsOf({ window, segments, kind: refusal.kind, maxOutputTokens })[refusal.count - 1];
    if (!next) return undefined;
    repair = combine(repair, next);
    if (next.depth !== undefined) room = Math.min(room, totalOf(segments).tokens);
  }

  const window = repaired(stored, repair);
  // What is larger than the whole window pushes the earlier turns out of this prompt only.
  const isForOnePrompt = whole.some((segment) => segment.size.tokens > maxTokens && isNeeded(segment, whole));
  const kept = isForOnePrompt ? { ...window, depth: stored.depth, round: stored.round } : window;
  return { window, trial: { window: kept, leftOut: repair.leftOut }, room, maxOutputTokens: repair.maxOutputTokens };
}

function trimToFit(segments: MeasuredSegment[], tokens: number, isFull: boolean): Repair | undefined {
  const room = { ...MAX_PROMPT, tokens };
  if (!fits(totalOf(segments), room)) return trimmed(segments, room);
  return isFull ? shorterWindows(segments, true).mild[0] : undefined;
}

// Which window a prompt has: the run's own, made to fit `contextWindow`, and after a refusal the next repair of that.
import { combine, marksBefore, type Repair, repaired, reportingOnlyNew } from "../core/window/omissions.ts";
import type { Trial, Window } from "../core/history/records.ts";
import { type BranchReader, isNeeded, withoutOversized } from "../core/window/oversized.ts";
import { isLeftOut } from "../core/window/position.ts";
import { refusedInARow, repairsOf, suspectsIn } from "../core/window/repairs.ts";
import { fits, MAX_PROMPT, type MeasuredSegment, totalOf } from "../core/window/size.ts";
import { hasFilledWindow, shorterWindows, trimmed } from "../core/window/trim.ts";
import type { ActiveRun, ReplyPurpose } from "../core/runs/records.ts";
import type { State } from "../core/state.ts";
import type { SummaryRoom } from "./summary.ts";

export interface WindowQuery {
  read: BranchReader;
  contextWindow: number | undefined;
  /** The tokens of the instructions, the tools and the summary. */
  fixedTokens: number;
  maxOutputTokens: number | undefined;
  summarizes: boolean;
}

export interface WindowChoice {
  window: Window;
  /** What is stored if the provider takes the prompt. */
  trial: Trial;
  /** The summary must cover all that comes before this window, before the request is sent. */
  summarized: Window;
  room: SummaryRoom;
  /** Of the prompt before any repair, so that it holds for a whole search. */
  suspects: ReplyPurpose["suspects"];
  /** Set if this request must ask for a shorter reply than the agent does. */
  maxOutputTokens?: number;
}

/** Returns nothing once every repair has been tried. */
export function chooseWindow(state: State, run: ActiveRun, query: WindowQuery): WindowChoice | undefined {
  const { read, maxOutputTokens } = query;
  const stored = run.node.window;
  const maxTokens = Math.min(query.contextWindow ?? Infinity, MAX_PROMPT.tokens);
  const marks = withoutOversized(state, stored, read, maxTokens);
  const whole = read(repaired(stored, marks));
  const shorter = trimToFit(whole, maxTokens - query.fixedTokens, hasFilledWindow(state, run, maxOutputTokens));
  const fitting = shorter ? combine(marks, shorter) : marks;
  const fitted = repaired(stored, fitting);

  const segments = read(fitted);
  const { refusal } = run.attempt;
  // What a repair drops for a fallback comes back, so its own last reply does not show that it takes the earlier turns.
  const searched = refusal && run.modelIndex ? segments.map((each) => ({ ...each, isOwnReply: false })) : segments;
  const repair: Repair | undefined = refusal
    ? repairsOf({ ...refusal, window: fitted, segments: searched, maxOutputTokens })[refusal.count - 1]
    : { leftOut: [] };
  if (!repair) return undefined;
  const window = repaired(fitted, repair);

  // A fallback may have a smaller window, or no vision, and that must not cost the first model its earlier turns.
  // What is left out by key stays out, since no small repair could find it again once a reply has followed it.
  const lasting = run.modelIndex ? { ...fitted, omitted: window.omitted } : window;
  // What is larger than the whole window pushes the earlier turns out of this prompt only.
  const isOversized = whole.some((segment) => segment.size.tokens > maxTokens && isNeeded(segment, whole));
  const start = { depth: stored.depth, round: stored.round };
  const kept = isOversized ? { ...lasting, ...start } : lasting;
  // A summary is stored at once, so it must read neither the marks of a repair that may fail, nor the text that the search
  // may yet mark. It is due once the repair has worked.
  const dropsRefusedRun = !!refusal && refusedInARow(segments).some((segment) => isLeftOut(segment, kept));
  const summaryWaits = query.summarizes && (marksBefore(repair, kept) || dropsRefusedRun);
  // Any refusal may be for size. A smaller request loses nothing, but a message is cut shorter only if the refusal says so.
  const likely = repair.depth === undefined ? maxTokens : Math.min(maxTokens, totalOf(segments).tokens);
  const namesSize = refusal?.kind === "too_long" || refusal?.kind === "too_large";
  return {
    window,
    summarized: summaryWaits ? stored : kept,
    trial: {
      window: summaryWaits && !stored.summary ? { ...kept, summary: { upTo: start } } : kept,
      leftOut: combine(fitting, reportingOnlyNew(repair, fitted, segments)).leftOut,
    },
    room: { likely, atMost: namesSize ? likely : maxTokens },
    suspects: suspectsIn(fitted, segments),
    maxOutputTokens: repair.maxOutputTokens,
  };
}

function trimToFit(segments: MeasuredSegment[], tokens: number, isFull: boolean): Repair | undefined {
  const room = { ...MAX_PROMPT, tokens };
  if (!fits(totalOf(segments), room)) return trimmed(segments, room);
  return isFull ? shorterWindows(segments, true).keepingLastReply[0] : undefined;
}

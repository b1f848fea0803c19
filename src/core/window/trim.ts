// Repairs that make a prompt shorter.
import type { Usage } from "../../protocol/shapes/usage.ts";
import { deref } from "../read.ts";
import { roundOf } from "../runs/read.ts";
import type { RunRecord } from "../runs/records.ts";
import type { State } from "../state.ts";
import type { Repair } from "./omissions.ts";
import type { Position } from "../history/records.ts";
import { runBefore } from "../history/tree.ts";
import { lastReplyIn, MAX_PROMPT, type MeasuredSegment, type Size, TOKENS_PER_FILE, totalOf } from "./size.ts";
import { isBefore, isLeftOut, nextStart } from "./position.ts";

/** The shares of a refused prompt that are kept, one after another. */
const SHARES = [1 / 2, 1 / 4, 1 / 16, 1 / 64, 0];
/** A reply that is cut after fewer tokens than this had no room at all. */
const FEW_TOKENS = 16;
/** No model's window is smaller than this. */
const MIN_WINDOW_TOKENS = 1000;

/** A later start, for a prompt that has outgrown its room. Returns nothing if no more can be left out. */
export function trimmed(segments: MeasuredSegment[], room: Size): Repair | undefined {
  const start = nextStart(segments, room);
  return start && startingAt(segments, start);
}

/**
 * Ever later starts for a prompt that was refused. The `keepingLastReply` ones keep the last reply and all that follows it, so if
 * one of them works, the cause was not in what is new. Unless the provider has said that the prompt is too long, the
 * size is ruled out once a prompt is as small as one that it took.
 */
export function shorterWindows(
  segments: MeasuredSegment[],
  isTooLong: boolean,
): { keepingLastReply: Repair[]; droppingLastReply: Repair[] } {
  const replied = lastReplyIn(segments);
  const taken = segments[replied]?.isOwnReply && !isTooLong ? segments.slice(0, replied) : [];
  const isSmallEnough = (start: Position): boolean => isNoLarger(keptFrom(segments, start), taken);
  const latestMild = latestStartWith(segments, replied);
  const { tokens } = totalOf(segments);
  // `nextStart` keeps half of the room that it is given.
  const shares = SHARES.flatMap((share) => nextStart(segments, { ...MAX_PROMPT, tokens: tokens * share * 2 }) ?? []);
  const dropsLastReply = (start: Position): boolean => isBefore(latestMild, start);
  const starts = [
    ...shares.filter((start) => !dropsLastReply(start)),
    latestMild,
    ...shares.filter(dropsLastReply),
  ].filter((start) => segments.some((segment) => isLeftOut(segment, start)));
  const needed = starts.slice(0, starts.findIndex(isSmallEnough) + 1 || undefined);
  const repairOf = (start: Position): Repair => startingAt(segments, start);
  return {
    keepingLastReply: needed.filter((start) => !dropsLastReply(start)).map(repairOf),
    droppingLastReply: needed.filter(dropsLastReply).map(repairOf),
  };
}

/** A file's tokens are a rough guess, so the rest must be no larger by itself too. */
function isNoLarger(some: MeasuredSegment[], others: MeasuredSegment[]): boolean {
  const files = (segments: MeasuredSegment[]): number => segments.flatMap((segment) => segment.files).length;
  const spare = totalOf(others).tokens - totalOf(some).tokens;
  return spare >= Math.max(files(others) - files(some), 0) * TOKENS_PER_FILE;
}

/** The latest start that keeps this segment. Only the latest two entries may lose their first rounds. */
function latestStartWith(segments: MeasuredSegment[], index: number): Position {
  const { depth = 0, round = 0 } = segments[index] ?? {};
  return { depth, round: depth >= (segments.at(-1)?.depth ?? 0) - 1 ? round : 0 };
}

function keptFrom(segments: MeasuredSegment[], start: Position): MeasuredSegment[] {
  return segments.filter((segment) => !isLeftOut(segment, start));
}

function startingAt(segments: MeasuredSegment[], start: Position): Repair {
  return { ...start, leftOut: [{ what: "turns", entryId: keptFrom(segments, start)[0]?.entryId }] };
}

/**
 * Some providers never refuse a prompt that nearly fills the window, and cut its reply instead. It shows when the last
 * two runs were both cut, and the second lost the room that its longer prompt took. `maxOutputTokens` cuts both alike.
 */
export function hasFilledWindow(state: State, run: RunRecord, maxOutputTokens = Infinity): boolean {
  const previous = run.rounds ? undefined : runBefore(state, run);
  const second = usageIfCut(state, previous);
  const first = previous && second && usageIfCut(state, runBefore(state, previous));
  if (!first || !second || second.inputTokens + second.outputTokens < MIN_WINDOW_TOKENS) return false;
  const growth = second.inputTokens - first.inputTokens;
  const hadNoRoom = second.outputTokens < Math.min(FEW_TOKENS, maxOutputTokens / 2);
  return growth > 0 && (hadNoRoom || first.outputTokens - second.outputTokens >= growth / 2);
}

function usageIfCut(state: State, run: RunRecord | undefined): Usage | undefined {
  const round = run?.ended?.stopReason === "length" ? roundOf(state, run, run.rounds) : undefined;
  const usage = round && deref(state, round.reply).usage;
  return usage?.complete ? usage : undefined;
}

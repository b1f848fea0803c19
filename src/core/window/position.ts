// Which part of a long branch a prompt holds.
import type { Position } from "../history/records.ts";
import { EMPTY_SIZE, fits, type Size, totalOf } from "./size.ts";

export function isBefore(a: Position, b: Position): boolean {
  return a.depth < b.depth || (a.depth === b.depth && a.round < b.round);
}

/** Whether a window with this start leaves the segment out. The input of the entry in which it starts always stays. */
export function isLeftOut(segment: Position, start: Position): boolean {
  return isBefore(segment, start) && !(segment.depth === start.depth && segment.round === 0);
}

/** The current entry's latest round. A steering message or a note may follow it, before the model has read its answers. */
export function latestRoundIn(segments: readonly (Position & { hasReply?: boolean })[]): number {
  const last = segments.at(-1);
  return (segments.findLast(({ depth, hasReply }) => hasReply && depth === last?.depth) ?? last)?.round ?? 0;
}

/**
 * Where a prompt that has outgrown its room should start, or nothing if no more can be left out. It keeps half the
 * room, so that the start then stays put for many turns and providers' prompt caches keep working.
 *
 * The current entry keeps at least its input and its latest round. The one before it keeps its input and latest rounds
 * if they fit, since a follow-up question needs them. Earlier entries are kept or left out whole.
 */
export function nextStart(
  segments: readonly (Position & { size: Size; hasReply?: boolean })[],
  room: Size,
): Position | undefined {
  const current = segments.at(-1)?.depth ?? 0;
  const inputAt = (depth: number): typeof segments => segments.filter((each) => each.depth === depth && !each.round);
  const [currentInput, previousInput] = [inputAt(current), inputAt(current - 1)];
  const latestRound = latestRoundIn(segments);
  let kept = EMPTY_SIZE;
  let start: Position | undefined;
  for (const [index, segment] of [...segments.entries()].reverse()) {
    const { depth, round } = segment;
    kept = totalOf([segment], kept);
    if (start && !fits(totalOf(depth === current && round > 0 ? currentInput : [], kept), room, 0.5)) break;
    const opensEntry = segments[index - 1]?.depth !== depth;
    const endsPrevious = depth === current - 1 && fits(totalOf(previousInput, kept), room, 0.5);
    if (opensEntry || endsPrevious || (depth === current && round <= latestRound)) start = { depth, round };
  }
  return start && segments.some((segment) => isLeftOut(segment, start)) ? start : undefined;
}

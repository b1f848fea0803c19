// Making a window fit the room that a prompt has.
import { messagesKey, omitting } from "./omissions.ts";
import type { Trial, Window } from "./records.ts";
import { type MeasuredSegment, type Size, totalOf } from "./size.ts";
import { isLeftOut, nextStart } from "./window.ts";

/** The window with a later start, and the tokens that it keeps. Returns nothing if no more can be left out. */
export function trimmed(
  window: Window,
  segments: MeasuredSegment[],
  room: Size,
): (Trial & { tokens: number }) | undefined {
  const start = nextStart(segments, room);
  if (!start) return undefined;
  const kept = segments.filter((segment) => !isLeftOut(segment, start));
  return {
    window: omitting({ ...window, ...start }, []),
    leftOut: [{ what: "turns", entryId: kept[0]?.entryId }],
    tokens: totalOf(kept).tokens,
  };
}

/**
 * An input or a round's answers can be larger than the whole window. Moving the window past them would cost all that
 * came before, so once the model has had its chance to read them, a mark takes their place.
 */
export function withoutOversized(window: Window, segments: MeasuredSegment[], maxTokens: number): Trial | undefined {
  const current = segments.at(-1)?.depth;
  const isNeeded = (segment: MeasuredSegment): boolean =>
    segment === segments.at(-1) || (segment.depth === current && segment.round === 0);
  const oversized = segments.filter((segment) => segment.size.tokens > maxTokens && !isNeeded(segment));
  const unmarked = oversized.flatMap((segment) => {
    const roles = segment.messages.flatMap(({ role }) => (role === "assistant" ? [] : role));
    const keys = roles.map((role) => messagesKey(segment, role)).filter((key) => !window.omitted?.includes(key));
    return keys.length ? { entryId: segment.entryId, keys } : [];
  });
  if (!unmarked.length) return undefined;
  return {
    window: omitting(
      window,
      unmarked.flatMap(({ keys }) => keys),
    ),
    leftOut: unmarked.map(({ entryId }) => ({ what: "text", entryId })),
  };
}

// An input or a round can be larger than the whole window. Moving the window past it would cost all that came before,
// so once the model has had its chance to read it, marks take the place of its largest parts.
import type { Message } from "../history/messages.ts";
import { noteWithoutData } from "../history/notes.ts";
import type { Position, Window } from "../history/records.ts";
import type { State } from "../state.ts";
import { answerKey, answersIn, combine, messagesKey, noteDataKey, type Repair } from "./omissions.ts";
import { latestRoundIn } from "./position.ts";
import * as files from "./repair-files.ts";
import * as text from "./repair-text.ts";
import { type MeasuredSegment, sizeOfFile, tokensIn } from "./size.ts";

/** What one mark can replace. */
interface Part {
  tokens: number;
  mark: Repair;
}

/** Every prompt holds the current entry's input and its latest round, however large. */
export function isNeeded(segment: Position, segments: MeasuredSegment[]): boolean {
  return segment.depth === segments.at(-1)?.depth && (segment.round === 0 || segment.round >= latestRoundIn(segments));
}

export function withoutOversized(state: State, window: Window, segments: MeasuredSegment[], maxTokens: number): Repair {
  const marks = segments
    .filter((segment) => segment.size.tokens > maxTokens && !isNeeded(segment, segments))
    .flatMap((segment) => largest(partsOf(state, segment), segment.size.tokens - maxTokens / 2))
    .map(({ mark }) => mark);
  return combine(...marks.filter(({ omitted = [] }) => omitted.some((key) => !window.omitted?.includes(key))));
}

/** The largest parts that add up to this many tokens. Parts of about the same size go together. */
function largest(parts: Part[], tokens: number): Part[] {
  for (let least = Math.max(...parts.map((part) => part.tokens)) / 2; least >= 1; least /= 2) {
    const large = parts.filter((part) => part.tokens > least);
    if (large.reduce((sum, part) => sum + part.tokens, 0) >= tokens) return large;
  }
  return parts;
}

function partsOf(state: State, segment: MeasuredSegment): Part[] {
  const textPart = (tokens: number, key: string): Part => ({ tokens, mark: text.without(segment, [key]) });
  const withoutNoteData = segment.messages.map((message) => noteWithoutData(message) ?? message);
  const tokensOf = (role: Message["role"]): number => tokensIn(withoutNoteData.filter((each) => each.role === role));
  const roles = new Set(segment.messages.map(({ role }) => role).filter((role) => role !== "tool"));
  return [
    textPart(tokensIn(segment.messages) - tokensIn(withoutNoteData), noteDataKey(segment)),
    ...[...roles].map((role) => textPart(tokensOf(role), messagesKey(segment, role))),
    ...answersIn(segment).map((answer, index) => textPart(tokensIn(answer), answerKey(segment, index))),
    ...segment.files.map((file) => ({
      tokens: sizeOfFile(state, file).tokens,
      mark: files.without([{ segment, file }]),
    })),
  ].filter(({ tokens }) => tokens > 0);
}

// An input or a round can be larger than the whole window. Moving the window past it would cost all that came before,
// so once the model has had its chance to read it, marks take the place of its largest parts.
import type { AssistantPart, Message } from "../history/messages.ts";
import { noteWithoutData } from "../history/notes.ts";
import type { Position, Window } from "../history/records.ts";
import type { State } from "../state.ts";
import { answerKey, answersIn, combine, messagesKey, noteDataKey, type Repair, repaired } from "./omissions.ts";
import { latestRoundIn } from "./position.ts";
import * as files from "./repair-files.ts";
import * as text from "./repair-text.ts";
import { type MeasuredSegment, sizeOfFile, textTokensIn, tokensIn } from "./size.ts";

/** One read of a branch ends at the size of the largest prompt, so marks can bring older oversized turns into view. */
const MAX_PASSES = 5;

export type BranchReader = (window: Window) => MeasuredSegment[];

/** What one mark can replace. */
interface Part {
  tokens: number;
  mark: Repair;
}

/** Every prompt holds the current entry's input and its latest round, however large. */
export function isNeeded(segment: Position, segments: MeasuredSegment[]): boolean {
  return segment.depth === segments.at(-1)?.depth && (segment.round === 0 || segment.round >= latestRoundIn(segments));
}

export function withoutOversized(state: State, window: Window, read: BranchReader, maxTokens: number): Repair {
  let marks: Repair = { leftOut: [] };
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const marked = repaired(window, marks);
    const segments = read(marked);
    const more = segments
      .filter((segment) => segment.size.tokens > maxTokens && !isNeeded(segment, segments))
      .flatMap((segment) => largest(partsOf(state, segment), segment.size.tokens - maxTokens / 2))
      .map(({ mark }) => mark)
      .filter(({ omitted = [] }) => omitted.some((key) => !marked.omitted?.includes(key)));
    if (!more.length) break;
    marks = combine(marks, ...more);
  }
  return marks;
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
  const tokensOf = (messages: Message[]): number =>
    textTokensIn(messages.flatMap<AssistantPart>(({ content }) => content));
  const withoutNoteData = segment.messages.map((message) => noteWithoutData(message) ?? message);
  const byRole = Map.groupBy(withoutNoteData, ({ role }) => role);
  byRole.delete("tool");
  return [
    textPart(tokensOf(segment.messages) - tokensOf(withoutNoteData), noteDataKey(segment)),
    ...[...byRole].map(([role, messages]) => textPart(tokensOf(messages), messagesKey(segment, role))),
    ...answersIn(segment).map((answer, index) => textPart(textTokensIn([answer]), answerKey(segment, index))),
    ...segment.files.map((file) => ({
      tokens: sizeOfFile(state, file).tokens + tokensIn(file),
      mark: files.without([{ segment, file }]),
    })),
  ].filter(({ tokens }) => tokens > 0);
}

// Repairs that put a mark in place of text. Each list goes from the least loss to the most.
import type { Message } from "../history/messages.ts";
import { answerKey, answersIn, combine, messagesKey, noteDataKey, type Repair } from "./omissions.ts";
import { lastReplyIn, type MeasuredSegment, totalOf } from "./size.ts";

type Role = Message["role"];

/** How far back unread text is suspect, unless its run was refused. An import can hold thousands of unread messages. */
const MAX_SEGMENTS = 10;
/** The most answers that are left out one at a time, to find the one that is refused. */
const MAX_SINGLE_ANSWERS = 4;
/** What a user or a tool wrote is far more often refused than what the model wrote itself. */
const ROLE_SETS: Role[][] = [
  ["user", "tool"],
  ["user", "assistant"],
  ["user", "tool", "assistant"],
];

/** Without the text of earlier entries that no accepted prompt has held. */
export function unread(segments: MeasuredSegment[]): Repair[] {
  return marksFor(unreadIn(segments));
}

/** Without the unread text of runs that were refused. */
export function ofRefusedRuns(segments: MeasuredSegment[]): Repair[] {
  return marksFor(unreadIn(segments).filter((segment) => segment.wasRefused));
}

/** Without new text that is most of the prompt. */
export function huge(segments: MeasuredSegment[]): Repair[] {
  const half = totalOf(segments).tokens / 2;
  const isHuge = (segment: MeasuredSegment): boolean => segment.size.tokens > half;
  return [...marksFor(unreadIn(segments).filter(isHuge)), ...ofSettlements(segments.filter(isHuge))];
}

/** Without the answers that a settlement has changed, which can be anywhere on the branch. A note quotes each too. */
export function ofSettlements(segments: MeasuredSegment[]): Repair[] {
  const answers = segments
    .filter((segment) => segment.settledAnswers?.length)
    .flatMap((segment) => segment.settledAnswers!.map((index) => without(segment, [answerKey(segment, index)])))
    .slice(-MAX_SEGMENTS)
    .reverse();
  if (!answers.length) return [];
  const notes = ofNotes(segments).slice(0, 1);
  return [...answers.slice(0, MAX_SINGLE_ANSWERS), combine(...answers)].map((each) => combine(each, ...notes));
}

/**
 * Without the data in the notes since the last reply. One that tells of another branch's calls quotes their outputs, so it
 * would bring a refused output into every edit that is meant to get away from it.
 */
export function ofNewNotes(segments: MeasuredSegment[]): Repair[] {
  return withoutNoteData(segments.slice(lastReplyIn(segments)).filter(({ hasReply }) => !hasReply));
}

/** Without the data of older notes too, since what they say of another branch's calls can change. */
export function ofNotes(segments: MeasuredSegment[]): Repair[] {
  const unreadText = unread(segments).slice(-1);
  return [...ofNewNotes(segments), ...withoutNoteData(segments)].flatMap((notes) => [
    notes,
    ...unreadText.map((text) => combine(notes, text)),
  ]);
}

function withoutNoteData(segments: MeasuredSegment[]): Repair[] {
  const marks = segments
    .filter(({ hasNoteData }) => hasNoteData)
    .map((segment) => without(segment, [noteDataKey(segment)]));
  return marks.length ? [combine(...marks.slice(-MAX_SEGMENTS))] : [];
}

/** Without all the text that is new to the provider, for when more than one piece of it is refused. */
export function allNew(segments: MeasuredSegment[]): Repair {
  return combine(...[unread, ofSettlements, ofNotes].flatMap((marks) => marks(segments).slice(-1)));
}

/** Without all the new text and the last reply too, since a user may have quoted a refused answer. */
export function allSuspect(segments: MeasuredSegment[]): Repair {
  return combine(allNew(segments), ...ofLastReply(segments));
}

/** Without what the model itself wrote last: an earlier run's answer, or the part of one that was cut. */
export function ofLastReply(segments: MeasuredSegment[]): Repair[] {
  const replies = sinceLastReply(segments).filter((segment) => segment.hasReply || segment.hasPartial);
  // The provider has never read a cut reply, so that is tried alone first.
  return [replies.filter(({ hasPartial }) => hasPartial), replies]
    .filter((some) => some.length)
    .map((some) => combine(...some.slice(-MAX_SEGMENTS).map((segment) => withoutRoles(segment, ["assistant"]))));
}

/** The segments of earlier entries, from the one with the last reply on. */
function sinceLastReply(segments: MeasuredSegment[]): MeasuredSegment[] {
  const current = segments.at(-1)?.depth;
  return segments.slice(lastReplyIn(segments)).filter(({ depth }) => depth !== current);
}

function unreadIn(segments: MeasuredSegment[]): MeasuredSegment[] {
  const since = sinceLastReply(segments);
  // Runs that keep failing must not push their cause out of reach.
  const recent = since.filter(({ wasRefused }) => !wasRefused).slice(-MAX_SEGMENTS);
  return since.filter((segment) => {
    if (segment.isEnding && !segment.hasPartial) return false;
    // The answer that ended a run is no likelier a cause than any other text.
    const isReply = segment.hasReply || segment.hasPartial;
    const isAnswer = isReply && newRolesOf(segment).every((role) => role === "assistant");
    // The answers to the last reply's calls are suspect however many messages have been appended since.
    return segment.wasRefused || (!isAnswer && (!!segment.hasReply || recent.includes(segment)));
  });
}

/** What a user said before a reply was in the prompt that led to that reply. */
function newRolesOf({ messages, hasReply }: MeasuredSegment): Role[] {
  return [...new Set(messages.map(({ role }) => role))].filter((role) => !hasReply || role !== "user");
}

function marksFor(suspects: MeasuredSegment[]): Repair[] {
  const marks = (roles: Role[]): Repair => combine(...suspects.map((segment) => withoutRoles(segment, roles)));
  const answers = suspects.flatMap((segment) =>
    answersIn(segment).map((_, index) => combine(marks(["user"]), without(segment, [answerKey(segment, index)]))),
  );
  const singles = answers.length > 1 && answers.length <= MAX_SINGLE_ANSWERS ? answers : [];
  return [...singles, ...ROLE_SETS.map(marks)].filter(({ leftOut }) => leftOut.length);
}

function withoutRoles(segment: MeasuredSegment, roles: Role[]): Repair {
  const present = newRolesOf(segment).filter((role) => roles.includes(role));
  return without(
    segment,
    present.map((role) => messagesKey(segment, role)),
  );
}

export function without({ entryId }: MeasuredSegment, omitted: string[]): Repair {
  return { omitted, leftOut: omitted.length ? [{ what: "text", entryId }] : [] };
}

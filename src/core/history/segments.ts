// One entry as messages. Prompts, a tool's `messages`, the voice recap, exports and a result's `history` are built here.
import type { AgentResult } from "../../protocol/shapes/result.ts";
import { deref } from "../read.ts";
import { endingOf, runSnapshotOf } from "../runs/read.ts";
import type { RunSnapshot } from "../runs/records.ts";
import type { State } from "../state.ts";
import { appendedMessages } from "./appended.ts";
import { effectsNote } from "./effects.ts";
import { roundInputMessages, sentMessages } from "./inputs.ts";
import { type HistoryMessage, type Message, NO_REPLY, textMessage, withFileUrls } from "./messages.ts";
import { forModel, note } from "./notes.ts";
import type { Position } from "./records.ts";
import { type Audience, replyMessages, type RoundMessages } from "./replies.ts";
import type { EntryRecord, RunEntry } from "./tree.ts";

/** Messages that are kept or left out together, so that a call never loses its answer. */
export interface Segment<Each = Message> extends Position, Omit<RoundMessages, "messages"> {
  messages: Each[];
  entryId: string;
  /** The number of its entry's path. Absent for the first path. */
  path?: number;
  /** Its run ended because the provider refused the prompt. */
  wasRefused?: boolean;
  /** It only says how its run ended. */
  isEnding?: boolean;
  /** It holds the text of a reply that was cut. */
  hasPartial?: boolean;
}

/** The audience that gets every reply as it is stored, under Belay's own call ids. */
export const STORED_FORM: Audience = { wrote: () => true, idOf: (callId) => callId };

/** An entry's messages. A run has its input, its rounds from `firstRound` on, and how it ended if not with an answer. */
export function entrySegments(
  state: State,
  entry: EntryRecord,
  audience: Audience,
  firstRound = 1,
): Segment<HistoryMessage>[] {
  const place = { depth: entry.node.depth, entryId: entry.id, path: entry.node.path };
  const segments =
    entry.kind === "message"
      ? [{ ...place, round: 0, messages: appendedMessages(state, entry, audience) }]
      : runSegments(state, entry, audience, firstRound).map((each) => ({
          ...each,
          ...place,
          wasRefused: entry.wasRefused,
        }));
  return segments.filter(({ messages }) => messages.length);
}

/** A result's `history`: the run's input and complete rounds, as they stood when it ended. */
export function resultMessages(state: State, run: RunSnapshot): AgentResult["history"] {
  const complete = run.rounds.filter((round) => !round.cut);
  const messages = [
    ...sentMessages(state, run.seq),
    ...replyMessages(state, complete, STORED_FORM, true).flatMap((group) => group.messages),
    ...roundInputMessages(state, run.nextInputs),
  ];
  return messages.flatMap((message): unknown => {
    if (message.role === "note") return forModel(message);
    return {
      role: message.role,
      content: message.role === "tool" ? message.content.map(withFileUrls) : message.content,
    };
  }) as AgentResult["history"];
}

function runSegments(
  state: State,
  run: RunEntry,
  audience: Audience,
  firstRound: number,
): (RoundMessages & Pick<Segment, "isEnding" | "hasPartial">)[] {
  const { rounds, nextInputs } = runSnapshotOf(state, run, firstRound);
  const opening = [
    ...(run.priorEffects ? [effectsNote(state, run.priorEffects)] : []),
    ...sentMessages(state, run.seq, audience.plain),
    ...(run.outputSchema ? [schemaNote(deref(state, run.outputSchema))] : []),
  ];
  const replies = replyMessages(state, rounds, audience, !!run.ended);
  const unanswered = roundInputMessages(state, nextInputs, audience.plain);
  const last = unanswered.at(-1) ?? replies.findLast(({ messages }) => messages.length)?.messages.at(-1);
  const closing = [...unanswered, ...endingMessages(state, run, last)];
  const hasPartial = closing.length > 0 && !!endingOf(state, run)?.partialMessage?.text;
  return [
    { round: 0, messages: opening },
    ...replies,
    { round: run.rounds + 1, messages: closing, isEnding: !nextInputs, hasPartial },
  ];
}

/** Some providers drop `responseFormat`, so the schema is in a note too. */
function schemaNote(schema: unknown): HistoryMessage {
  const task = "Your next final reply must be JSON that fits this JSON Schema, with no other text.";
  return note(`${task} You may call tools first. This holds only for the current turn.\n${JSON.stringify(schema)}`);
}

/** What stands in for the answer of a run that ended without one. */
function endingMessages(state: State, run: RunEntry, last: HistoryMessage | undefined): HistoryMessage[] {
  const reason = run.ended?.stopReason;
  if (!reason) return [];
  const answered = reason === "completed" || reason === "length";
  // Only a voice conversation can be complete and still have a reply that was cut.
  const partial = answered && run.kind !== "voice" ? undefined : endingOf(state, run)?.partialMessage?.text.trim();
  if (answered && !partial) return last?.role === "tool" ? [textMessage("assistant", NO_REPLY)] : [];
  const how = answered || reason === "cancelled" ? "was stopped" : "stopped with an error or at a limit";
  return [textMessage("assistant", `${partial ? `${partial}\n\n` : ""}[This turn ${how} before it finished.]`)];
}

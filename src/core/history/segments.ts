// One entry as messages. Prompts, a tool's `messages`, the voice recap and a result's `history` are all built here.
import type { ToolResultPart } from "@ai-sdk/provider-utils";
import type { AgentResult } from "../../protocol/shapes.ts";
import { endingOf, inputOf, runSnapshotOf } from "../runs/read.ts";
import type { RunSnapshot } from "../runs/records.ts";
import type { State } from "../state.ts";
import { inputMessages, roundInputMessages } from "./inputs.ts";
import { type Message, type ResultPart, textMessage } from "./messages.ts";
import type { Position } from "./records.ts";
import { type Audience, replyMessages, type RoundMessages } from "./replies.ts";
import type { Entry } from "./tree.ts";

/** Messages that are kept or left out together, so that a call never loses its answer. */
export interface Segment extends Position, RoundMessages {
  entryId: string;
  /** Its run ended because the provider refused the prompt. */
  wasRefused?: boolean;
  /** It only says how its run ended. */
  isEnding?: boolean;
  /** It holds the text of a reply that was cut. */
  hasPartial?: boolean;
}

/** An entry's input, its rounds from `firstRound` on, and how it ended if that was not with an answer. */
export function entrySegments(state: State, entry: Entry, audience: Audience, firstRound = 1): Segment[] {
  const { depth } = entry.node;
  const run = runSnapshotOf(state, entry, firstRound);
  const ending = [...roundInputMessages(state, run.nextInputs), ...endingMessages(state, entry)];
  const hasPartial = ending.length > 0 && !!endingOf(state, entry)?.partialMessage?.text;
  return [
    ...exchangeOf(state, run, audience, !!entry.ended),
    { round: entry.rounds + 1, messages: ending, isEnding: !run.nextInputs, hasPartial },
  ]
    .filter(({ messages }) => messages.length)
    .map((segment) => ({ ...segment, depth, entryId: entry.id, wasRefused: entry.wasRefused }));
}

/** A result's `history`: the run's input and complete rounds, as they stood when it ended. */
export function resultMessages(state: State, run: RunSnapshot): AgentResult["history"] {
  const complete = { ...run, rounds: run.rounds.filter((round) => !round.cut) };
  const segments = exchangeOf(state, complete, { wrote: () => true, idOf: (callId) => callId }, true);
  const messages = [...segments.flatMap((segment) => segment.messages), ...roundInputMessages(state, run.nextInputs)];
  return messages.map((message) =>
    message.role === "tool" ? { ...message, content: message.content.map(withFileUrls) } : message,
  ) as AgentResult["history"];
}

function exchangeOf(state: State, run: RunSnapshot, audience: Audience, hasEnded: boolean): RoundMessages[] {
  const input = { round: 0, messages: inputMessages(inputOf(state, run), audience.plain) };
  return [input, ...replyMessages(state, run.rounds, audience, hasEnded)];
}

/** What stands in for the answer of a run that ended without one. */
function endingMessages(state: State, entry: Entry): Message[] {
  const reason = entry.ended?.stopReason;
  const answered = reason === "completed" || reason === "length";
  // Only a voice conversation can be complete and still have a reply that was cut.
  if (!reason || (answered && entry.kind !== "voice")) return [];
  const partial = endingOf(state, entry)?.partialMessage?.text.trim();
  if (answered && !partial) return [];
  const how = answered || reason === "cancelled" ? "was stopped" : "stopped with an error or at a limit";
  return [textMessage("assistant", `${partial ? `${partial}\n\n` : ""}[This turn ${how} before it finished.]`)];
}

/** Inside a tool's result, the AI SDK has a part of its own for a file's link. */
function withFileUrls(result: ResultPart): ToolResultPart {
  const { output } = result;
  if (output.type !== "content") return { ...result, output };
  const value = output.value.map((part) =>
    part.type === "text" ? part : { type: "file-url" as const, url: part.data, mediaType: part.mediaType },
  );
  return { ...result, output: { ...output, value } };
}

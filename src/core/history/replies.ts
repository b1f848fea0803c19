// A run's rounds as messages: each reply, and the answers to its calls.
import { isRecord, type Json } from "../../protocol/json.ts";
import type { CallSnapshot } from "../calls/records.ts";
import { deref } from "../read.ts";
import type { ReplyPart, ReplyRecord, RoundSnapshot } from "../runs/records.ts";
import type { State } from "../state.ts";
import { answerOf } from "./answers.ts";
import { roundInputMessages } from "./inputs.ts";
import type { AssistantPart, HistoryMessage, ResultPart } from "./messages.ts";

/** Who the messages are for. */
export interface Audience {
  /** Whether it wrote this reply, and so can read its signatures, reasoning and provider-run tools. */
  wrote: (reply: ReplyRecord) => boolean;
  /** The id to show for a call. `providerId` is set if the provider needs its own id back. */
  idOf: (callId: string, providerId: string | undefined) => string;
  /** It has refused this entry as it was, and now gets nothing that belongs to a provider. */
  plain?: boolean;
}

export interface RoundMessages {
  /** The number of the first round that the messages are from. */
  round: number;
  messages: HistoryMessage[];
  /** They hold a reply, so the provider took the prompt that led to it. */
  hasReply?: boolean;
  /** The audience wrote that reply. */
  isOwnReply?: boolean;
  /** Which of their answers are to calls that were cut short, and so can have changed since a model read them. */
  settledAnswers?: number[];
  /** Which of their answers are a tool's own output, whatever its words may seem to say. */
  outputAnswers?: number[];
}

type ReadRound = Omit<RoundSnapshot, "reply"> & { reply: ReplyRecord };

/** Rounds that are kept or left out together, because a provider's own tool is called in one and answers in a later one. */
interface RoundGroup {
  first: number;
  rounds: ReadRound[];
  /** Whether those tools' calls and results pair up, or still may. */
  paired: boolean;
}

/** The messages of each group of rounds, with the number of its first round. */
export function replyMessages(
  state: State,
  rounds: RoundSnapshot[],
  audience: Audience,
  hasEnded: boolean,
): RoundMessages[] {
  const read = rounds.map((round) => ({ ...round, reply: deref(state, round.reply) }));
  return groupRounds(read, hasEnded).map((group) => {
    // Signed parts are valid only together: if one must be dropped, drop them all.
    const isOwn = ({ reply }: ReadRound): boolean => audience.wrote(reply) && isWhole(reply);
    const signed = group.paired && !audience.plain && group.rounds.every(isOwn);
    const calls = group.rounds.flatMap((round) => round.calls);
    return {
      round: group.first,
      hasReply: group.rounds.some(({ reply }) => reply.finishReason !== "content-filter"),
      isOwnReply: group.rounds.some(({ reply }) => audience.wrote(reply)),
      outputAnswers: calls.flatMap((call, index) => (call.output && !call.background ? index : [])),
      settledAnswers: calls.flatMap((call, index) => (call.settlement && (call.output ?? call.error) ? index : [])),
      messages: group.rounds.flatMap((round) => roundMessages(state, round, audience, signed)),
    };
  });
}

function groupRounds(rounds: ReadRound[], hasEnded: boolean): RoundGroup[] {
  const groups: RoundGroup[] = [];
  const answered = new Map<string, boolean>();
  let open: RoundGroup | undefined;
  for (const round of rounds) {
    if (!open) groups.push((open = { first: round.reply.number, rounds: [], paired: true }));
    open.rounds.push(round);
    for (const part of round.reply.parts) {
      if (part.type !== "tool-call" && part.type !== "tool-result") continue;
      if (part.type === "tool-result" && !answered.has(part.toolCallId)) open.paired = false;
      answered.set(part.toolCallId, part.type === "tool-result");
    }
    if ([...answered.values()].includes(false)) continue;
    answered.clear();
    open = undefined;
  }
  if (open && hasEnded) open.paired = false;
  return groups;
}

/** The provider may never have stored a reply that it cut, so nothing in such a reply may refer back to it. */
function isWhole({ finishReason }: ReplyRecord): boolean {
  return !["length", "content-filter", "interrupted"].includes(finishReason);
}

/** With `signed`, the reply goes back as it came. Without, only its text and its calls do. */
function roundMessages(state: State, round: ReadRound, audience: Audience, signed: boolean): HistoryMessage[] {
  const answers: ResultPart[] = [];
  const content = round.reply.parts.flatMap((part): AssistantPart | AssistantPart[] => {
    if (part.type !== "call") return signed ? signedPart(part) : plainPart(part);
    const call = round.calls.find(({ id }) => id === part.callId);
    if (!call) return [];
    const providerOptions = signed ? part.providerOptions : undefined;
    const shared = {
      toolCallId: audience.idOf(call.id, providerOptions && part.providerId),
      // The name of a call that could not run may be one that a provider would refuse.
      toolName: call.started ? call.tool : safeToolName(call.tool),
      // The answer has them too, since that is where OpenAI looks for the program that made the call.
      providerOptions,
    };
    answers.push({ type: "tool-result", ...shared, output: answerOf(state, call) });
    return { type: "tool-call", ...shared, input: argumentsOf(state, call, !!providerOptions) };
  });
  // Providers refuse reasoning that leads to nothing.
  while (content.at(-1)?.type.startsWith("reasoning")) content.pop();

  const messages = roundInputMessages(state, round.inputs, audience.plain);
  if (content.some(saysSomething)) messages.push({ role: "assistant", content });
  if (answers.length) messages.push({ role: "tool", content: answers });
  return messages;
}

export function safeToolName(name: string): string {
  return name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed";
}

/** Providers take only an object, except where their own kind of tool asked for bare text and marked the call. */
function argumentsOf(state: State, call: CallSnapshot, isMarked: boolean): Json {
  const input = deref(state, call.input);
  if (isRecord(input) && !Array.isArray(input)) return input;
  if (!call.started) return {};
  return isMarked ? input : { input };
}

function saysSomething(part: AssistantPart): boolean {
  return part.type === "text" ? !!part.text.trim() : part.type !== "custom" && !part.type.startsWith("reasoning");
}

function signedPart(part: Exclude<ReplyPart, { type: "call" }>): AssistantPart[] {
  if (part.type === "source") return [];
  // Gemini signs empty text, and wants it back.
  if (part.type === "text") return part.text.trim() || part.providerOptions ? [part] : [];
  // Anthropic's own summary came as text, and is stored as reasoning.
  const isCompaction = part.type === "reasoning" && part.providerOptions?.anthropic?.type === "compaction";
  return [isCompaction ? { ...part, type: "text" } : part];
}

function plainPart(part: ReplyPart): AssistantPart[] {
  return part.type === "text" && part.text.trim() ? [{ type: "text", text: part.text }] : [];
}

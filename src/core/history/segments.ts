// Stored facts as messages. Every model request, and every result's history, is built here.
import type { SharedV4ProviderOptions } from "@ai-sdk/provider";
import type { ToolResultPart } from "@ai-sdk/provider-utils";
import { isRecord, type Json } from "../../protocol/json.ts";
import type { AgentResult } from "../../protocol/shapes.ts";
import { answerOf } from "./answers.ts";
import { contentOf } from "./files.ts";
import type { AssistantPart, ContentPart, Message, ResultPart } from "./messages.ts";
import { inputOf, need, resultOf, roundsOf } from "../read.ts";
import type { CallRecord, Position, ReplyPart, RoundRecord, RunRecord, State } from "../records.ts";

/** Who a prompt is for. */
export interface Audience {
  /** Whether it wrote this round, and so can read its signatures, reasoning and provider-run tools. */
  wrote: (round: RoundRecord) => boolean;
  /** The id to show for a call. */
  idOf: (call: CallRecord, providerId: string | undefined) => string;
  /** It has refused this turn as it was, and now gets nothing that belongs to a provider. */
  plain?: boolean;
}

/** Messages that are kept or left out together, so that a call never loses its answer. */
export interface Block extends Position {
  messages: Message[];
}

/** Rounds that stand or fall together, because a provider's own tool is called in one and answers in a later one. */
interface Stretch {
  first: number;
  rounds: RoundRecord[];
  /** Whether those tools' calls and results pair up, or may yet. */
  paired: boolean;
}

/** Some providers copy an input part's options into their request, where they could change the message's role. */
const INPUT_OPTIONS = new Set([
  "cacheControl",
  "promptCacheBreakpoint",
  "citations",
  "title",
  "context",
  "imageDetail",
  "mediaResolution",
  "audioMetadata",
  "videoMetadata",
  "documentMetadata",
]);

/** A turn's input, its rounds from `firstRound` on, and how it ended if that was not with an answer. */
export function blocksOf(state: State, run: RunRecord, audience: Audience, firstRound = 1): Block[] {
  const turn = run.turn ?? 0;
  const rounds = roundsOf(state, run).slice(Math.max(firstRound, 1) - 1);
  const blocks = [
    { turn, round: 0, messages: inputMessages(state, run, audience) },
    ...stretchesOf(rounds, !!run.ended).map((stretch) => ({
      turn,
      round: stretch.first,
      messages: stretchMessages(state, stretch, audience),
    })),
  ].filter((block) => block.messages.length);
  const ending = heardMessages(run);
  const text = endingOf(state, run, blocks);
  if (text) ending.push(said("assistant", text));
  if (ending.length) blocks.push({ turn, round: run.rounds + 1, messages: ending });
  return blocks.map(wellFormed);
}

/**
 * In a live conversation either side may speak at any time, and a text reply may be empty. But Gemini takes a call
 * only after a user's turn or an answer, and Mistral's models refuse an input that comes straight after an answer.
 */
export function takingTurns(messages: Message[]): Message[] {
  const turns: Message[] = [];
  for (const message of messages) {
    const last = turns.at(-1);
    if (last?.role === "assistant" && message.role === "assistant") {
      turns[turns.length - 1] = { ...last, content: [...last.content, ...message.content] };
      continue;
    }
    if (!last && message.role !== "user") turns.push(said("user", "[No message.]"));
    if (last?.role === "tool" && message.role === "user") turns.push(said("assistant", "[No reply.]"));
    turns.push(message);
  }
  return turns;
}

function said(role: "user" | "assistant", text: string): Message {
  return { role, content: [{ type: "text", text }] };
}

export function historyOf(state: State, run: RunRecord, rounds: RoundRecord[]): AgentResult["history"] {
  const audience: Audience = { wrote: () => true, idOf: (call) => call.id };
  const replies = stretchesOf(rounds, true).flatMap((stretch) => stretchMessages(state, stretch, audience));
  const messages = [...inputMessages(state, run, audience), ...replies, ...heardMessages(run)];
  return messages.map((message) =>
    message.role === "tool" ? { ...message, content: message.content.map(withFileUrls) } : message,
  ) as AgentResult["history"];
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

/** The given value with every lone surrogate replaced: providers refuse a request that holds one. */
export function wellFormed<Value>(value: Value): Value {
  if (typeof value === "string") return value.toWellFormed() as Value;
  if (Array.isArray(value)) return value.map(wellFormed) as Value;
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(wellFormed)) as Value;
}

function inputMessages(state: State, run: RunRecord, { plain }: Audience): Message[] {
  const input = inputOf(state, run);
  const parts: ContentPart[] = typeof input === "string" ? [{ type: "text", text: input }] : input.map(contentOf);
  const content = parts
    .filter((part) => part.type !== "text" || part.text.trim())
    .map(({ providerOptions, ...part }) =>
      providerOptions && !plain ? { ...part, providerOptions: harmless(providerOptions) } : part,
    );
  return content.length ? [{ role: "user", content }] : [];
}

/** What the user said in a live conversation. */
function heardMessages({ heard }: { heard?: string }): Message[] {
  return heard?.trim() ? [said("user", heard)] : [];
}

function harmless(options: SharedV4ProviderOptions): SharedV4ProviderOptions {
  return Object.fromEntries(
    Object.entries(options).map(([provider, given]) => [
      provider,
      Object.fromEntries(Object.entries(given).filter(([name]) => INPUT_OPTIONS.has(name))),
    ]),
  );
}

function stretchesOf(rounds: RoundRecord[], ended: boolean): Stretch[] {
  const stretches: Stretch[] = [];
  const answered = new Map<string, boolean>();
  let open: Stretch | undefined;
  for (const round of rounds) {
    if (!open) stretches.push((open = { first: round.number, rounds: [], paired: true }));
    open.rounds.push(round);
    for (const part of round.parts) {
      if (part.type === "tool-result" && !answered.has(part.toolCallId)) open.paired = false;
      if (part.type === "tool-call" || part.type === "tool-result")
        answered.set(part.toolCallId, part.type === "tool-result");
    }
    if ([...answered.values()].includes(false)) continue;
    answered.clear();
    open = undefined;
  }
  if (open && ended) open.paired = false;
  return stretches;
}

function stretchMessages(state: State, { rounds, paired }: Stretch, audience: Audience): Message[] {
  // The provider may never have stored a reply that it cut, so nothing in one may refer back to it.
  const isWhole = (round: RoundRecord): boolean =>
    !["length", "content-filter", "interrupted"].includes(round.finishReason);
  // A reply's parts vouch for one another, so where one cannot go back as it came, none does.
  const own = paired && !audience.plain && rounds.every((round) => audience.wrote(round) && isWhole(round));
  return rounds.flatMap((round) => roundMessages(state, round, audience, own));
}

function roundMessages(state: State, round: RoundRecord, audience: Audience, own: boolean): Message[] {
  const answers: ResultPart[] = [];
  const content = round.parts.flatMap((part): AssistantPart | AssistantPart[] => {
    if (part.type !== "call") return own ? ownPart(part) : foreignPart(part);
    const call = need(state, `call/${part.callId}`);
    const providerOptions = own ? part.providerOptions : undefined;
    const shared = {
      toolCallId: audience.idOf(call, providerOptions && part.providerId),
      // The name of a call that could not run may be one that a provider would refuse.
      toolName: call.starts ? call.tool : call.tool.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed",
      // On the answer too, which is where OpenAI looks for the program that made the call.
      providerOptions,
    };
    answers.push({ type: "tool-result", ...shared, output: answerOf(call) });
    return { type: "tool-call", ...shared, input: argumentsOf(call, !!providerOptions) };
  });
  // Providers refuse reasoning that leads to nothing.
  while (content.at(-1)?.type.startsWith("reasoning")) content.pop();

  const messages = heardMessages(round);
  if (content.some(saysSomething)) messages.push({ role: "assistant", content });
  if (answers.length) messages.push({ role: "tool", content: answers });
  return messages;
}

/** Providers take only an object, except where their own kind of tool asked for bare text. */
function argumentsOf({ input, starts }: CallRecord, marked: boolean): Json {
  if (isRecord(input) && !Array.isArray(input)) return input;
  if (!starts) return {};
  return marked ? input : { input };
}

function saysSomething(part: AssistantPart): boolean {
  return part.type === "text" ? !!part.text.trim() : part.type !== "custom" && !part.type.startsWith("reasoning");
}

function ownPart(part: Exclude<ReplyPart, { type: "call" }>): AssistantPart[] {
  if (part.type === "source") return [];
  // Gemini signs empty text, and wants it back.
  if (part.type === "text") return part.text.trim() || part.providerOptions ? [part] : [];
  // Anthropic's own summary came as text, and is kept as reasoning.
  return [
    part.type === "reasoning" && part.providerOptions?.anthropic?.type === "compaction"
      ? { ...part, type: "text" }
      : part,
  ];
}

function foreignPart(part: ReplyPart): AssistantPart[] {
  return part.type === "text" && part.text.trim() ? [{ type: "text", text: part.text }] : [];
}

/** What stands in for the answer of a turn that ended without one. */
function endingOf(state: State, run: RunRecord, blocks: Block[]): string | undefined {
  const reason = run.ended?.stopReason;
  if (!reason) return undefined;
  const answered = reason === "completed" || reason === "length";
  // Only a live run, which has no input, can be complete with a reply cut off. The others' results need no reading.
  const live = blocks[0]?.round !== 0;
  const partial = answered && !live ? undefined : resultOf(state, run)?.partialMessage?.text.trim();
  if (answered && !partial) return undefined;
  const mark = answered || reason === "cancelled" ? "was stopped" : "stopped with an error or at a limit";
  return `${partial ? `${partial}\n\n` : ""}[This turn ${mark} before it finished.]`;
}

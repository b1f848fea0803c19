// Which request a run makes next: its reply, or first a summary or an image's description that the prompt needs.
import type { LanguageModelV4, LanguageModelV4Prompt } from "@ai-sdk/provider";
import { isImage } from "../core/history/omissions.ts";
import type { Trial, Window } from "../core/history/records.ts";
import { holdsRefusedText, repairsOf } from "../core/history/repairs.ts";
import { fits, MAX_PROMPT, type MeasuredSegment, tokensIn, TOKENS_PER_FILE, totalOf } from "../core/history/size.ts";
import { trimmed, withoutOversized } from "../core/history/trim.ts";
import type { NextStep } from "../core/outcomes.ts";
import type { ActiveRun } from "../core/runs/records.ts";
import type { State } from "../core/state.ts";
import type { LoadedAgent, WorkContext } from "./context.ts";
import { imageKeyOf, promptOf, withData } from "./prompt.ts";
import type { RequestPlan } from "./request.ts";
import { planSummary, summaryMessages } from "./summary.ts";
import type { ToolSet } from "./tool-set.ts";

const DESCRIBE = "Describe this image for someone who cannot see it. Give any text in it word for word.";

/** What a round asks, apart from the conversation. */
export interface RoundSetup {
  agent: LoadedAgent;
  model: LanguageModelV4;
  /** How many models the round can fall back among. */
  models: number;
  instructions: string;
  tools: ToolSet;
  settings: LoadedAgent["modelSettings"];
}

/** The window of one prompt, and what is stored if the provider takes that prompt. */
interface Choice {
  window: Window;
  trial: Trial;
  /** The most tokens that the provider is taken to accept. */
  room: number;
}

export function planRequest(ctx: WorkContext, run: ActiveRun, setup: RoundSetup): RequestPlan | NextStep {
  const { state } = ctx;
  const { agent, model, models, tools } = setup;
  const choice = chooseWindow(ctx, run, setup);
  if (!choice) return { kind: "beyondRepair", models };
  const { window, trial, room } = choice;
  const segments = read(ctx, run, setup, window);
  const auxiliary = planSummary(state, setup, run, trial.window, room) ?? planDescription(state, agent, segments);
  if (auxiliary) return auxiliary;

  const opening = openingOf(state, setup, window);
  const prompt = opening.concat(promptOf(state, segments, { describesImages: !!agent.describeImages }));
  return {
    purpose: {
      kind: "reply",
      models: models > 1 ? models : undefined,
      trial: trial.leftOut.length ? trial : undefined,
      holdsRefusedText: holdsRefusedText(window, segments) || undefined,
    },
    model,
    options: { ...setup.settings, prompt, tools: tools.specs.length ? tools.specs : undefined },
    tokens: totalOf(segments).tokens + tokensIn(opening) + tools.tokens,
    tools: tools.byName,
    seq: state.head.seq,
  };
}

/** The window that fits, or after a refusal the next repair of it. Returns nothing once every repair has been tried. */
function chooseWindow(ctx: WorkContext, run: ActiveRun, setup: RoundSetup): Choice | undefined {
  const fitted = fitWindow(ctx, run, setup);
  const { refusal } = run.attempt;
  if (!refusal) return fitted;
  const segments = read(ctx, run, setup, fitted.window);
  const repair = repairsOf({ window: fitted.window, segments, refusal })[refusal.count - 1];
  if (!repair) return undefined;
  const trial = { window: repair.window, leftOut: [...fitted.trial.leftOut, ...repair.leftOut] };
  const isForOnePrompt = fitted.window !== fitted.trial.window;
  return {
    window: repair.window,
    trial: isForOnePrompt ? withStartOf(fitted.trial.window, trial) : trial,
    room: Math.min(fitted.room, totalOf(segments).tokens),
  };
}

/** The run's window, made to fit `contextWindow` as far as that can be done. */
function fitWindow(ctx: WorkContext, run: ActiveRun, setup: RoundSetup): Choice {
  const maxTokens = Math.min(setup.agent.contextWindow ?? Infinity, MAX_PROMPT.tokens);
  const stored = run.node.window;
  const marked = withoutOversized(stored, read(ctx, run, setup, stored), maxTokens) ?? { window: stored, leftOut: [] };
  const segments = read(ctx, run, setup, marked.window);
  const room = {
    ...MAX_PROMPT,
    tokens: maxTokens - tokensIn(openingOf(ctx.state, setup, stored)) - setup.tools.tokens,
  };
  const shorter = fits(totalOf(segments), room) ? undefined : trimmed(marked.window, segments, room);
  if (!shorter) return { window: marked.window, trial: marked, room: maxTokens };

  const trial = { window: shorter.window, leftOut: [...marked.leftOut, ...shorter.leftOut] };
  // What is larger than the whole window pushes the earlier turns out of this prompt only.
  const isForOnePrompt = segments.some(
    (segment) => segment.size.tokens > maxTokens && segment.depth === run.node.depth && !isOnlyReply(segment),
  );
  return { window: shorter.window, trial: isForOnePrompt ? withStartOf(stored, trial) : trial, room: maxTokens };
}

function isOnlyReply({ messages }: MeasuredSegment): boolean {
  return messages.every((message) => message.role === "assistant");
}

function withStartOf({ depth, round, omitted = [] }: Window, { window, leftOut }: Trial): Trial {
  const keys = [...new Set([...omitted, ...(window.omitted ?? [])])];
  return { window: { ...window, depth, round, omitted: keys.length ? keys : undefined }, leftOut };
}

function read({ transcript }: WorkContext, run: ActiveRun, { model }: RoundSetup, window: Window): MeasuredSegment[] {
  return transcript.read({ leafId: run.id, window, model, maxSize: MAX_PROMPT });
}

/** The messages that come before the conversation. */
function openingOf(state: State, { instructions }: RoundSetup, window: Window): LanguageModelV4Prompt {
  const system: LanguageModelV4Prompt = instructions.trim() ? [{ role: "system", content: instructions }] : [];
  return [...system, ...summaryMessages(state, window)];
}

/** The request for the first image that has not been put into words, if the agent has that done. */
function planDescription(
  state: State,
  { describeImages: model }: LoadedAgent,
  segments: MeasuredSegment[],
): RequestPlan | undefined {
  if (!model) return undefined;
  const images = segments.flatMap((segment) =>
    segment.files.filter(isImage).map((image) => ({ image, imageKey: imageKeyOf(segment, image) })),
  );
  const next = images.find(({ imageKey }) => state.get(`description/${imageKey}`) === undefined);
  if (!next) return undefined;
  const prompt: LanguageModelV4Prompt = [
    { role: "user", content: [{ type: "text", text: DESCRIBE }, withData(state, next.image)] },
  ];
  return { purpose: { kind: "image", imageKey: next.imageKey }, model, options: { prompt }, tokens: TOKENS_PER_FILE };
}

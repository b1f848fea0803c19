// Which request a run makes next: its reply, or first a summary or an image's description that the prompt needs.
import type { LanguageModelV4, LanguageModelV4Prompt } from "@ai-sdk/provider";
import { fileAt } from "../core/history/files.ts";
import { isImage } from "../core/window/omissions.ts";
import type { Position, Window } from "../core/history/records.ts";
import type { BranchReader } from "../core/window/oversized.ts";
import { MAX_PROMPT, type MeasuredSegment, tokensIn, TOKENS_PER_FILE, totalOf } from "../core/window/size.ts";
import type { NextStep } from "../core/outcomes.ts";
import type { ActiveRun } from "../core/runs/records.ts";
import type { State } from "../core/state.ts";
import type { LoadedAgent, WorkContext } from "./context.ts";
import { imageKeyOf, promptOf, withData } from "./prompt.ts";
import { chooseWindow } from "./prompt-window.ts";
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

export function planRequest(ctx: WorkContext, run: ActiveRun, setup: RoundSetup): RequestPlan | NextStep {
  const { state } = ctx;
  const { agent, model, models, tools, settings } = setup;
  const stored = run.node.window;
  const read = branchReader(ctx, run, model);
  const choice = chooseWindow(state, run, {
    read,
    contextWindow: agent.contextWindow,
    // A window that has never moved shows no summary, but it will as soon as it moves.
    fixedTokens: tokensIn(openingOf(state, setup, { ...stored, depth: stored.depth || 1 })) + tools.tokens,
    maxOutputTokens: settings?.maxOutputTokens,
    summarizes: !!agent.summarize,
  });
  if (!choice) return { kind: "beyondRepair", models };
  const { window, trial, summarized, room, suspects, maxOutputTokens } = choice;
  const segments = read(window);
  const auxiliary = planSummary(state, setup, run, summarized, room) ?? planDescription(state, agent, run, segments);
  if (auxiliary) return auxiliary;

  const opening = openingOf(state, setup, window, segments[0]);
  const size = totalOf(segments);
  const prompt = opening.concat(promptOf(state, segments, { describesImages: !!agent.describeImages, model, window }));
  return {
    purpose: {
      kind: "reply",
      models: models > 1 ? models : undefined,
      trial: trial.leftOut.length ? trial : undefined,
      suspects,
    },
    model,
    options: {
      ...settings,
      ...(maxOutputTokens && { maxOutputTokens }),
      prompt,
      tools: tools.specs.length ? tools.specs : undefined,
    },
    tokens: size.tokens + tokensIn(opening) + tools.tokens,
    bytes: size.bytes,
    tools: tools.byName,
  };
}

/** Choosing a window reads the branch several times, and mostly through the same window. */
function branchReader({ transcript }: WorkContext, run: ActiveRun, model: LanguageModelV4): BranchReader {
  let last: { key: string; segments: MeasuredSegment[] } | undefined;
  return (window) => {
    const key = JSON.stringify(window);
    if (last?.key !== key)
      last = { key, segments: transcript.read({ leafId: run.id, window, model, maxSize: MAX_PROMPT }) };
    return last.segments;
  };
}

/** The messages that come before the conversation. */
function openingOf(state: State, { instructions }: RoundSetup, window: Window, next?: Position): LanguageModelV4Prompt {
  const system: LanguageModelV4Prompt = instructions.trim() ? [{ role: "system", content: instructions }] : [];
  return [...system, ...summaryMessages(state, window, next)];
}

/** The request for the first image that has not been put into words, if the agent has that done. */
function planDescription(
  state: State,
  { describeImages: model }: LoadedAgent,
  run: ActiveRun,
  segments: MeasuredSegment[],
): RequestPlan | undefined {
  if (!model || run.descriptionFailed) return undefined;
  const images = segments.flatMap((segment) =>
    segment.files.filter(isImage).map((image) => ({ image, imageKey: imageKeyOf(segment, image) })),
  );
  const next = images.find(({ imageKey }) => state.get(`description/${imageKey}`) === undefined);
  if (!next) return undefined;
  const prompt: LanguageModelV4Prompt = [
    { role: "user", content: [{ type: "text", text: DESCRIBE }, withData(state, next.image)] },
  ];
  const bytes = fileAt(state, next.image.data)?.base64.length;
  return {
    purpose: { kind: "image", imageKey: next.imageKey },
    model,
    options: { prompt },
    tokens: TOKENS_PER_FILE,
    bytes,
  };
}

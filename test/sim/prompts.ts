// The rules for what the model reads, judged against the conversation that readers were sent.
import type { LanguageModelV4Prompt, LanguageModelV4ToolResultPart } from "@ai-sdk/provider";
import { sameJson } from "../../src/protocol/json.ts";
import type { Call } from "../../src/protocol/shapes.ts";
import { findPromptProblem } from "../../src/testing/check-prompt.ts";
import { AuxiliaryRequests, type Outcome } from "./auxiliary.ts";
import { outputOf } from "./calls.ts";
import { fileFor, fileIn, textOf } from "./files.ts";
import type { SeenCall, SeenRun } from "./monitor.ts";
import { must } from "./must.ts";
import type { World } from "./world.ts";

/** Where a prompt starts: the index of its first turn, and how many of that turn's rounds it leaves out. */
interface WindowStart {
  turn: number;
  skipped: number;
}

/** A part that stands where a file was sent. */
type FileSlot = { type: string; text?: string; data?: unknown } | undefined;

const UNFINISHED = "[This turn";
const PHRASES: Partial<Record<Call["status"], string>> = { not_started: "never started", denied: "was denied" };

/** One object's conversation since its last erasure. */
export class Conversation {
  /** The runs that have started, in that order. */
  readonly turns: SeenRun[] = [];
  readonly auxiliary = new AuxiliaryRequests();
  readonly #world: World;
  #start: WindowStart = { turn: 0, skipped: 0 };
  /** The turn that the previous prompt was for. */
  #previousTurn = 0;
  /** The latest prompt that the provider refused as too long. */
  #tooLong?: { run: SeenRun; prompt: LanguageModelV4Prompt };
  /** Files of the turns before this one may be left out, since the provider refused a prompt that held them. */
  #plainBefore = 0;

  constructor(world: World) {
    this.#world = world;
  }

  /** Checks the prompt for the next reply of the latest turn. */
  replying(prompt: LanguageModelV4Prompt): Outcome {
    const fault = findPromptProblem(prompt);
    must(!fault, `A prompt is well formed: ${fault}`);
    const turn = this.turns.length - 1;
    const run = this.turns[turn]!;
    must(
      this.#tooLong?.run !== run || !sameJson(this.#tooLong.prompt, prompt),
      "A prompt that was refused as too long is not sent again",
    );
    const start = this.#checkTexts(prompt);
    this.#checkWindow(prompt, start);
    this.#checkAnswers(prompt, start);
    this.#checkSummary(prompt, start);
    this.#start = start;
    this.#previousTurn = turn;
    return {
      finished: () => {},
      failed: (why) => {
        if (why === "too long") this.#tooLong = { run, prompt };
        if (why === "invalid") this.#plainBefore = turn;
      },
    };
  }

  /** The inputs, replies and endings must be the end of the conversation, after the input of their first turn. */
  #checkTexts(prompt: LanguageModelV4Prompt): WindowStart {
    const texts: string[] = [];
    const slots = new Map<string, FileSlot>();
    for (const { role, content } of prompt) {
      if (role === "user" && content[0]?.type === "text" && !isRuntimeText(content[0].text)) {
        texts.push(content[0].text);
        slots.set(content[0].text, content[1]);
      }
      if (role !== "assistant") continue;
      for (const part of content) {
        if (part.type !== "text") continue;
        if (part.text.includes(UNFINISHED)) texts.push(part.text.split(UNFINISHED)[0]!.trim() + UNFINISHED);
        else if (!isRuntimeText(part.text)) texts.push(part.text);
      }
    }
    const turn = this.turns.findIndex(({ input }) => textOf(input) === texts[0]);
    must(turn >= 0, "A prompt starts with the input of a run that started");
    const whole = this.turns.slice(turn).flatMap(textsOf);
    const skipped = whole.length - texts.length;
    must(
      skipped >= 0 && skipped <= this.turns[turn]!.replies.length && sameJson(whole.toSpliced(1, skipped), texts),
      () => `A prompt is the end of the conversation ${JSON.stringify(whole)}, and not ${JSON.stringify(texts)}`,
    );
    this.turns.forEach(({ input }, index) => {
      const file = index >= turn && fileIn(input);
      if (file) this.#checkFile(slots.get(textOf(input)), fileFor(textOf(input)), file.mediaType, index);
    });
    return { turn, skipped };
  }

  #checkWindow(prompt: LanguageModelV4Prompt, { turn, skipped }: WindowStart) {
    const world = this.#world;
    const { contextWindow, summarize } = world.setup;
    const movedBy = turn - this.#start.turn || skipped - this.#start.skipped;
    must(movedBy >= 0, "The window never moves back");
    if (movedBy) {
      must(contextWindow || this.#tooLong, "The window moves only for contextWindow, or a prompt that was too long");
      // A summary reads as much as fits in its own request, which may end inside any turn.
      must(!skipped || summarize || turn >= this.#previousTurn - 1, "Only the latest two turns are cut in part");
      world.reached(skipped ? "trimmed inside a turn" : "trimmed whole turns");
      if (!contextWindow) world.reached("trimmed after a refusal");
    }
    const current = this.turns.at(-1)!;
    if (this.turns[turn] === current) {
      must(!skipped || skipped < current.replies.length, "A run keeps its latest round");
      if (current.replies.length - skipped <= 1) return;
    }
    must(!contextWindow || tokensIn(prompt) <= contextWindow, "A prompt fits the window if anything more can go");
  }

  #checkAnswers(prompt: LanguageModelV4Prompt, start: WindowStart) {
    // Calls are seen in the order that the model made them, which is the order of their answers.
    const calls = [...this.#world.calls.values()].filter(({ run, round }) => {
      const turn = this.turns.indexOf(run);
      return turn > start.turn || (turn === start.turn && round > start.skipped);
    });
    const answers = prompt.flatMap(({ role, content }) => (role === "tool" ? content : []));
    must(answers.length === calls.length, "Every call in a prompt has one answer");
    calls.forEach((call, index) => this.#checkAnswer(call, answers[index] as LanguageModelV4ToolResultPart));
  }

  #checkAnswer({ view, kind, run }: SeenCall, { output }: LanguageModelV4ToolResultPart) {
    const real = outputOf(view);
    const phrase = view.settlement ? "may have taken effect" : (PHRASES[view.status] ?? `Error: ${view.error}`);
    const expected = JSON.stringify(real ?? phrase).slice(1, -1);
    const answer = JSON.stringify(output);
    must(answer.includes(expected), () => `The model reads "${expected}" for ${view.id}, and not ${answer}`);
    if (real === undefined || !this.#world.setup.files || !kind.givesImage) return;
    must(output.type === "content", "The model reads what toModelOutput gave");
    this.#checkFile(output.value[1], fileFor(String(real)), "image/png", this.turns.indexOf(run));
    this.#world.reached("a tool's file in a prompt");
  }

  #checkFile(slot: FileSlot, base64: string, mediaType: string, turn: number) {
    const world = this.#world;
    const isDescribed = world.setup.describeImages && mediaType.startsWith("image/");
    if (slot?.text?.includes("cannot be shown")) {
      const hasFailed = isDescribed && this.auxiliary.failedDescriptions.has(base64);
      must(
        hasFailed || turn < this.#plainBefore,
        "A file is left out only if it was refused or could not be described",
      );
      world.reached(hasFailed ? "a description failed" : "a refused file left out");
    } else if (isDescribed) {
      const description = this.auxiliary.descriptions.get(base64);
      must(description && slot?.text?.includes(description), "The model reads the whole description of an image");
      world.reached("an image described");
    } else {
      const file = { type: "file", mediaType, data: { type: "data", data: base64 } };
      must(sameJson(slot, file), () => `A file reaches the model intact, and not as ${JSON.stringify(slot)}`);
      world.reached("a file in a prompt");
    }
  }

  #checkSummary([first]: LanguageModelV4Prompt, { turn, skipped }: WindowStart) {
    if (!this.#world.setup.summarize) return;
    const earlier = this.turns.slice(0, turn).flatMap(({ input, replies }) => [textOf(input), ...replies]);
    const leftOut = [...earlier, ...this.turns[turn]!.replies.slice(0, skipped)];
    const hasLost = this.auxiliary.checkSummary(JSON.stringify(first), leftOut);
    if (leftOut.length) this.#world.reached(hasLost ? "a summary failed" : "summarised");
  }
}

/** The manual's estimate, of the content alone, so it is never more than the runtime's. */
export function tokensIn(value: unknown): number {
  if (typeof value === "string") return value.length / 4;
  if (Array.isArray(value)) return value.reduce((sum: number, item) => sum + tokensIn(item), 0);
  if (!value || typeof value !== "object") return 0;
  const { type, content, text, input, task, output, value: inner } = value as Record<string, unknown>;
  return type === "file" ? 1500 : tokensIn(content ?? text ?? input ?? task ?? output ?? inner);
}

/** What the runtime adds to a prompt, such as a summary, starts with a bracket. */
function isRuntimeText(text: string) {
  return text.startsWith("[");
}

function textsOf({ input, replies, result }: SeenRun) {
  const isUnfinished = result && result.stopReason !== "completed" && result.stopReason !== "length";
  return [textOf(input), ...replies, ...(isUnfinished ? [(result.partialMessage?.text ?? "") + UNFINISHED] : [])];
}

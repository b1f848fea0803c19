// The rules for what the model reads, judged against the conversation that readers were sent.
import type { LanguageModelV4Prompt, LanguageModelV4ToolResultPart } from "@ai-sdk/provider";
import { sameJson } from "../../src/protocol/json.ts";
import type { Call } from "../../src/protocol/shapes/call.ts";
import type { AgentResult } from "../../src/protocol/shapes/result.ts";
import { findPromptProblem } from "../../src/testing/check-prompt.ts";
import { AuxiliaryRequests, MARK, type Outcome } from "./auxiliary.ts";
import { checkNotes, NOTE } from "./branches.ts";
import { outputOf } from "./calls.ts";
import { fileFor, fileIn, textOf } from "./files.ts";
import { IMPORTED_TOOL } from "./messages.ts";
import { BYLINE, SCHEMA_NOTE, type SeenCall, type SeenRun, textsOf, type Turn, UNFINISHED } from "./seen.ts";
import { checkBackgroundAnswer, checkNews } from "./news.ts";
import { must } from "./must.ts";
import { Tries } from "./tries.ts";
import type { World } from "./world.ts";

/** Where a prompt starts: the index of its first turn, and how many of that turn's rounds it leaves out. */
interface WindowStart {
  turn: number;
  skipped: number;
}

/** A part that stands where a file was sent. */
type FileSlot = { type: string; text?: string; data?: unknown } | undefined;

/** What one prompt for a reply held. */
interface Sent {
  run: SeenRun;
  round: number;
  model: string;
  prompt: LanguageModelV4Prompt;
  start: WindowStart;
  /** The texts, calls and files that had a mark in their place. */
  marked: string[];
}

const PHRASES: Partial<Record<Call["status"], string>> = { not_started: "never started", denied: "was denied" };

/** One object's conversation since its last erasure. */
export class Conversation {
  /** The branch of the latest run that has started, which is its last turn. */
  turns: Turn[] = [];
  #run?: SeenRun;
  readonly auxiliary = new AuxiliaryRequests();
  readonly #world: World;
  tries: Tries;
  /** The latest prompt, and for each run the latest that led to a reply. */
  #latest?: Sent;
  readonly #taken = new Map<Turn, Sent>();
  /** All that has had a mark in its place in a prompt that led to a reply, and in the prompt that is being checked. */
  readonly #marked = new Set<string>();
  #marking: string[] = [];
  #mayHaveUnseenMarks = false;
  /** A last resort has been tried, which may go without the summary. */
  #mayLackSummary = false;
  #tooLong?: LanguageModelV4Prompt;

  constructor(world: World) {
    this.#world = world;
    this.tries = new Tries(world);
  }

  started(run: SeenRun, turns: Turn[]) {
    this.#run = run;
    this.turns = turns;
  }

  /** This run's first prompt, if that is the latest and leaves nothing out. */
  wholePromptOf(run: SeenRun) {
    const latest = this.#latest;
    if (latest?.run !== run || latest.round > 1 || latest.start.turn || latest.start.skipped) return undefined;
    return /left out|cannot be shown/.test(JSON.stringify(latest.prompt)) ? undefined : latest.prompt;
  }

  /** Checks the prompt for the next reply of the latest turn. */
  replying(prompt: LanguageModelV4Prompt, model: string): Outcome {
    const fault = findPromptProblem(prompt);
    must(!fault, `A prompt is well formed: ${fault}`);
    const run = this.#run!;
    this.#catchUp(run);
    const { tries } = this;
    tries.asked(model);
    // A change of model starts the repairs afresh.
    if (this.#latest?.model !== model) this.#tooLong = undefined;
    // An image that could not be described has its mark already, so the repair that leaves it out changes nothing.
    must(
      this.auxiliary.failedDescriptions.size || !sameJson(this.#tooLong, prompt),
      "A prompt that was refused as too long is not sent again",
    );
    this.#marking = [];
    const start = this.#checkTexts(prompt);
    this.#checkWindow(prompt, start);
    this.#checkAnswers(prompt, start);
    checkNotes(this.#world, prompt, this.turns.slice(start.turn));
    if (!start.turn && !start.skipped) checkNews(this.#world, prompt, run, this.turns);
    // What a fallback alone leaves out is not summarised.
    if (model === "main" || !tries.refusals) this.#checkSummary(prompt, start);
    this.#latest = { run, round: run.replies.length + 1, model, prompt, start, marked: this.#marking };
    return {
      finished: () => {},
      failed: (why) => {
        this.#tooLong = why === "too long" ? prompt : undefined;
        tries.failed(model, why);
      },
    };
  }

  ended(run: SeenRun, { error, leftOut, history }: AgentResult) {
    const { flagged } = this.#world.setup;
    must(!leftOut || run.replies.length, "A run that had no reply has left nothing out");
    if (!flagged || error?.message !== "Refused with 400") return;
    const isOwn = [run.input, history].some((part) => JSON.stringify(part).includes(flagged));
    must(isOwn, "Refused text fails its own run and no later one");
  }

  /** Learns whether the latest prompt led to a reply, and starts a new round's tries if one has begun. */
  #catchUp(run: SeenRun) {
    const latest = this.#latest;
    const wasTaken = latest && latest.run.replies.length >= latest.round;
    if (wasTaken) {
      this.#taken.set(latest.run, latest);
      for (const each of latest.marked) this.#marked.add(each);
      // A fallback's marks are kept and its later start is not, so marks from before that start can show afterwards.
      this.#mayHaveUnseenMarks ||= latest.model !== "main" && latest.start.turn > 0 && this.tries.refusals > 0;
    }
    if (latest?.run === run && !wasTaken) return;
    this.tries = new Tries(this.#world, latest?.run === run ? latest.model : undefined);
    this.#tooLong = undefined;
  }

  /** A repair that no reply followed is not stored, so a new mark needs a refusal in this very round. */
  #checkMark(what: string, isText = true) {
    const mayBeOversized = this.#world.setup.contextWindow;
    must(
      this.#marked.has(what) || this.#mayHaveUnseenMarks || this.tries.refusals || mayBeOversized,
      `${what} is left out only after a refusal`,
    );
    this.#marking.push(what);
    if (isText && this.tries.refusals) this.#world.reached("refused text left out");
  }

  /** The inputs, replies and endings must be the end of the conversation, after the input of their first turn. */
  #checkTexts(prompt: LanguageModelV4Prompt): WindowStart {
    const texts: string[] = [];
    const slots = new Map<string, FileSlot>();
    for (const { role, content } of prompt) {
      if (role === "user" && content[0]?.type === "text" && !isRuntimeText(content[0].text)) {
        texts.push(
          ...(content[0].text.startsWith(NOTE) ? textsOfNote(this.#world, content[0].text) : [content[0].text]),
        );
        slots.set(content[0].text, content[1]);
      }
      if (role !== "assistant") continue;
      for (const part of content) {
        if (part.type !== "text") continue;
        if (part.text.includes(UNFINISHED)) texts.push(part.text.split(UNFINISHED)[0]!.trim() + UNFINISHED);
        else if (!isRuntimeText(part.text)) texts.push(part.text);
      }
    }
    const match = this.#startOf(texts);
    must(match, () => `A prompt is the end of the conversation, and not ${JSON.stringify(texts)}`);
    const { turn, skipped, kept } = match;
    for (const [index, text] of kept.entries()) if (text !== texts[index]) this.#checkMark(text);
    must(texts.includes(textOf(this.turns.at(-1)!.input)), "A run's own input is never left out");
    this.turns
      .flatMap((each) => [each, ...each.steering.map(({ run }) => run)])
      .forEach(({ input }) => {
        const file = slots.has(textOf(input)) && fileIn(input);
        if (file) this.#checkFile(slots.get(textOf(input)), fileFor(textOf(input)), file.mediaType);
      });
    return { turn, skipped };
  }

  /** The latest start from which the branch has these texts, or marks in their place. */
  #startOf(texts: string[]) {
    let later: string[] = [];
    for (const [turn, first] of [...this.turns.entries()].reverse()) {
      for (let skipped = first.replies.length; skipped >= 0; skipped--) {
        const kept = [...textsOf(first, skipped), ...later];
        const isSame = (text: string, index: number) => text === texts[index] || texts[index]!.startsWith(MARK);
        if (kept.length === texts.length && kept.every(isSame)) return { turn, skipped, kept };
      }
      later = [...textsOf(first), ...later];
    }
    return undefined;
  }

  #checkWindow(prompt: LanguageModelV4Prompt, { turn, skipped }: WindowStart) {
    const world = this.#world;
    const { contextWindow } = world.setup;
    // Each branch has its own window.
    const taken = this.turns.flatMap((each) => this.#taken.get(each) ?? []).at(-1);
    const movedBy = turn - (taken?.start.turn ?? 0) || skipped - (taken?.start.skipped ?? 0);
    must(
      movedBy >= 0 || taken!.model !== "main" || this.#mayBeOversized(taken!.prompt),
      "The window moves back only after a fallback's prompt, or an oversized one",
    );
    if (movedBy > 0) {
      must(contextWindow || this.tries.refusals, "The window moves only for contextWindow, or after a refusal");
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

  /** What is larger than the window pushes earlier turns out of one prompt. This never counts less than the runtime. */
  #mayBeOversized(prompt: LanguageModelV4Prompt) {
    const json = JSON.stringify(prompt);
    const tokens = json.length / 4 + tokensIn(prompt) + (json.match(/described|cannot be shown/g)?.length ?? 0) * 1500;
    return tokens > (this.#world.setup.contextWindow ?? Infinity);
  }

  #checkAnswers(prompt: LanguageModelV4Prompt, start: WindowStart) {
    // Calls are seen in the order that the model made them, which is the order of their answers.
    const calls = [...this.#world.calls.values()].filter(({ run, round }) => {
      const turn = this.turns.indexOf(run);
      return turn > start.turn || (turn === start.turn && round > start.skipped);
    });
    const results = prompt.flatMap(({ role, content }) =>
      role === "tool" ? content : [],
    ) as LanguageModelV4ToolResultPart[];
    const answers = results.filter(({ toolName }) => toolName !== IMPORTED_TOOL);
    const imported = results
      .filter(({ toolName }) => toolName === IMPORTED_TOOL)
      .map(({ output }) => JSON.stringify(output));
    const appended = this.turns.slice(start.turn).flatMap(({ importedResult }) => importedResult ?? []);
    const isRead = (result: string, index: number) => [result, MARK].some((text) => imported[index]!.includes(text));
    must(imported.length === appended.length && appended.every(isRead), "An appended call is read with its result");
    must(answers.length === calls.length, "Every call in a prompt has one answer");
    calls.forEach((call, index) => this.#checkAnswer(call, answers[index]!));
  }

  #checkAnswer(call: SeenCall, { output }: LanguageModelV4ToolResultPart) {
    const { view, kind } = call;
    call.wasRead = true;
    const real = outputOf(view);
    const phrase = view.settlement ? phraseFor(view.settlement) : (PHRASES[view.status] ?? `Error: ${view.error}`);
    const expected = JSON.stringify(real ?? phrase).slice(1, -1);
    const answer = JSON.stringify(output);
    if (answer.includes(MARK)) {
      must(
        real === undefined || view.background || answer.includes("The tool call ran."),
        "A mark still says that its call ran",
      );
      return this.#checkMark(view.id);
    }
    if (view.background) return checkBackgroundAnswer(call, answer);
    must(answer.includes(expected), () => `The model reads "${expected}" for ${view.id}, and not ${answer}`);
    if (real === undefined || !this.#world.setup.files || !kind.givesImage) return;
    must(output.type === "content", "The model reads what toModelOutput gave");
    this.#checkFile(output.value[1], fileFor(String(real)), "image/png");
    this.#world.reached("a tool's file in a prompt");
  }

  #checkFile(slot: FileSlot, base64: string, mediaType: string) {
    const world = this.#world;
    const isDescribed = world.setup.describeImages && mediaType.startsWith("image/");
    if (slot?.text?.includes("cannot be shown")) {
      // After one failure, a run asks for no more descriptions.
      const hasFailed = isDescribed && this.auxiliary.failedDescriptions.size > 0;
      if (!hasFailed) this.#checkMark(base64, false);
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

  #checkSummary(prompt: LanguageModelV4Prompt, { turn, skipped }: WindowStart) {
    if (!this.#world.setup.summarize || this.#mayBeOversized(prompt)) return;
    // In a very small window, the many messages of one steered round are each cut short of their unique word.
    if (this.#world.setup.steers && this.turns.some((each) => textsOf(each).length > 8)) return;
    const previous = this.turns.slice(0, -1).findLast(({ result, replies }) => result?.error || replies.length);
    const isLastResort = this.tries.refusals && previous?.result?.error && turn === this.turns.length - 1;
    this.#mayLackSummary ||= !!isLastResort;
    if (this.#mayLackSummary) return;
    // The summary waits for a repair that drops new marks or a refused run. The next request must have it.
    const hasNewMark = this.#marking.some((each) => !this.#marked.has(each));
    const mayHideMarks = turn > this.turns.findLastIndex(({ replies }) => replies.length);
    const dropsRefusedRounds = skipped && this.turns[turn] === previous && previous?.result?.error;
    if (this.tries.refusals && (hasNewMark || (turn && mayHideMarks) || dropsRefusedRounds)) return;
    const earlier = this.turns.slice(0, turn).flatMap((each) => textsOf({ ...each, result: undefined }));
    const leftOut = [...earlier, ...this.turns[turn]!.replies.slice(0, skipped)];
    // Once a summary has been refused, it skips the runs that were refused too.
    const refused = this.turns.filter(({ result }) => result?.error).flatMap((each) => textsOf(each));
    const due = leftOut.filter((text) => !refused.includes(text));
    const hasLost = this.auxiliary.checkSummary(JSON.stringify(prompt[0]), due, this.#run!);
    if (leftOut.length) this.#world.reached(hasLost ? "a summary failed" : "summarised");
  }
}

function phraseFor({ state, effect }: NonNullable<Call["settlement"]>) {
  if (state === "pending") return "still finishing, and may have taken effect";
  return effect ? "had no effect" : "may have taken effect";
}

/** The manual's estimate, of the content alone, so it is never more than the runtime's. */
export function tokensIn(value: unknown): number {
  if (typeof value === "string") return value.length / 4;
  if (Array.isArray(value)) return value.reduce((sum: number, item) => sum + tokensIn(item), 0);
  if (!value || typeof value !== "object") return 0;
  const { type, content, text, input, task, output, value: inner } = value as Record<string, unknown>;
  return type === "file" ? 1500 : tokensIn(content ?? text ?? input ?? task ?? output ?? inner);
}

/** A note with data in it, which no mark ever replaces, is left to other rules. */
function textsOfNote({ followUpInput }: World, note: string) {
  // A byline's mark replaces only the name.
  if (note.includes("written by someone else")) return [MARK];
  return note.startsWith(`${NOTE}input-`) || note.split("\n")[1] === followUpInput
    ? [note.split("\n")[1]!]
    : [BYLINE, SCHEMA_NOTE].filter((words) => note.includes(words));
}

/** What the runtime adds to a prompt, such as a summary, starts with a bracket. A mark stands for a text. */
function isRuntimeText(text: string) {
  return text.startsWith("[") && !text.startsWith(MARK);
}

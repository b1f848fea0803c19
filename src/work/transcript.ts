import type { LanguageModelV4 } from "@ai-sdk/provider";
import { fileAt } from "../core/history/files.ts";
import { CHARS_PER_TOKEN } from "../core/usage/ledger.ts";
import type { FilePart, Message } from "../core/history/messages.ts";
import { type Audience, type Block, blocksOf } from "../core/history/segments.ts";
import { findRun } from "../core/read.ts";
import type { RunRecord, State } from "../core/records.ts";
import { fits, type Size, totalOf } from "../core/history/window.ts";
import { byteLength } from "../protocol/json.ts";

export interface Passage extends Block {
  size: Size;
  files: FilePart[];
  /** It holds files or a provider's own data, which that provider may refuse, now or once they have expired. */
  refusable: boolean;
}

interface Turn {
  run: Pick<RunRecord, "id" | "turn" | "startedAfter">;
  passages: Passage[];
}

export const TOKENS_PER_FILE = 1500;

/** The conversation as a model reads it. Ended turns are built once and kept, so a turn costs little more than itself. */
export class Transcript {
  readonly #state: State;
  readonly #turns = new Map<string, Turn>();
  /** Which of our calls each id in the prompt stands for. */
  readonly #ids = new Map<string, string>();
  #builtFor = "";

  constructor(state: State) {
    this.#state = state;
  }

  /** Something new is known about this run. */
  forget(runId: string): void {
    this.#turns.delete(runId);
  }

  clear(): void {
    this.#turns.clear();
    this.#ids.clear();
  }

  /** The window's passages, oldest first. It reads back no further than it takes to overflow `most`. */
  read(model: Pick<LanguageModelV4, "provider" | "modelId">, most: Size): Passage[] {
    const { window, lastStarted, erasedSeq, active } = this.#state.head;
    const plainBefore = active?.attempt.plain ? active.turn : (window.plainBefore ?? 0);
    const purpose = [model.provider, model.modelId, window.turn, window.round, plainBefore, erasedSeq].join("\n");
    if (purpose !== this.#builtFor) this.clear();
    this.#builtFor = purpose;

    const turns: Passage[][] = [];
    let size = totalOf([]);
    for (let id = lastStarted; id !== undefined && fits(size, most);) {
      const turn = this.#turns.get(id) ?? this.#build(id, model, plainBefore);
      if (!turn) break;
      turns.push(turn.passages);
      size = totalOf(turn.passages, size);
      id = turn.run.turn === window.turn ? undefined : turn.run.startedAfter;
    }
    return turns.reverse().flat();
  }

  #build(id: string, model: Pick<LanguageModelV4, "provider" | "modelId">, plainBefore: number): Turn | undefined {
    const { window } = this.#state.head;
    const run = findRun(this.#state, id);
    if (!run) return undefined;
    const audience: Audience = {
      wrote: (round) => round.provider === model.provider && round.model === model.modelId,
      idOf: (call, providerId) => this.#idOf(call.id, providerId),
      plain: (run.turn ?? 0) < plainBefore,
    };
    const blocks = blocksOf(this.#state, run, audience, run.turn === window.turn ? window.round : 1);
    const turn = {
      run: { id, turn: run.turn, startedAfter: run.startedAfter },
      passages: blocks.map((block) => this.#measure(block, audience)),
    };
    if (run.ended) this.#turns.set(id, turn);
    return turn;
  }

  /** A provider that has signed or stored a call needs its own id back. Mistral takes only nine letters and digits. */
  #idOf(callId: string, providerId = ""): string {
    const choices = [/^[\w-]{1,64}$/.test(providerId) && providerId, callId.slice(-9)];
    const id = choices.find((choice) => choice && (this.#ids.get(choice) ?? callId) === callId) || callId.slice(-20);
    this.#ids.set(id, callId);
    return id;
  }

  #measure(block: Block, { plain }: Audience): Passage {
    const files = block.messages.flatMap(filesIn);
    const size = { tokens: 0, bytes: 0, blocks: 1 };
    let marked = false;
    for (const { content } of block.messages) {
      for (const { providerOptions, ...part } of content) {
        size.tokens += tokensIn(part);
        // Signatures and encrypted reasoning take memory, and say nothing of tokens.
        if (providerOptions) size.bytes += JSON.stringify(providerOptions).length;
        marked ||= !!providerOptions || "providerExecuted" in part;
      }
    }
    for (const file of files) {
      const bytes = fileAt(this.#state, file.data)?.base64.length ?? 0;
      size.bytes += bytes;
      size.tokens += file.mediaType.startsWith("text/") ? Math.ceil((bytes * 0.75) / CHARS_PER_TOKEN) : TOKENS_PER_FILE;
    }
    return { ...block, size, files, refusable: !plain && (marked || files.length > 0) };
  }
}

/** An estimate, by bytes since other scripts take more tokens a character. */
export function tokensIn(value: unknown): number {
  return Math.ceil(byteLength(JSON.stringify(value)) / CHARS_PER_TOKEN);
}

function filesIn({ content }: Message): FilePart[] {
  return content.flatMap((part) => {
    if (part.type === "reasoning-file") return { ...part, type: "file" as const };
    const inner = part.type === "tool-result" && part.output.type === "content" ? part.output.value : [part];
    return inner.filter((candidate) => candidate.type === "file");
  });
}

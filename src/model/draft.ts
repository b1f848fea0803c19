import type { LanguageModelV4StreamPart, SharedV4ProviderMetadata } from "@ai-sdk/provider";
import type { DraftRecord } from "../core/runs/records.ts";
import type { LiveFrame } from "../protocol/frames.ts";
import type { Usage } from "../protocol/shapes/usage.ts";
import { asName, asText } from "./values.ts";

type Delta = Extract<LiveFrame, { type: "delta" }>;

/** A part of the reply that arrives in pieces. */
export interface StreamingPart {
  type: "streaming";
  kind: Delta["kind"];
  /** Its place in the reply. */
  index: number;
  text: string;
  /** How many characters of the text have been sent to readers. */
  sent: number;
  open: boolean;
  tool?: string;
  providerMetadata?: SharedV4ProviderMetadata;
  /** How many characters at the start of the text are a paragraph break that the model did not write. */
  addedChars?: number;
}

/** A part of the reply that arrives in one chunk. */
export type WholePart =
  | Extract<LanguageModelV4StreamPart, { type: "tool-call" | "tool-result" | "file" | "reasoning-file" | "custom" }>
  | SourcePart;

export type SourcePart = Extract<LanguageModelV4StreamPart, { type: "source" }> & { citedText?: string };

/** Where a draft sends its frames and saves itself. */
export interface DraftOutlet {
  runId: string;
  round: number;
  isPrivate: (tool: string) => boolean;
  show: (frame: LiveFrame) => void;
  save: (record: DraftRecord) => void;
}

const SAVE_EVERY_MS = 1000;
/**
 * The least time between two frames of one part, which is about one refresh of a screen. Its first token, and one that
 * comes after a pause, are sent at once.
 */
const FRAME_MS = 16;

/** A reply that is still streaming. Its tokens go straight to readers, and to storage only about once a second. */
export class Draft {
  readonly parts: (StreamingPart | WholePart)[] = [];
  /** The usage that the provider has reported so far. */
  usage?: Usage;
  /** The model that the provider says is answering. */
  responseModel?: string;
  /** All characters generated so far, including reasoning and calls' arguments. */
  chars = 0;
  /** Milliseconds from the request to the first content. */
  firstChunkMs?: number;
  readonly #requestId: string;
  readonly #outlet: DraftOutlet;
  readonly #latest = new Map<string, StreamingPart>();
  #generationId?: string;
  #burst?: ReturnType<typeof setTimeout>;
  #saving?: ReturnType<typeof setTimeout>;
  #sentAt = 0;
  #closed = false;

  constructor(requestId: string, outlet: DraftOutlet) {
    this.#requestId = requestId;
    this.#outlet = outlet;
  }

  get generationId(): string | undefined {
    return this.#generationId;
  }

  set generationId(id: unknown) {
    this.#generationId = asName(id);
  }

  /** The open part with this id, or a new one. Providers reuse the ids of ended parts, and some send no start chunk. */
  openPart(kind: StreamingPart["kind"], id: string, tool?: string): StreamingPart {
    const known = this.#latest.get(`${kind}:${id}`);
    if (known?.open) return known;
    const part: StreamingPart = {
      type: "streaming",
      kind,
      index: this.parts.length,
      text: "",
      sent: 0,
      open: true,
      tool,
    };
    this.flush();
    this.parts.push(part);
    this.#latest.set(`${kind}:${id}`, part);
    if (kind === "reasoning") this.#show(this.#reasoningFrame("reasoning.started", part));
    return part;
  }

  latestPart(kind: StreamingPart["kind"], id: string): StreamingPart | undefined {
    return this.#latest.get(`${kind}:${id}`);
  }

  append(part: StreamingPart, delta: unknown): void {
    const text = asText(delta);
    if (!text || this.#closed) return;
    part.text += text;
    this.chars += text.length;
    this.scheduleSave();
    if (!part.sent) return this.flush();
    if (this.#burst !== undefined) return;
    const waitMs = this.#sentAt + FRAME_MS - Date.now();
    if (waitMs <= 0) return this.flush();
    this.#burst = setTimeout(() => {
      this.#burst = undefined;
      this.flush();
    }, waitMs);
  }

  endPart(part: StreamingPart): void {
    if (!part.open) return;
    this.flush();
    part.open = false;
    if (part.kind === "reasoning") this.#show(this.#reasoningFrame("reasoning.ended", part));
  }

  /** Saves the draft within a second. */
  scheduleSave(): void {
    if (this.#closed) return;
    this.#saving ??= setTimeout(() => {
      this.#saving = undefined;
      this.flush();
      this.#outlet.save(this.record());
    }, SAVE_EVERY_MS);
  }

  flush(): void {
    for (const part of this.#streamingParts()) {
      if (part.sent === part.text.length) continue;
      this.#show(this.#delta(part, part.sent, part.text.length));
      part.sent = part.text.length;
      this.#sentAt = Date.now();
    }
  }

  /** Sends readers what they still lack. Nothing is sent or saved after this. */
  close(): void {
    for (const part of this.#streamingParts()) this.endPart(part);
    for (const timer of [this.#burst, this.#saving]) if (timer !== undefined) clearTimeout(timer);
    this.#burst = this.#saving = undefined;
    this.#closed = true;
  }

  /** The frames that bring a new reader level with the others. */
  replay(): LiveFrame[] {
    if (this.#closed) return [];
    return this.#streamingParts().flatMap((part) => {
      const text = part.sent ? [this.#delta(part, 0, part.sent)] : [];
      if (part.kind !== "reasoning") return text;
      const end = part.open ? [] : [this.#reasoningFrame("reasoning.ended", part)];
      return [this.#reasoningFrame("reasoning.started", part), ...text, ...end];
    });
  }

  record(): DraftRecord {
    const written = (kind: StreamingPart["kind"]): string =>
      this.#streamingParts()
        .map((part) => (part.kind === kind ? part.text : ""))
        .join("");
    const { chars, firstChunkMs, generationId, responseModel, usage } = this;
    return {
      requestId: this.#requestId,
      text: written("text"),
      reasoning: written("reasoning"),
      chars,
      firstChunkMs,
      generationId,
      responseModel,
      usage,
    };
  }

  #streamingParts(): StreamingPart[] {
    return this.parts.filter((part) => part.type === "streaming");
  }

  #show(frame: LiveFrame): void {
    if (!this.#closed) this.#outlet.show(frame);
  }

  #reasoningFrame(type: "reasoning.started" | "reasoning.ended", { index }: StreamingPart): LiveFrame {
    return { type, runId: this.#outlet.runId, round: this.#outlet.round, part: index };
  }

  #delta({ index: part, kind, text, tool }: StreamingPart, offset: number, end: number): Delta {
    const { runId, round, isPrivate } = this.#outlet;
    const hidden = (kind === "tool_input" && isPrivate(tool ?? "")) || undefined;
    return { type: "delta", runId, round, part, kind, offset, text: text.slice(offset, end), tool, private: hidden };
  }
}

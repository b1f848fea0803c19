import type { LanguageModelV4StreamPart, SharedV4ProviderMetadata } from "@ai-sdk/provider";
import { dig } from "../protocol/json.ts";
import type { Draft, StreamingPart } from "./draft.ts";
import { BrokenStream, UnusableReply } from "./failure.ts";
import { breakBefore } from "./paragraphs.ts";
import { containerOf, isCompaction, isPause } from "./providers/anthropic.ts";
import { isMadeUpFinish, originalArguments } from "./providers/openrouter.ts";
import { hidesEmptyStream } from "./providers/workers-ai.ts";
import type { AdaptedTools } from "./tools.ts";
import { earlyUsage, finalUsage, type FinishPart } from "./usage.ts";
import { asArguments, asName, asText } from "./values.ts";

interface FinishReason {
  unified: string;
  raw?: string;
}

interface Chunk {
  id: string;
  providerMetadata?: SharedV4ProviderMetadata;
}

/** Puts a stream's chunks into a draft, and says how the reply ended. */
export class Assembler {
  readonly #draft: Draft;
  readonly #provider: string;
  readonly #restoreCall: AdaptedTools["restoreCall"];
  #textKind: "text" | "reasoning" = "text";
  #finishReason?: FinishReason;
  #wantsApproval = false;

  constructor(draft: Draft, provider: string, restoreCall: AdaptedTools["restoreCall"]) {
    this.#draft = draft;
    this.#provider = provider;
    this.#restoreCall = restoreCall;
  }

  add(chunk: LanguageModelV4StreamPart): void {
    const draft = this.#draft;
    switch (chunk.type) {
      case "text-start":
        this.#textKind = isCompaction(chunk.providerMetadata) ? "reasoning" : "text";
        return void this.#open(this.#textKind, chunk);
      case "text-delta":
        return this.#addText(this.#open(this.#textKind, chunk), asText(chunk.delta));
      case "text-end":
        for (const { source, citedText } of chunk.citations ?? []) {
          draft.parts.push({ ...source, type: "source", citedText });
        }
        return this.#end(this.#textKind, chunk);
      case "reasoning-start":
        return void this.#open("reasoning", chunk);
      case "reasoning-delta":
        return draft.append(this.#open("reasoning", chunk), chunk.delta);
      case "reasoning-end":
        return this.#end("reasoning", chunk);
      case "tool-input-start": {
        const { toolName } = this.#restoreCall({ toolName: chunk.toolName, input: "" });
        return void draft.openPart("tool_input", chunk.id, asName(toolName));
      }
      case "tool-input-delta":
        return draft.append(draft.openPart("tool_input", chunk.id), chunk.delta);
      case "tool-input-end":
        return this.#end("tool_input", chunk);
      case "tool-call": {
        const streamed = draft.latestPart("tool_input", chunk.toolCallId)?.text;
        const call = { ...chunk, input: originalArguments(asArguments(chunk.input), streamed) };
        if (!call.providerExecuted) return void draft.parts.push(this.#restoreCall(call));
        // Google keeps one text part open across its own tools. What follows the tool must be a part of its own.
        for (const part of draft.parts) if (part.type === "streaming" && part.kind === "text") draft.endPart(part);
        return void draft.parts.push(call);
      }
      case "tool-result":
        // A preview, such as a half-drawn image, is large and is never kept.
        if (!chunk.preliminary) draft.parts.push(chunk);
        return;
      case "file":
      case "reasoning-file":
      case "source":
        return void draft.parts.push(chunk);
      case "custom":
      case "raw": {
        const usage = earlyUsage(chunk);
        if (usage) draft.usage = usage;
        else if (chunk.type === "custom") draft.parts.push(chunk);
        return;
      }
      case "response-metadata":
        draft.generationId ??= chunk.id;
        draft.responseModel ??= asName(chunk.modelId);
        return draft.scheduleSave();
      case "tool-approval-request":
        this.#wantsApproval = true;
        return;
      case "finish":
        return this.#finish(chunk);
      case "error":
        throw chunk.error;
      case "stream-start":
      case "ping":
        return;
    }
  }

  /** Throws unless the stream held a whole reply that can be used. */
  ending(): { finishReason: string; paused?: true } {
    if (!this.#finishReason) throw new BrokenStream("The model's stream ended before its reply did.");
    if (this.#wantsApproval) {
      throw new UnusableReply(
        "The provider asked for approval to run a tool of its own, which Belay cannot give. " +
          'Set that tool\'s requireApproval to "never", or connect its server with belay-agents/mcp.',
      );
    }
    const { unified, raw = "" } = this.#finishReason;
    if (isPause(raw)) return { finishReason: unified, paused: true };
    // Servers that only resemble OpenAI's have their own words for the token limit.
    return { finishReason: unified === "other" && /length|max_tokens/i.test(raw) ? "length" : unified };
  }

  #addText(part: StreamingPart, text: string): void {
    if (part.text || !text || part.kind !== "text") return this.#draft.append(part, text);
    const added = breakBefore(this.#draft, part, text);
    part.addedChars = added.length;
    this.#draft.append(part, added + text);
  }

  /** A signature can come on any of a part's chunks, and the latest one is complete. */
  #open(kind: StreamingPart["kind"], { id, providerMetadata }: Chunk): StreamingPart {
    const part = this.#draft.openPart(kind, id);
    if (providerMetadata) part.providerMetadata = providerMetadata;
    return part;
  }

  #end(kind: StreamingPart["kind"], { id, providerMetadata }: Chunk): void {
    const part = this.#draft.latestPart(kind, id);
    if (!part) return;
    if (providerMetadata) part.providerMetadata = providerMetadata;
    this.#draft.endPart(part);
  }

  #finish(chunk: FinishPart): void {
    const draft = this.#draft;
    const usage = finalUsage(chunk);
    const reason = finishReasonOf(chunk);
    const isEmpty = !draft.parts.length && !usage;
    if (wasCut(reason) || isMadeUpFinish(this.#provider, reason.raw) || (isEmpty && hidesEmptyStream(this.#provider))) {
      // A stream that was cut reports its running total as if it were the final one.
      if (usage) draft.usage = { ...usage, complete: false };
      throw new BrokenStream(`The model's stream ended before its reply did${reason.raw ? ` (${reason.raw})` : ""}.`);
    }
    const container = containerOf(chunk.providerMetadata);
    // When Anthropic's code goes on to its next call, no model runs, so a usage of zero is correct.
    draft.usage = usage ?? (container ? { inputTokens: 0, outputTokens: 0, complete: true } : draft.usage);
    if (container) draft.parts.push(container);
    this.#finishReason = reason;
  }
}

function finishReasonOf({ finishReason }: FinishPart): FinishReason {
  return { unified: asName(dig(finishReason, "unified")) ?? "other", raw: asName(dig(finishReason, "raw")) };
}

/** Packages also send a finish when the stream broke, or ran out before the provider said that the reply had ended. */
function wasCut({ unified, raw }: FinishReason): boolean {
  if (unified === "error" || unified === "interrupted") return true;
  return raw === undefined ? unified === "other" : /error|abort|insufficient/i.test(raw);
}

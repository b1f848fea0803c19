import type { StoredEvent } from "../../../src/protocol/frames.ts";
import type { Call } from "../../../src/protocol/shapes/call.ts";
import type { RunInput } from "../../../src/protocol/shapes/input.ts";
import type { StopReason } from "../../../src/protocol/shapes/result.ts";

/** What a directory should show of a session, worked out from the frames that its readers get. */
export class Conversation {
  createdAt?: string;
  lastEventAt?: string;
  lastStopReason?: StopReason;
  /** Its inputs and replies. */
  readonly texts: string[] = [];
  /** Every title that someone has set. */
  readonly titles: string[] = [];
  /** The latest view of each call, those of sub-agents too. */
  readonly calls = new Map<string, Call>();
  #firstInput?: string;
  #activeId?: string;

  get title() {
    return this.titles.at(-1) ?? this.#firstInput?.slice(0, 100).trimEnd() ?? "";
  }

  see(event: StoredEvent) {
    this.createdAt ??= event.at;
    this.lastEventAt = event.at;
    if ("call" in event) this.#changed(event.call);
    if (event.type === "session.updated" && event.title !== undefined) this.titles.push(event.title);
    if (event.type === "run.queued" && event.trigger?.type !== "call") this.#add(event.input, "user");
    if (event.type === "message.appended") this.#add(event.message.content, event.message.role);
    if (event.type === "round.replied") this.#add(event.text, "assistant");
    if (event.type === "run.started") this.#activeId = event.runId;
    if (event.type !== "run.ended") return;
    this.#add(event.result.partialMessage?.text ?? "", "assistant");
    if (event.runId === this.#activeId) this.lastStopReason = event.result.stopReason;
  }

  #changed(call: Call) {
    this.calls.set(call.id, call);
    for (const child of call.children ?? []) this.#changed(child);
  }

  #add(content: RunInput | { type: string; text?: string }[], role: string) {
    const parts = typeof content === "string" ? [{ type: "text", text: content }] : content;
    const text = parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
    if (!text || (role !== "user" && role !== "assistant")) return;
    this.texts.push(text);
    if (role === "user") this.#firstInput ??= text;
  }
}

/** The unique words in these texts, as search compares them. */
export function wordsIn(texts: string[]) {
  return new Set(texts.flatMap((text) => text.toLowerCase().match(/[a-z]+-\w+\./g) ?? []));
}

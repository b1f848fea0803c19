// The rules for auxiliary requests: those for a summary of old turns, and those for a description of an image.
import type { LanguageModelV4Prompt } from "@ai-sdk/provider";
import { must } from "./must.ts";

/** How the provider says what became of a request. A request that a stop or a crash cuts has neither outcome. */
export interface Outcome {
  finished: (text: string) => void;
  failed: (why: "too long" | "invalid" | "other") => void;
}

/** The unique words that start inputs and replies. */
const MARKERS = /(input|task|word)-\w+\./g;
const SUMMARY = /(summary-\d+\.)+/;

/** The unique word that a text starts with. */
export function markerOf(text: string) {
  return text.slice(0, text.indexOf(".") + 1);
}

/** What the provider has summarised and described for one conversation. */
export class AuxiliaryRequests {
  /** For each whole summary, the markers of all that it was written from, earlier summaries included. */
  readonly #summaries = new Map<string, Set<string>>();
  readonly #inFailedSummary = new Set<string>();
  /** By the image's base64. */
  readonly descriptions = new Map<string, string>();
  readonly failedDescriptions = new Set<string>();

  summarizing(prompt: LanguageModelV4Prompt): Outcome {
    const text = JSON.stringify(prompt);
    const read = text.match(MARKERS) ?? [];
    const covered = new Set([...this.#coveredBy(text), ...read]);
    return {
      finished: (summary) => this.#summaries.set(summary, covered),
      failed: () => read.forEach((marker) => this.#inFailedSummary.add(marker)),
    };
  }

  describing(prompt: LanguageModelV4Prompt): Outcome {
    const image = prompt.flatMap(({ role, content }) => (role === "user" ? content : [])).at(-1);
    must(image?.type === "file" && image.data.type === "data", "A request for a description holds the image");
    const base64 = String(image.data.data);
    must(!this.descriptions.has(base64), "An image is described once");
    return {
      finished: (description) => this.descriptions.set(base64, description),
      failed: () => this.failedDescriptions.add(base64),
    };
  }

  /** `leftOut` is the inputs and replies that a prompt lacks. Returns whether a failed summary lost any of them. */
  checkSummary(summary: string, leftOut: string[]) {
    const covered = this.#coveredBy(summary);
    const lost = leftOut.map(markerOf).filter((marker) => !covered.has(marker));
    for (const marker of lost) must(this.#mayBeLost(marker), `The summary covers ${marker}, which was left out`);
    return lost.length > 0;
  }

  /** When a summary fails, its turns are left out without one. */
  #mayBeLost(marker: string) {
    return this.#inFailedSummary.has(marker);
  }

  #coveredBy(text: string) {
    const summary = SUMMARY.exec(text)?.[0];
    const covered = summary ? this.#summaries.get(summary) : new Set<string>();
    must(covered, `${summary} is a whole summary of this conversation`);
    return covered;
  }
}

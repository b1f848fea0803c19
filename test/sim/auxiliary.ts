// The rules for auxiliary requests: those for a summary of old turns, and those for a description of an image.
import type { LanguageModelV4Prompt } from "@ai-sdk/provider";
import { must } from "./must.ts";

type Turn = { id: string };

export type Why = "too long" | "invalid" | "unauthorized" | "other";

/** How the provider says what became of a request. A request that a stop or a crash cuts has neither outcome. */
export interface Outcome {
  finished: (text: string) => void;
  failed: (why: Why) => void;
}

/** The unique words that start inputs and replies. */
const MARKERS = /(input|task|word)-\w+\./g;
export const MARK = "[This text was left out";
const SUMMARY = /(summary-\d+\.)+/;

export function markersIn(text: string): string[] {
  return text.match(MARKERS) ?? [];
}

/** The first unique word of a text. */
export function markerOf(text: string) {
  return markersIn(text)[0] ?? "";
}

/** What the provider has summarised and described for one conversation. */
export class AuxiliaryRequests {
  /** For each whole summary, the markers of all that it was written from, earlier summaries included. */
  readonly #summaries = new Map<string, Set<string>>();
  /** The latest run in which a summary failed. */
  #failedIn?: Turn;
  /** By the image's base64. */
  readonly descriptions = new Map<string, string>();
  readonly failedDescriptions = new Set<string>();

  summarizing(prompt: LanguageModelV4Prompt, run: Turn): Outcome {
    const text = JSON.stringify(prompt);
    // A very small window can cut the mark itself short.
    const read = [...markersIn(text), ...(text.includes("[This text") ? [MARK] : [])];
    const covered = new Set([...this.coveredBy(text), ...read]);
    let written = "";
    return {
      finished: (summary) => this.#summaries.set((written = summary), covered),
      // One that was cut by the token limit finishes, and then fails.
      failed: () => {
        this.#summaries.delete(written);
        this.#failedIn = run;
      },
    };
  }

  /** A run that goes on after this was refused room for a summary, and does without it. */
  couldNotReserve(run: Turn | undefined) {
    this.#failedIn = run ?? this.#failedIn;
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

  /** `leftOut` is the inputs and replies that a prompt of this run lacks. Returns whether any still waits for its summary. */
  checkSummary(summary: string, leftOut: string[], run: Turn) {
    const covered = this.coveredBy(summary);
    // What has a mark in its place is summarised as that mark.
    if (covered.has(MARK)) return false;
    const [missing] = leftOut.flatMap((text) => markerOf(text) || []).filter((marker) => !covered.has(marker));
    must(!missing || this.#failedIn === run, `The summary covers ${missing}, unless one has failed in this very run`);
    return !!missing;
  }

  /** The markers of all that the summary in this text was written from. */
  coveredBy(text: string) {
    const summary = SUMMARY.exec(text)?.[0];
    const covered = summary ? this.#summaries.get(summary) : new Set<string>();
    must(covered, `${summary} is a whole summary of this conversation`);
    return covered;
  }
}

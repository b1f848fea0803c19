import { BelayError, type Summary, type Usage } from "../../client/index.ts";
import { count, dollars, type Status } from "../timeline/words.ts";

export const STATES: Record<Summary["state"], Status> = {
  running: ["running", "busy"],
  awaiting_approval: ["awaiting approval", "asks"],
  handed_off: ["with a person", "warn"],
  idle: ["idle", "idle"],
};

export function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function plural(amount: number, noun: string): string {
  return `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

export function tokensOf({ inputTokens, outputTokens }: Usage): number {
  return inputTokens + outputTokens;
}

/** The cost, or else the tokens. A plus sign says that more may have been used. */
export function usageInBrief(usage: Usage): string {
  const more = usage.complete ? "" : "+";
  return usage.cost ? dollars(usage.cost) + more : `${count(tokensOf(usage))}${more} tokens`;
}

const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "short" });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

export function exactTime(at: string): string {
  return DATE_AND_TIME.format(new Date(at));
}

export function relativeTime(at: string): string {
  const minutes = Math.trunc((Date.parse(at) - Date.now()) / 60_000);
  const distance = Math.abs(minutes);
  if (distance < 1) return "just now";
  if (distance < 60) return RELATIVE.format(minutes, "minute");
  if (distance < 48 * 60) return RELATIVE.format(Math.trunc(minutes / 60), "hour");
  return DATE.format(new Date(at));
}

export function explain(error: unknown): string {
  if (error instanceof BelayError && error.code === "unreachable")
    return "The server cannot be reached. Check your connection.";
  return error instanceof Error ? error.message : "Something went wrong.";
}

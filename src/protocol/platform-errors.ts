// Cloudflare's errors are all plain `Error`s, so only their flags and their words tell one from another.
import { messageOf } from "./errors.ts";
import { dig } from "./json.ts";

/** The first match wins, since an object that has run out of something also says that it was reset. */
const CAUSES = [
  ["depth", /subrequest depth limit/i],
  ["subrequests", /too many (subrequests|API requests by single worker)/i],
  ["quota", /exceeded allowed .{0,60}free tier|spending cap for Durable Objects/i],
  ["storage_full", /SQLITE_FULL|database or disk is full/],
  ["memory", /exceeded (its )?memory limit|memory limit exceeded/i],
  ["cpu", /exceeded (its )?CPU time limit/i],
  ["overloaded", /Durable Object is overloaded|too much load on Durable Objects|too many concurrent storage/i],
  ["deploy", /reset because its code was updated/i],
  ["reset", /Durable Object reset|object to be reset|Durable Object instance is no longer active/i],
  ["network", /Network connection lost/i],
] as const;

const MAX_CHAIN = 5;

export type PlatformCause = (typeof CAUSES)[number][0];

/** Which of the platform's limits or faults is behind an error, if any. It is one of a few fixed words, so it can be logged. */
export function platformCauseOf(error: unknown): PlatformCause | undefined {
  try {
    for (let link = error, length = 0; link && length < MAX_CHAIN; link = dig(link, "cause"), length++) {
      const message = messageOf(link).slice(0, 1000);
      const [cause] = CAUSES.find(([, words]) => words.test(message)) ?? [];
      if (cause) return cause;
      if (dig(link, "overloaded") === true) return "overloaded";
      if (dig(link, "durableObjectReset") === true) return "reset";
    }
  } catch {
    // User code can throw a value that throws when it is read.
  }
  return undefined;
}

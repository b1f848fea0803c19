import type { Failure } from "./outgoing.ts";
import type { Texts } from "./texts.ts";
import { relativeTime } from "./time.ts";

/** A message for the errors that a visitor can do something about. */
export function explain(error: unknown, texts: Texts): string | undefined {
  if (error instanceof DOMException && /^Not(Allowed|Found|Readable)Error$/.test(error.name)) return texts.noMicrophone;
  const { code, message, retryAfter = 0 } = (error ?? {}) as Failure;
  switch (code) {
    case "too_large":
      return texts.tooLarge;
    case "input_changed":
      return texts.inputChanged;
    case "files_lost":
      return texts.filesLost;
    // These are the app's own words, written for its users.
    case "refused":
      return message;
    case "rate_limited":
      if (retryAfter <= 60) return texts.rateLimited;
      return texts.rateLimitedUntil.replace("{time}", relativeTime(retryAfter));
    default:
      return undefined;
  }
}

// One request to the collector, and what OTLP/HTTP says to do about its answer.
import type { Clock } from "../protocol/clock.ts";
import { count, dig } from "../protocol/json.ts";
import { withTimeout } from "../work/timeout.ts";
import type { OtlpOptions } from "./options.ts";

const TIMEOUT_MS = 10_000;
/** OTLP forbids a retry after any other status. */
const RETRYABLE = [429, 502, 503, 504];

export type Answer =
  /** `rejected` counts the spans that a partial success left out. They must not be sent again. */
  | { outcome: "accepted"; status: number; rejected?: number }
  | { outcome: "refused"; status: number }
  | { outcome: "retry"; status: number; retryAfterMs?: number };

/** Rejects if no answer comes. */
export async function post(options: OtlpOptions, body: string, clock: Clock, signal: AbortSignal): Promise<Answer> {
  const headers = new Headers(options.headers);
  headers.set("content-type", "application/json");
  // The status settles the matter, even if the body then fails or never ends.
  let answer: Answer | undefined;
  try {
    return await withTimeout(clock, TIMEOUT_MS, signal, async (inner) => {
      // Following a redirect would take the headers to another server.
      const response = await fetch(options.url, { method: "POST", headers, body, redirect: "manual", signal: inner });
      answer = answerOf(response, clock);
      if (answer.outcome === "accepted") {
        answer.rejected = count(Number(dig(await response.json(), "partialSuccess", "rejectedSpans")));
      } else {
        await response.body?.cancel();
      }
      return answer;
    });
  } catch (error) {
    if (answer) return answer;
    throw error;
  }
}

function answerOf({ ok, status, headers }: Response, clock: Clock): Answer {
  if (!RETRYABLE.includes(status)) return { outcome: ok ? "accepted" : "refused", status };
  // It is a number of seconds, or a date.
  const after = headers.get("retry-after") ?? "";
  const retryAfterMs = /^\d+$/.test(after) ? Number(after) * 1000 : count(Date.parse(after) - clock.now());
  return { outcome: "retry", status, retryAfterMs };
}

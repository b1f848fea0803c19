// Asking the directory for leave to make a model request.
import { ASSUMED_PRICE, costOf } from "../../core/usage/prices.ts";
import { sleep } from "../../protocol/clock.ts";
import { Refusal } from "../../protocol/errors.ts";
import { AgentFailure } from "../../work/agents.ts";
import type { PlannedRequest } from "../../work/directory-link.ts";
import type { Reservation } from "../messages.ts";
import type { Reporter, ReportingSession } from "./reporter.ts";

/** What is reserved for a reply whose length the agent does not limit. */
const ASSUMED_OUTPUT_TOKENS = 4096;
/** How long a session waits for the directory if it last heard of a budget or a halt. Its run then fails. */
const STRICT_WAIT_MS = 10_000;
/** Any other session goes on after this long, or after this many failures. A deploy fails one request. */
const LENIENT = { waitMs: 4000, failures: 2 };
const MAX_PAUSE_MS = 1000;

/** Resolves with whether the budget has room. A halt stops the run, and so fires the signal. */
export async function reserve(
  { clock, warn }: ReportingSession,
  reporter: Reporter,
  request: PlannedRequest,
  signal: AbortSignal,
): Promise<boolean> {
  const began = clock.now();
  const isStrict = (): boolean => !!(reporter.filing.heard?.hasBudget ?? reporter.filing.heard?.haltId);
  const timeLeft = (): number => began + (isStrict() ? STRICT_WAIT_MS : LENIENT.waitMs) - clock.now();
  let failures = 0;
  for (let tries = 0; timeLeft() > 0 && (isStrict() || failures < LENIENT.failures); tries++) {
    const pauseMs = Math.min(100 * (tries - 1), MAX_PAUSE_MS, timeLeft());
    if (pauseMs > 0) await sleep(clock, pauseMs);
    try {
      const answer = await reporter.report(signal, Math.max(timeLeft(), 1), reservationFor(request));
      signal.throwIfAborted();
      // Leave that was given before a halt can arrive after it.
      if (answer?.reserved !== undefined && !reporter.filing.heard?.haltId) return answer.reserved;
    } catch (error) {
      signal.throwIfAborted();
      // With no binding, nothing would ever be listed or limited, and only the log would say so.
      if (error instanceof Refusal && error.code === "not_configured") throw error;
      if (!failures++) warn("directory.failed", {}, error);
    }
  }
  if (!isStrict()) return true;
  throw new AgentFailure("directory_unavailable", "Asking the directory", "It did not answer in 10 seconds.");
}

function reservationFor(request: PlannedRequest): Reservation {
  const { tokens: inputTokens, maxOutputTokens: outputTokens = ASSUMED_OUTPUT_TOKENS, price = ASSUMED_PRICE } = request;
  // The whole prompt may be written to the provider's cache, which can cost more than reading it.
  const dearest = { ...price, input: Math.max(price.input, price.cacheWrite ?? 0) };
  return { tokens: inputTokens + outputTokens, cost: costOf({ inputTokens, outputTokens }, dearest) };
}

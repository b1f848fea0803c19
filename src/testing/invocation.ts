import { firstTick } from "../protocol/cron.ts";
import { validate } from "../protocol/validate.ts";
import { type Schedule, ScheduleBody } from "../protocol/schedules.ts";
import type { ToolInvocation } from "../tools/invocation.ts";

/** A `ToolInvocation` that records what a handler does with it. */
export interface TestInvocation extends ToolInvocation {
  /** Each value that the handler gave to `progress`. */
  progressed: unknown[];
  /** Set by the handler's first `cancelRun`. */
  cancelled: { reason: string | undefined } | undefined;
  /** Set by the handler's first `handOff`. */
  handedOff?: { reason: string | undefined };
  /** The schedules that the handler has set and not removed, by id. Nothing runs them. */
  schedules?: Record<string, Schedule>;
}

/**
 * Makes the last argument of a handler or hook, so that a test can call it directly. Pass a `signal` to test a stop.
 */
export function testInvocation(overrides: Partial<ToolInvocation> = {}): TestInvocation {
  const call: TestInvocation = {
    signal: new AbortController().signal,
    sessionId: "test-session",
    runId: "test-run",
    callId: "test-call",
    idempotencyKey: crypto.randomUUID(),
    caller: { id: "test-caller", claims: {} },
    context: undefined,
    progressed: [],
    cancelled: undefined,
    progress: (value) => void call.progressed.push(value),
    cancelRun: (reason) => void (call.cancelled ??= { reason }),
    handOff: (reason) => void (call.handedOff ??= { reason }),
    async schedule({ id = call.callId, ...body }) {
      const { input, at = "", cron, timeZone } = validate(ScheduleBody, body);
      const nextAt = cron === undefined ? at : new Date(firstTick({ cron, timeZone }, Date.now())).toISOString();
      const timing = cron === undefined ? { at } : { cron, timeZone };
      return ((call.schedules ??= {})[id] = { id, input, ...timing, nextAt, skipped: 0, callerId: call.caller.id });
    },
    unschedule: (id) => Promise.resolve(!!call.schedules?.[id] && delete call.schedules[id]),
    resultToken: () => Promise.resolve("test-result-token"),
    ...overrides,
  };
  return call;
}

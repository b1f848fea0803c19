import type { ToolInvocation } from "../tools/invocation.ts";

/** A `ToolInvocation` that records what a handler does with it. */
export interface TestInvocation extends ToolInvocation {
  /** Each value that the handler gave to `progress`. */
  progressed: unknown[];
  /** Set by the handler's first `cancelRun`. */
  cancelled: { reason: string | undefined } | undefined;
  /** Set by the handler's first `handOff`. */
  handedOff?: { reason: string | undefined };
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
    resultToken: () => Promise.resolve("test-result-token"),
    ...overrides,
  };
  return call;
}

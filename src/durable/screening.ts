// Asks `onInput` about users' inputs before they are stored. Nothing here is stored, so a restart only fails the request.
import type { OnInput } from "../agent/on-input.ts";
import { Refusal } from "../protocol/errors.ts";
import { copy, isRecord, type Json, toJson } from "../protocol/json.ts";
import { NotBlankInput } from "../protocol/sent-input.ts";
import type { Caller, Cancel, RunInput } from "../protocol/shapes.ts";
import type { WorkContext } from "../work/context.ts";
import { withLazy } from "../work/hooks.ts";
import { withTimeout } from "../work/timeout.ts";

const TIMEOUT_MS = 30_000;

/** The hook, with the `env` that only the object knows left to add. */
export type InputHook = (
  input: RunInput,
  hook: Omit<Parameters<OnInput<never>>[1], "env">,
) => ReturnType<OnInput<never>>;

/** One request's place among those that are being screened. */
export interface Screening {
  /** Resolves once every earlier request has been stored or refused. */
  readonly turn: Promise<unknown>;
  /** A stop that has named no run meanwhile. */
  stoppedBy?: Cancel;
  /** Returns the input to store, which is the given one itself unless the hook replaces it. Throws a `Refusal`. */
  screen: (input: RunInput, sender: { caller: Caller; metadata?: Json }) => Promise<RunInput>;
}

type ScreenedSession = Pick<WorkContext, "state" | "limits" | "clock" | "warn">;

export class Screener {
  readonly #session: ScreenedSession;
  readonly #hook: InputHook;
  readonly #pending = new Map<Screening, { runId?: string; erased: AbortController }>();
  #last: Promise<unknown> = Promise.resolve();

  constructor(session: ScreenedSession, hook: InputHook) {
    this.#session = session;
    this.#hook = hook;
  }

  /**
   * Requests are screened side by side and stored in order: `prepare` starts at once, and what it returns is called
   * when every earlier request is through. One that repeats a pending `runId` waits for its turn before it starts.
   */
  inOrder<Answer>(
    runId: string | undefined,
    prepare: (screening: Screening) => Promise<() => Answer>,
  ): Promise<Answer> {
    if (this.#pending.size > this.#session.limits.queuedRuns) {
      throw new Refusal("rate_limited", "Too many inputs are being screened (limits.queuedRuns). Try again shortly.");
    }
    const isRepeat = runId !== undefined && [...this.#pending.values()].some((other) => other.runId === runId);
    const erased = new AbortController();
    const screening: Screening = {
      turn: this.#last,
      screen: (input, sender) => this.#screen(input, sender, erased.signal),
    };
    this.#pending.set(screening, { runId, erased });
    const run = async (): Promise<Answer> => {
      if (isRepeat) await screening.turn;
      const store = await prepare(screening);
      await screening.turn;
      erased.signal.throwIfAborted();
      return store();
    };
    const answer = run().finally(() => this.#pending.delete(screening));
    this.#last = Promise.allSettled([screening.turn, answer]).then(() => {});
    return answer;
  }

  /** A stop that names no run also reaches the sends that are not stored yet. */
  stop(cancel: Cancel): void {
    for (const screening of this.#pending.keys()) screening.stoppedBy ??= cancel;
  }

  /** What was sent before an erasure must not be stored after it. */
  erase(): void {
    const refusal = new Refusal("refused", "The session was erased while this input was being screened.");
    for (const { erased } of this.#pending.values()) erased.abort(refusal);
  }

  async #screen(
    input: RunInput,
    { caller, metadata }: Parameters<Screening["screen"]>[1],
    erased: AbortSignal,
  ): Promise<RunInput> {
    const { state, clock, warn } = this.#session;
    let verdict: { input?: RunInput; refuse?: string };
    try {
      const given = await withTimeout(clock, TIMEOUT_MS, erased, (signal) => {
        const hook = { sessionId: state.head.name, caller: copy(caller), metadata: copy(metadata), signal };
        return this.#hook(
          copy(input),
          withLazy(hook, "context", () => copy(state.get("context"))),
        );
      });
      verdict = readVerdict(given);
    } catch (error) {
      erased.throwIfAborted();
      warn("input.not_screened", {}, error);
      throw new Refusal("unavailable", "The input could not be screened, and was not stored. Try again.");
    }
    if (verdict.refuse !== undefined) throw new Refusal("refused", verdict.refuse);
    return verdict.input ?? input;
  }
}

/** Anything but a clear answer, such as `false` or a misspelt field, must not let the input through. */
function readVerdict(given: unknown): { input?: RunInput; refuse?: string } {
  if (given == null) return {};
  const { input, refuse, ...others } = isRecord(given) ? given : { given };
  if (typeof refuse === "string") return { refuse: refuse.slice(0, 2000) || "This input was refused." };
  if (refuse !== undefined || Object.keys(others).length)
    throw new TypeError("onInput must return nothing, { input } or { refuse }.");
  return input === undefined ? {} : { input: NotBlankInput.parse(toJson(input)) };
}

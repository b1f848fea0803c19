// Asks `onInput` about users' inputs before they are stored. Nothing here is stored, so a restart only fails the request.
import type { OnInput } from "../agent/on-input.ts";
import { Refusal } from "../protocol/errors.ts";
import { clip, copy, isRecord, type Json, toJson } from "../protocol/json.ts";
import { NotBlankInput } from "../protocol/sent-input.ts";
import type { Caller } from "../protocol/shapes/basics.ts";
import type { RunInput } from "../protocol/shapes/input.ts";
import type { Cancel } from "../protocol/shapes/result.ts";
import type { WorkContext } from "../work/context.ts";
import { withLazy } from "../work/hooks.ts";
import { withTimeout } from "../work/timeout.ts";

const TIMEOUT_MS = 30_000;
const MAX_REFUSAL_CHARS = 2000;

interface Verdict {
  input?: RunInput;
  refuse?: string;
}

/** The hook, with the `env` that only the object knows left to add. */
export type InputHook = (
  input: RunInput,
  hook: Omit<Parameters<OnInput<never>>[1], "env">,
) => ReturnType<OnInput<never>>;

/** One request's place among those that are being screened. */
export interface Screening {
  /** A stop that has named no run meanwhile. */
  stoppedBy?: Cancel;
  /** Returns the input to store, which is the given one itself unless the hook replaces it. Throws a `Refusal`. */
  screen: (input: RunInput, sender: { caller: Caller; metadata?: Json }) => Promise<RunInput>;
}

type ScreenedSession = Pick<WorkContext, "state" | "limits" | "clock" | "warn"> & {
  tenancy: { tenant?: string; owner?: string };
};

export class Screener {
  readonly #session: ScreenedSession;
  readonly #hook: InputHook;
  readonly #pending = new Map<Screening, { runId?: string; erased: AbortController }>();
  /** Resolves once every request so far has been stored or refused. */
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
    const screening: Screening = { screen: (input, sender) => this.#screen(input, sender, erased.signal) };
    const turn = this.#last;
    this.#pending.set(screening, { runId, erased });
    const run = async (): Promise<Answer> => {
      if (isRepeat) await turn;
      const store = await prepare(screening);
      await turn;
      erased.signal.throwIfAborted();
      return store();
    };
    const answer = run().finally(() => this.#pending.delete(screening));
    // The empty `then` lets go of the answers, which would otherwise pile up in a chain.
    this.#last = Promise.allSettled([turn, answer]).then(() => {});
    return answer;
  }

  /** Resolves once no request is being screened. */
  async idle(): Promise<void> {
    while (this.#pending.size) await this.#last;
  }

  /** A stop that names no run also reaches the sends that are not stored yet. */
  stop(cancel: Cancel): void {
    for (const screening of this.#pending.keys()) screening.stoppedBy ??= cancel;
  }

  /** What was sent before an erasure must not be stored after it. */
  erase({ forever }: { forever?: boolean }): void {
    // Not a 503, which a client would answer by sending the input again.
    const code = forever ? "gone" : "refused";
    const refusal = new Refusal(code, "The session was erased while this input was being screened.");
    for (const { erased } of this.#pending.values()) erased.abort(refusal);
  }

  async #screen(
    input: RunInput,
    { caller, metadata }: Parameters<Screening["screen"]>[1],
    erased: AbortSignal,
  ): Promise<RunInput> {
    const { state, clock, warn, tenancy } = this.#session;
    let verdict: Verdict;
    try {
      const given = await withTimeout(clock, TIMEOUT_MS, erased, (signal) => {
        const hook = { sessionId: state.head.name, ...tenancy, caller: copy(caller), metadata: copy(metadata), signal };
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

/** Anything but a clear answer, such as `false`, an `Error` or a misspelt field, must not let the input through. */
function readVerdict(given: unknown): Verdict {
  if (given == null) return {};
  const isPlain = isRecord(given) && Object.getPrototypeOf(given) === Object.prototype;
  const { input, refuse, ...others } = isPlain ? given : {};
  if (typeof refuse === "string") return { refuse: clip(refuse, MAX_REFUSAL_CHARS) || "This input was refused." };
  if (!isPlain || refuse != null || Object.keys(others).length) {
    throw new TypeError("onInput must return nothing, { input } or { refuse }.");
  }
  return input == null ? {} : { input: NotBlankInput.parse(toJson(input)) };
}

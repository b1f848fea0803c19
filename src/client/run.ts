import type { SendBody } from "../protocol/commands.ts";
import type { Frame } from "../protocol/frames.ts";
import type { AgentResult } from "../protocol/shapes.ts";
import { cancellation } from "./errors.ts";
import type { Reader } from "./follow.ts";
import { newRunId, type Operations } from "./operations.ts";

/** The options of `Client.run`. */
export interface RunOptions extends Omit<SendBody, "input"> {
  /**
   * The run's id. Give the same id and input again to pick up that run instead of starting another.
   * @default A random id
   */
  runId?: SendBody["runId"];
  /**
   * What to do if a run is active: wait in the queue, fail with `busy`, or stop that run and go first.
   * @default "queue"
   */
  ifBusy?: SendBody["ifBusy"];
  /** Who the run is for, as tools and hooks will see it. Only the API key may set it. */
  caller?: SendBody["caller"];
  /**
   * Stops this run on the server, whether it is active, queued or not yet sent. A string reason is stored in
   * `result.cancel`.
   */
  signal?: AbortSignal;
  /**
   * Whether a cancelled run returns its result, or throws a `Cancellation` that carries it.
   * @default "return"
   */
  cancellation?: "return" | "throw";
  /** Called with each of this run's frames. After a reconnect, the reply in progress comes again from offset 0. */
  onFrame?: (frame: Frame) => void;
}

export async function run(
  operations: Operations,
  read: (reader: Reader) => Promise<void>,
  input: SendBody["input"],
  { signal, cancellation: onCancel, onFrame, runId = newRunId(), ...body }: RunOptions,
): Promise<AgentResult> {
  const reading = new AbortController();
  const fail = (error: unknown): void => reading.abort(error);
  const stop = (): Promise<unknown> =>
    operations.abort({ runId, reason: typeof signal?.reason === "string" ? signal.reason.slice(0, 2000) : undefined });
  // If the stop cannot be delivered, the run may still be going, so `run` rejects with that failure.
  signal?.addEventListener("abort", () => void stop().catch(fail), {
    signal: reading.signal,
  });

  let result: AgentResult | undefined;
  try {
    // The server remembers a stop that comes first, so this run ends cancelled before the model sees it.
    if (signal?.aborted) await stop();
    const { seq } = await operations.send({ ...body, input, runId });
    await read({
      after: seq - 1,
      signal: reading.signal,
      onFrame(frame) {
        // The session was deleted, either before this run was sent or during it. Only the server knows which.
        if (frame.type === "reset") operations.getRun(runId).catch(fail);
        if (!("runId" in frame) || frame.runId !== runId) return;
        onFrame?.(frame);
        if (frame.type !== "run.ended") return;
        result = frame.result;
        reading.abort();
      },
    });
    if (!result) throw reading.signal.reason;
  } finally {
    reading.abort();
  }
  if (onCancel === "throw" && result.stopReason === "cancelled") throw cancellation(result);
  return result;
}

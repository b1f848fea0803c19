import type { SendBody } from "../protocol/commands.ts";
import type { Frame } from "../protocol/frames.ts";
import type { AgentResult } from "../protocol/shapes/result.ts";
import type { Run } from "../protocol/shapes/run.ts";
import { cancellation } from "./errors.ts";
import type { Reader } from "./follow.ts";
import { newRunId, type Operations, type WithAnySchema } from "./operations.ts";
import { withParsedOutput } from "./output-schema.ts";
import { abortAsSeen } from "./stop-runs.ts";

/** The options of `Client.run`. */
export interface RunOptions extends WithAnySchema<Omit<SendBody, "input">> {
  /**
   * The run's id. Give the same id and input again to pick up that run instead of starting another.
   * @default A random id
   */
  runId?: SendBody["runId"];
  /**
   * What to do if a run is active: wait in the queue, fail with `busy`, stop that run and go first, or join it
   * before its next model request.
   * @default "queue"
   */
  ifBusy?: SendBody["ifBusy"];
  /** Who the run is for, as tools and hooks will see it. Only the API key may set it. */
  caller?: SendBody["caller"];
  /**
   * Stops this run on the server, whether it is active, queued or not yet sent. A string reason is stored in
   * `result.cancel`. Once a steering message has joined a run, it stops that run.
   */
  signal?: AbortSignal;
  /**
   * Whether a cancelled run returns its result, or throws a `Cancellation` that carries it.
   * @default "return"
   */
  cancellation?: "return" | "throw";
  /**
   * Called with each of this run's frames, and after a steering message has joined a run, with that run's. After a
   * reconnect, the reply in progress comes again from offset 0.
   */
  onFrame?: (frame: Frame) => void;
}

export async function run(
  operations: Operations,
  read: (reader: Reader) => Promise<void>,
  input: SendBody["input"] | undefined,
  { signal, cancellation: onCancel, onFrame, runId = newRunId(), ...body }: RunOptions,
): Promise<AgentResult> {
  const reading = new AbortController();
  const fail = (error: unknown): void => reading.abort(error);
  /** The run whose end is awaited: the one that is sent, and then any that it joins. */
  let awaitedId = runId;
  let lastSeq: number | undefined;
  const stop = (): Promise<unknown> => {
    const reason = typeof signal?.reason === "string" ? signal.reason.slice(0, 2000) : undefined;
    return abortAsSeen(operations, { runId: awaitedId, reason, lastSeq });
  };
  // If the stop cannot be delivered, the run may still be going, so `run` rejects with that failure.
  signal?.addEventListener("abort", () => void stop().catch(fail), {
    signal: reading.signal,
  });

  let result: AgentResult | undefined;
  try {
    // The server remembers a stop that comes first, so this run ends cancelled before the model sees it.
    if (signal?.aborted) await stop();
    const sent = await operations.send({ ...body, input, runId } as SendBody);
    await read({
      after: (body.ifBusy === "steer" ? await firstSeqOfHost(operations, sent) : sent.seq) - 1,
      signal: reading.signal,
      onFrame(frame) {
        // The session was deleted, either before this run was sent or during it. Only the server knows which.
        if (frame.type === "reset") operations.getRun(runId).catch(fail);
        if (!("runId" in frame) || frame.runId !== awaitedId) return;
        if ("seq" in frame) lastSeq = frame.seq;
        onFrame?.(frame);
        if (frame.type !== "run.ended") return;
        if (frame.result.joined) {
          awaitedId = frame.result.joined.runId;
          // A stop that crossed the join found the message already ended.
          if (signal?.aborted) stop().catch(fail);
        } else {
          result = frame.result;
          reading.abort();
        }
      },
    });
    if (!result) throw reading.signal.reason;
  } finally {
    reading.abort();
  }
  if (onCancel === "throw" && result.stopReason === "cancelled") throw cancellation(result);
  return withParsedOutput(result, body.outputSchema);
}

/** The run that a message will join may be waiting for one of this client's tools, so it is read from its start. */
async function firstSeqOfHost(operations: Operations, steering: Run): Promise<number> {
  const { run: active } = await operations.getSession();
  return active && active.callerId === steering.callerId ? Math.min(active.seq, steering.seq) : steering.seq;
}

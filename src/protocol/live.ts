// The live socket. Binary messages, both ways, are audio: 16-bit little-endian mono PCM at 24 kHz.
import * as z from "zod";
import type { ErrorBody } from "./errors.ts";

export const SAMPLE_RATE = 24_000;
export const BYTES_PER_MS = 48;
/** Characters of one round's `heard`. */
export const MAX_HEARD = 16_000;

export const LiveCommand = z.discriminatedUnion("type", [
  /** Typed words, in place of spoken ones. */
  z.strictObject({ type: z.literal("text"), text: z.string().max(100_000).regex(/\S/, "Must not be empty") }),
  /** The answer to `live.halt`: which speech was playing, and how much of it had been played. */
  z.strictObject({ type: z.literal("played"), speech: z.number(), ms: z.number().min(0) }),
  /** Hangs up. The run ends as `completed`. */
  z.strictObject({ type: z.literal("end") }),
]);
export type LiveCommand = z.infer<typeof LiveCommand>;

/** What the socket carries besides audio and its run's frames. It closes after `run.ended`. */
export type LiveSignal =
  /** The provider is listening. Audio that is sent before this is dropped. */
  | { type: "live.ready" }
  /** The audio that follows is a new stretch of speech, with this number. */
  | { type: "live.speech"; speech: number }
  /** Stop playing, drop what is queued, and answer with `played`. This speech is the newest that was sent. */
  | { type: "live.halt"; speech: number }
  | { type: "error"; error: ErrorBody };

// The live socket. Binary messages, both ways, are audio: 16-bit little-endian mono PCM at 24 kHz.
import * as z from "zod";
import type { ErrorBody } from "./errors.ts";
import { schemaFor } from "./schema-for.ts";

export const SAMPLE_RATE = 24_000;
export const BYTES_PER_MS = 48;
/** The most characters in one round's `heard`. */
export const MAX_HEARD = 16_000;

/** What a client may send on a voice conversation's socket, besides audio. */
export type LiveCommand =
  | {
      /** Typed words, in place of spoken ones. */
      type: "text";
      /** What the user typed. It must not be empty. */
      text: string;
    }
  | {
      /** The answer to `live.halt`. */
      type: "played";
      /** The number of the speech that was playing. */
      speech: number;
      /** How many milliseconds of it had been played. */
      ms: number;
    }
  | {
      /** With `turnDetection` off, ends the user's turn and asks for a reply. Otherwise it does nothing. */
      type: "commit";
    }
  | {
      /** Hangs up. The run ends as `completed`. */
      type: "end";
    };
export const LiveCommand = schemaFor<LiveCommand>()(
  z.discriminatedUnion("type", [
    z.strictObject({ type: z.literal("text"), text: z.string().max(100_000).regex(/\S/, "Must not be empty") }),
    z.strictObject({ type: z.literal("played"), speech: z.number(), ms: z.number().min(0) }),
    z.strictObject({ type: z.literal("commit") }),
    z.strictObject({ type: z.literal("end") }),
  ]),
);

/** What the server sends on that socket, besides audio and the run's frames. The socket closes after `run.ended`. */
export type LiveSignal =
  | {
      /** The provider is listening. Audio that is sent before this is dropped. */
      type: "live.ready";
    }
  | {
      /** The audio that follows is a new piece of speech. */
      type: "live.speech";
      /** Its number, which `played` refers to. */
      speech: number;
    }
  | {
      /** Stop playing, drop the audio that is queued, and answer with `played`. */
      type: "live.halt";
      /** The number of the newest speech that was sent. */
      speech: number;
    }
  | {
      /** Something that the client sent or asked for was refused. */
      type: "error";
      /** Why. */
      error: ErrorBody;
      /** The typed text that was refused, so that a client can give it back to its user. */
      text?: string;
    };

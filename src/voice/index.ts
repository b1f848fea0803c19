import { hasStorableNames } from "../agent/check.ts";
import type { Live } from "../agent/options.ts";
import { checkOptions, OBJECT, orOff, POSITIVE, type Rules, STRING } from "../protocol/options.ts";
import { Conversation } from "./conversation.ts";
import { RealtimeOption } from "./option.ts";
import type { RealtimeModel, SessionConfig } from "./provider-socket.ts";

export type { LiveCommand, LiveSignal } from "../protocol/live.ts";

/** The settings of a voice conversation. Those that are not listed here go to the realtime model. */
export interface LiveOptions extends Pick<
  SessionConfig,
  "voice" | "turnDetection" | "inputAudioTranscription" | "providerOptions"
> {
  /**
   * The most model replies in one conversation.
   * @default 200
   */
  maxRounds?: number;
  /**
   * The conversation ends when nobody has spoken for this many milliseconds.
   * @default 120_000 (2 minutes)
   */
  silenceMs?: number;
  /**
   * The conversation ends when its client has been disconnected for this many milliseconds.
   * @default 15_000 (15 seconds)
   */
  awayMs?: number;
}

const RULES: Rules<LiveOptions> = {
  voice: orOff(STRING),
  turnDetection: orOff(OBJECT),
  inputAudioTranscription: orOff(OBJECT),
  providerOptions: orOff(OBJECT),
  maxRounds: POSITIVE,
  silenceMs: POSITIVE,
  awayMs: POSITIVE,
};

/**
 * An agent's `live` option: voice conversations with this AI SDK realtime model.
 * @experimental As the AI SDK's realtime interface is.
 */
export function live(model: RealtimeModel, options: LiveOptions = {}): Live {
  checkOptions(options, RULES, "live: ");
  const { maxRounds = 200, silenceMs = 120_000, awayMs = 15_000, ...config } = options;
  const limits = { maxRounds, silenceMs, awayMs };
  if (typeof model?.parseServerEvent !== "function" || !hasStorableNames(model)) {
    throw new Error("live: Expected an AI SDK realtime model, as a provider's experimental_realtime() makes.");
  }
  return new RealtimeOption(async (start) => new Conversation(start), { model, config, limits });
}

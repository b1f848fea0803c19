import type { Live } from "../agent/options.ts";
import { checkPositive } from "../agent/resolve.ts";
import type { RealtimeModel, SessionConfig } from "./provider-connection.ts";
import type { Converse } from "../work/perform.ts";
import { converse } from "./converse.ts";
import type { LimitedLive } from "./limits.ts";

export type { LiveCommand, LiveSignal } from "../protocol/live.ts";

export interface LiveOptions extends Pick<
  SessionConfig,
  "voice" | "turnDetection" | "inputAudioTranscription" | "providerOptions"
> {
  /** Replies in one conversation. 200. */
  maxRounds?: number;
  /** The conversation ends when nobody has spoken for this long. 2 minutes. */
  silenceMs?: number;
  /** It also ends when its client has been gone for this long. 15 seconds. */
  awayMs?: number;
}

/**
 * An agent's `live` option: voice conversations with this AI SDK realtime model.
 * @experimental As the AI SDK's realtime interface is.
 */
export function live(model: RealtimeModel, options: LiveOptions = {}): Live {
  const { maxRounds = 200, silenceMs = 120_000, awayMs = 15_000, ...config } = options;
  const limits = { maxRounds, silenceMs, awayMs };
  checkPositive(limits);
  if (typeof model?.parseServerEvent !== "function") {
    throw new Error('live: Expected an AI SDK realtime model, such as openai.experimental_realtime("gpt-realtime").');
  }
  const connect: Converse = ({ agent, ...call }) => converse({ ...call, model, config, limits: { ...limits, agent } });
  const option: LimitedLive = { converse: connect, limits };
  return option;
}

import type { LoadedAgent } from "../work/context.ts";
import { NO_VOICE, VoiceOption } from "../work/voice-loader.ts";
import type { RealtimeModel, SessionConfig } from "./provider-socket.ts";

export interface VoiceSettings {
  model: RealtimeModel;
  config: SessionConfig;
  limits: VoiceLimits;
}

export interface VoiceLimits {
  maxRounds: number;
  silenceMs: number;
  awayMs: number;
}

/** The limits of a conversation, with the agent whose budget, prices and timeouts apply to it. */
export type CurrentLimits = VoiceLimits & { agent: LoadedAgent };

/** What `live()` returns. */
export class RealtimeOption extends VoiceOption {
  readonly settings: VoiceSettings;

  constructor(converse: VoiceOption["converse"], settings: VoiceSettings) {
    super(converse);
    this.settings = settings;
  }
}

export function settingsOf({ live }: LoadedAgent): VoiceSettings {
  if (!(live instanceof RealtimeOption)) throw new Error(NO_VOICE);
  return live.settings;
}

/** The context can change during a conversation. An agent that has lost its `live` option keeps the earlier limits. */
export function limitsOf(agent: LoadedAgent, earlier: VoiceLimits): CurrentLimits {
  return { ...(agent.live instanceof RealtimeOption ? agent.live.settings.limits : earlier), agent };
}

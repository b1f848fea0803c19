// What the parts of a provider connection share.
import type { VoiceEvent } from "../core/outcomes.ts";
import type { ActiveRun } from "../core/runs/records.ts";
import type { WorkContext } from "../work/context.ts";
import type { ToolsByName } from "../work/tool-set.ts";
import type { ClientChannel } from "./client-channel.ts";
import type { CurrentLimits } from "./option.ts";
import type { RealtimeModel, SessionConfig } from "./provider-socket.ts";

/** What outlasts a connection. */
export interface ConversationContext {
  readonly client: ClientChannel;
  readonly limits: CurrentLimits;
  /** Takes the limits from the agent of the session's current context. */
  refreshLimits: () => Promise<void>;
  /** When the silence began that an expired connection has left to the next. */
  silentSince?: number;
  /** Called after each decision. The current connection sets it. */
  onStateChange?: () => void;
}

export interface ConnectionContext {
  ctx: WorkContext;
  conversation: ConversationContext;
  /** The run as it stood when the connection began. */
  run: ActiveRun;
  model: RealtimeModel;
  config: SessionConfig;
  tools: ToolsByName;
  /** Fires when the connection ends. */
  signal: AbortSignal;
  /** Passes an event to `decide`. */
  report: (event: VoiceEvent) => void;
  /** Ends the connection with this outcome. */
  end: (event: VoiceEvent) => void;
  /** Ends the connection as dropped, or the whole run if the directory is out of reach. */
  fail: (error: unknown) => void;
}

// All that the runtime knows of a voice conversation. The code behind it comes with the agent's `live` option.
import type { VoiceEvent } from "../core/outcomes.ts";
import type { ActiveRun } from "../core/runs/records.ts";

/** The part of one voice conversation that is in memory. It lasts until the run ends or the object restarts. */
export interface VoiceRun {
  /** Holds one connection to the provider, and resolves with the event that ends it. */
  connect: (work: { run: ActiveRun; key: string }, signal: AbortSignal) => Promise<VoiceEvent>;
  /** Carries audio and commands on this client's socket, in place of an earlier one. */
  attach: (client: VoiceClient) => void;
  /** A decision has been stored. */
  stateChanged: () => void;
}

/** A socket that already gets the run's frames. */
export interface VoiceClient {
  socket: WebSocket;
  /** Fires when the socket closes, whichever side closes it. */
  closed: AbortSignal;
  close: (code: number, reason: string) => void;
  /** Closes the socket if its token has expired. Returns whether it is closed. */
  closeIfExpired: () => boolean;
}

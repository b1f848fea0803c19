import type { View } from "../../client/index.ts";
import { mayRetry, type Outgoing } from "./outgoing.ts";
import type { Voice } from "./voice.ts";

/** All that the widget draws of the conversation on show. */
export interface ChatState extends View {
  /** Whose runs and messages these are, once there is a session. */
  sessionId?: string;
  outbox: Outgoing[];
  /** Runs that the user has stopped, until the server says that they have ended. */
  stopping: string[];
  /** Why the last action failed. */
  problem?: unknown;
  voice?: Voice;
}

/** The run that Stop would stop. */
export function activeIdOf({ runs, outbox, connection }: ChatState): string | undefined {
  // A follow-up can wait in the queue for as long as a handoff lasts.
  const active = runs.find(({ status, trigger }) => status === "running" || (status === "queued" && !trigger));
  const next = outbox.find((message) => !message.failure || mayRetry(message));
  return (active ?? (connection === "open" && !next?.failure ? next : undefined))?.id;
}

import type { Retry } from "../retry.ts";

/** Who must get every stored event: the agent's `onEvent` hook, a sub-agent's parent, the exporter of traces, and the directory. */
export const CONSUMERS = ["onEvent", "parent", "traces", "directory"] as const;
export type ConsumerName = (typeof CONSUMERS)[number];

/** A consumer's place in the journal. */
export interface Consumer {
  /** The seq of the last event that it has taken. */
  delivered: number;
  /** The attempts to deliver the event after that one. */
  retry: Retry;
}

export type Outbox = Partial<Record<ConsumerName, Consumer>>;

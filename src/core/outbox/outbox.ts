// The outbox is the journal itself: each consumer has a cursor on it, and gets every event in order, at least once.
import type { Change } from "../change.ts";
import type { OutcomeOf } from "../outcomes.ts";
import { afterFailure, beginIfDue, isInFlight, newRetry, type RetryPolicy } from "../retry.ts";
import type { Head } from "../state.ts";
import { type Consumer, type ConsumerName, CONSUMERS } from "./records.ts";

/** The outbox never gives up. A consumer that keeps failing on an event may skip it. */
const POLICY: RetryPolicy = { maxAttempts: Infinity, maxDelayMs: 15 * 60_000 };

/** A consumer that gets the events after this seq. */
export function newConsumer(delivered: number): Consumer {
  return { delivered, retry: newRetry() };
}

/** The consumers that have events waiting. */
export function consumersBehind({ outbox, seq }: Head): [ConsumerName, Consumer][] {
  return CONSUMERS.flatMap((name) => {
    const consumer = outbox[name];
    return consumer && consumer.delivered < seq ? [[name, consumer]] : [];
  });
}

export function advanceOutbox({ head, now, filing }: Change): void {
  // A deploy has removed the `directory` setting.
  if (!filing && head.outbox.directory) delete head.outbox.directory;
  for (const [, consumer] of consumersBehind(head)) consumer.retry = beginIfDue(consumer.retry, now);
}

export function delivered(change: Change, outcome: OutcomeOf<"delivered">): void {
  const { head, now } = change;
  const { consumer: name, through, failed, retryInMs } = outcome;
  const consumer = head.outbox[name];
  if (!consumer) return;
  // If the cursor has moved, this attempt was the first at the event that is now next. A consumer that sets its own
  // wait keeps its count, since it moves its cursor after a failure only by giving events up.
  const attempts =
    through > consumer.delivered && retryInMs === undefined ? { count: 1, nextAt: null } : consumer.retry;
  consumer.delivered = Math.max(consumer.delivered, through);
  consumer.retry = (failed && afterFailure(attempts, now, POLICY)) || newRetry();
  if (failed && retryInMs !== undefined) consumer.retry.nextAt = now + retryInMs;
  if (name === "traces") spansDelivered(change, consumer);
  const hookWasRemoved = name === "onEvent" && !head.traits?.onEvent;
  if (hookWasRemoved && !failed && consumer.delivered === head.seq) delete head.outbox.onEvent;
}

/** Most events end no span, so this consumer goes once it has caught up, and the next span brings it back. */
function spansDelivered(change: Change, consumer: Consumer): void {
  const { head } = change;
  if (consumer.delivered >= head.erasedSeq && head.erasedSeq && change.get("spans")) change.put("spans", undefined);
  if (consumer.delivered === head.seq) delete head.outbox.traces;
}

/** A delivery that a restart cut goes on at once. It still counts, since the consumer may be what kills the process. */
export function outboxRestarted({ head, now }: Change): void {
  for (const [, { retry }] of consumersBehind(head)) if (isInFlight(retry)) retry.nextAt = now;
}

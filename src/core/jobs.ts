// Work that belongs to no open run or call. It is retried like a cancel.
import type { Change } from "./change.ts";
import { afterFailure, beginIfDue, DEFAULT_POLICY, newRetry, type RetryPolicy } from "./retry.ts";
import type { Head, Job, State } from "./state.ts";

/** An erased session may have thousands of sub-agents to erase, and an object has few connections. */
const MAX_ERASURES_AT_ONCE = 32;
/** About a day's worth of attempts. Giving up leaves a sub-agent's content behind for good. */
const ERASE_POLICY: RetryPolicy = { ...DEFAULT_POLICY, maxAttempts: 300 };

export function jobKey({ kind, id, retry }: Job): string {
  return `${kind}/${id}/${retry.count}`;
}

/** The jobs whose turn it is. */
export function currentJobs(head: Head): Job[] {
  let erasures = 0;
  return head.jobs.filter(({ kind }) => kind !== "eraseChild" || erasures++ < MAX_ERASURES_AT_ONCE);
}

export function isErasingSubAgents({ head }: State): boolean {
  return head.jobs.some(({ kind }) => kind === "eraseChild");
}

export function addJob({ head }: Change, kind: Job["kind"], id: string, undo?: Job["undo"]): void {
  head.jobs.push({ kind, id, ...(undo && { undo }), retry: newRetry() });
}

/** Loads the agent although no run needs it, to learn its traits. */
export function loadAgent(change: Change): void {
  const { head } = change;
  head.jobs = head.jobs.filter((job) => job.kind !== "load");
  addJob(change, "load", String(head.contextId));
}

/** Events have been stored with no model request. The agent may have an `onEvent` that must get them, or a `retention`. */
export function loadAgentIfUnknown(change: Change): void {
  if (!change.head.traits) loadAgent(change);
}

export function advanceJobs({ head, now }: Change): void {
  for (const job of currentJobs(head)) job.retry = beginIfDue(job.retry, now);
}

/** An attempt has ended. Returns its job, unless that is no longer wanted. */
export function endJob({ head, now }: Change, key: string, done: boolean): Job | undefined {
  const job = head.jobs.find((candidate) => jobKey(candidate) === key);
  if (!job) return undefined;
  const retry = !done && afterFailure(job.retry, now, job.kind === "eraseChild" ? ERASE_POLICY : DEFAULT_POLICY);
  if (retry) job.retry = retry;
  else head.jobs = head.jobs.filter((other) => other !== job);
  return job;
}

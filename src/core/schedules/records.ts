import type { Allowance } from "../../protocol/billing.ts";
import type { Recurring } from "../../protocol/cron.ts";
import type { Caller } from "../../protocol/shapes/basics.ts";

/** When a schedule is due: once, at an ISO time in UTC, or at each tick of a cron expression. */
export type Timing = { at: string } | Recurring;

/** A schedule that is pending. Its input has a record of its own, so that a tick writes little. */
export interface ScheduleRecord {
  id: string;
  timing: Timing;
  nextAt: number;
  skipped: number;
  /** The run that it sent last. */
  lastRunId?: string;
  callerId: string;
}

/** What each of a schedule's runs is sent with. */
export interface ScheduledInput {
  input: string;
  caller: Caller;
  budget?: Allowance;
}

// Setting and removing schedules, and sending the runs of those that are due.
import { Refusal } from "../../protocol/errors.ts";
import { sameJson } from "../../protocol/json.ts";
import type { Change } from "../change.ts";
import type { CommandOf } from "../inputs.ts";
import { loadAgentIfUnknown } from "../jobs.ts";
import { need } from "../read.ts";
import { advanceQueue } from "../runs/queue.ts";
import { findRun } from "../runs/read.ts";
import { whyNoRoom } from "../runs/queue-limits.ts";
import { sendTriggered } from "../runs/triggered.ts";
import { firstTick, ticksAround } from "../../protocol/cron.ts";
import { findSchedule, schedulesOf } from "./read.ts";
import type { ScheduleRecord } from "./records.ts";

const MAX_SCHEDULES = 100;

export function setSchedule(change: Change, command: CommandOf<"setSchedule">): void {
  const { id, timing, input, caller, budget, replacesAny } = command;
  const known = findSchedule(change, id);
  if (known && !replacesAny && known.callerId !== caller.id) {
    throw new Refusal("forbidden", "Another caller's schedule has this id.");
  }
  const nextAt = "at" in timing ? Date.parse(timing.at) : firstTick(timing, change.now);
  if ("at" in timing && change.get(`fired/${nextAt}/${id}`)) return;
  if (!known && schedulesOf(change).length >= MAX_SCHEDULES) {
    throw new Refusal("rate_limited", `A session may have ${MAX_SCHEDULES} schedules at most. Remove one first.`);
  }
  // A repeat keeps its place, so that it loses no tick for which the alarm is late.
  const place = known && sameJson(known.timing, timing) ? known : { nextAt, skipped: 0, lastRunId: known?.lastRunId };
  change.put(`schedule/${id}`, { input, caller, budget });
  store(change, id, { ...place, id, timing, callerId: caller.id });
  change.head.usedAt = change.now;
}

export function removeSchedule(change: Change, id: string): void {
  if (!findSchedule(change, id)) return;
  store(change, id, undefined);
  change.head.usedAt = change.now;
  loadAgentIfUnknown(change);
}

export function advanceSchedules(change: Change): void {
  const due = schedulesOf(change).filter(({ nextAt }) => nextAt <= change.now);
  for (const schedule of due.toSorted((a, b) => a.nextAt - b.nextAt)) {
    const { id, timing, nextAt, skipped } = schedule;
    if ("cron" in timing) {
      const { latest, next } = ticksAround(timing, nextAt, change.now);
      const fate = mayRun(change, schedule) ? { lastRunId: run(change, id, latest) } : { skipped: skipped + 1 };
      store(change, id, next === Infinity ? undefined : { ...schedule, ...fate, nextAt: next });
    } else if (mayRun(change, schedule)) {
      run(change, id, nextAt);
      change.put(`fired/${nextAt}/${id}`, true);
      store(change, id, undefined);
    }
  }
}

function mayRun(change: Change, { id, lastRunId }: ScheduleRecord): boolean {
  const { active, handoff } = change.head;
  const last = findRun(change, lastRunId);
  if (handoff || (last && !last.ended)) return false;
  return !active || !whyNoRoom(change, need(change, `schedule/${id}`).input.length);
}

function run(change: Change, id: string, dueAt: number): string {
  const { input, ...sender } = need(change, `schedule/${id}`);
  const runId = sendTriggered(change, { type: "schedule", id, dueAt: new Date(dueAt).toISOString() }, input, sender);
  // It starts now if it can, and so takes no room from the next schedule that is due.
  advanceQueue(change);
  return runId;
}

/** Adds, replaces or removes the schedule with this id. */
function store(change: Change, id: string, schedule: ScheduleRecord | undefined): void {
  const byId = new Map(schedulesOf(change).map((each) => [each.id, each]));
  if (schedule) byId.set(id, schedule);
  else if (byId.delete(id)) change.put(`schedule/${id}`, undefined);
  change.head.hasSchedules = byId.size > 0 || undefined;
  change.put("schedules", byId.size ? [...byId.values()] : undefined);
}

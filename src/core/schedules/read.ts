// Questions about schedules.
import type { Schedule } from "../../protocol/schedules.ts";
import { need } from "../read.ts";
import type { State } from "../state.ts";
import type { ScheduleRecord } from "./records.ts";

/** The platform refuses an alarm that is much later than this. */
const LAST_ALARM_AT = Date.parse("2180-01-01T00:00:00Z");

export function schedulesOf(state: State): ScheduleRecord[] {
  return state.head.hasSchedules ? need(state, "schedules") : [];
}

export function findSchedule(state: State, id: string): ScheduleRecord | undefined {
  return schedulesOf(state).find((schedule) => schedule.id === id);
}

/** When the next schedule falls due. One that is overdue needs no alarm: it waits for a change, which is a decision. */
export function nextScheduleAt(state: State, now: number): number | undefined {
  const times = schedulesOf(state).flatMap(({ nextAt }) => (nextAt > now && nextAt < LAST_ALARM_AT ? nextAt : []));
  return times.length ? Math.min(...times) : undefined;
}

export function scheduleView(state: State, { id, timing, nextAt, skipped, callerId }: ScheduleRecord): Schedule {
  const { input } = need(state, `schedule/${id}`);
  return { id, input, ...timing, nextAt: new Date(nextAt).toISOString(), skipped, callerId };
}

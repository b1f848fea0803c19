// Schedules, as clients set and read them.
import * as z from "zod";
import { schemaFor } from "./schema-for.ts";
import { Time } from "./time.ts";

/** Sets a schedule: give either `at` or `cron`. */
export type ScheduleBody = {
  /** What the model reads, as a note from the app, each time that the schedule is due. Up to 100,000 characters. */
  input: string;
} & (
  | {
      /** Runs once, at this ISO time, which must have an offset. A time in the past is due now. */
      at: string;
      cron?: undefined;
      timeZone?: undefined;
    }
  | {
      /** Runs at each tick of this expression: minute, hour, day of the month, month and day of the week. */
      cron: string;
      /**
       * The IANA time zone in which `cron` is read, such as `Europe/Paris`.
       * @default "UTC"
       */
      timeZone?: string;
      at?: undefined;
    }
);

export const ScheduleBody = z
  .strictObject({
    input: z.string().max(100_000).regex(/\S/, "Must not be empty"),
    at: Time.optional(),
    cron: z
      .string()
      .trim()
      .max(500)
      .regex(/^[^\s:]+(\s+[^\s:]+){4}$/, 'Expected five fields, such as "0 9 * * MON"')
      .optional(),
    timeZone: z.string().max(100).refine(isTimeZone, "Expected an IANA time zone, such as Europe/Paris").optional(),
  })
  .refine(({ at, cron }) => (at === undefined) !== (cron === undefined), "Give either at or cron")
  .refine(({ at, timeZone }) => at === undefined || timeZone === undefined, {
    path: ["timeZone"],
    error: "It goes only with cron. Give at an offset instead",
  });

/** A run that will be sent later, once or again and again. */
export type Schedule = {
  /** The id that it was set with. */
  id: string;
  /** What the model reads when it is due. */
  input: string;
  /** For a one-time schedule, its time in UTC. */
  at?: string;
  /** For a recurring schedule, its expression. */
  cron?: string;
  /** The time zone of `cron`, if one was given. */
  timeZone?: string;
  /** When it is next due, as an ISO time. */
  nextAt: string;
  /** How many ticks sent no run, because its last run had not ended, the queue was full or a person had taken over. */
  skipped: number;
  /** The id of the caller who set it, for whom its runs are sent. */
  callerId: string;
};
export const Schedule = schemaFor<Schedule>()(
  z.object({
    id: z.string(),
    input: z.string(),
    at: z.string().optional(),
    cron: z.string().optional(),
    timeZone: z.string().optional(),
    nextAt: z.string(),
    skipped: z.number(),
    callerId: z.string(),
  }),
);

function isTimeZone(timeZone: string): boolean {
  try {
    return !!new Intl.DateTimeFormat("en", { timeZone });
  } catch {
    return false;
  }
}

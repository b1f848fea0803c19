// The ticks of a cron expression. Croner only calculates here: with no callback it sets no timer and reads no clock.
import { Cron } from "croner";
import { messageOf, Refusal } from "./errors.ts";

export interface Recurring {
  cron: string;
  timeZone?: string;
}

const MINUTE_MS = 60_000;

/** The first tick after `now`. Refuses an expression that is malformed or has none. */
export function firstTick(timing: Recurring, now: number): number {
  let tick: number;
  try {
    tick = ticksOf(timing)(now);
  } catch (error) {
    throw new Refusal(
      "invalid_request",
      `cron: ${messageOf(error)
        .replace(/^Cron\w+: /, "")
        .slice(0, 300)}`,
    );
  }
  if (tick === Infinity) throw new Refusal("invalid_request", "cron: This expression never fires");
  return tick;
}

/** The latest tick from `due` up to `now`, and the one after it, which is `Infinity` if there is none. */
export function ticksAround(timing: Recurring, due: number, now: number): { latest: number; next: number } {
  const tickAfter = ticksOf(timing);
  let latest = due;
  // After a long outage the ticks are too many to step through, so the gap is halved. None lies in (end, now].
  for (let end = now; tickAfter(latest) <= now;) {
    const middle = end - latest > MINUTE_MS ? Math.floor((latest + end) / 2) : latest;
    const tick = tickAfter(middle);
    if (tick <= now) latest = tick;
    else end = middle;
  }
  return { latest, next: tickAfter(latest) };
}

function ticksOf({ cron, timeZone = "UTC" }: Recurring): (after: number) => number {
  // With this rule, a list of times such as "30 2,14 * * *" also runs once for each when the clocks change.
  const pattern = new Cron(cron, { timezone: timeZone, mode: "5-part", fixedTimeRule: "no-wildcard" });
  return (after) => {
    const tick = pattern.nextRun(new Date(after))?.getTime() ?? Infinity;
    // A tick that failed to move on would make the session spin.
    return Math.max(tick, after + 1);
  };
}

// Counts new guests. One object of the sessions' own class keeps the counts for every isolate, so that an app needs no
// second binding. That object holds no session.
import type { EndpointRequests } from "../access/endpoints.ts";
import type { Storage } from "./storage/chunked-store.ts";

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const COUNTS = { start: "guests/", end: "guests0" };

/** Counts one guest and answers 0, or answers how many seconds to wait. A refusal writes nothing. */
export function admitGuest(
  storage: Storage,
  { visitor, perHour, perDay }: EndpointRequests["admit"],
  now: number,
): number {
  const periods = [
    { key: `${COUNTS.start}all`, ms: DAY_MS, max: perDay },
    { key: COUNTS.start + visitor, ms: HOUR_MS, max: perHour },
  ].map(({ key, ms, max }) => {
    const [endsAt, count] = JSON.parse(storage.get(key) ?? "[0,0]") as [number, number];
    return endsAt > now ? { key, max, endsAt, count } : { key, max, endsAt: now + ms, count: 0 };
  });
  const full = periods.filter(({ count, max }) => count >= max);
  if (full.length) return Math.ceil((Math.max(...full.map(({ endsAt }) => endsAt)) - now) / 1000);

  // Each day's first guest clears out the day before, so the rows never outnumber `perDay`.
  if (!periods[0]?.count) for (const [key] of Array.from(storage.list(COUNTS))) storage.delete(key);
  for (const { key, endsAt, count } of periods) storage.put(key, JSON.stringify([endsAt, count + 1]));
  return 0;
}

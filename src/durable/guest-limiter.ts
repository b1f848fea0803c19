// Counts new guests. One object keeps the count for every isolate, so it needs no binding of its own.
import type { EndpointRequests } from "../access/endpoints.ts";
import type { Storage } from "./storage/chunked-store.ts";

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const COUNTS = { start: "guests/", end: "guests0" };

/** Counts one guest and answers 0, or answers how many seconds to wait. A refusal writes nothing. */
export function admit(storage: Storage, { visitor, perHour, perDay }: EndpointRequests["admit"], now: number): number {
  const windows = [
    { key: `${COUNTS.start}all`, ms: DAY_MS, most: perDay },
    { key: COUNTS.start + visitor, ms: HOUR_MS, most: perHour },
  ].map(({ key, ms, most }) => {
    const [endsAt, count] = JSON.parse(storage.get(key) ?? "[0,0]") as [number, number];
    return endsAt > now ? { key, most, endsAt, count } : { key, most, endsAt: now + ms, count: 0 };
  });
  const full = windows.filter(({ count, most }) => count >= most);
  if (full.length) return Math.ceil((Math.max(...full.map(({ endsAt }) => endsAt)) - now) / 1000);

  // Each day's first guest clears out the day before, so the rows never outnumber `perDay`.
  if (!windows[0]?.count) for (const [key] of Array.from(storage.list(COUNTS))) storage.delete(key);
  for (const { key, endsAt, count } of windows) storage.put(key, JSON.stringify([endsAt, count + 1]));
  return 0;
}

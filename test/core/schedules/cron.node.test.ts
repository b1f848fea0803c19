import { expect, test } from "vitest";
import { firstTick, type Recurring, ticksAround } from "../../../src/protocol/cron.ts";

const MINUTE = 60_000;

function ticksInNewYork(cron: string, from: string, count: number) {
  let tick = Date.parse(from);
  return Array.from({ length: count }, () => {
    tick = firstTick({ cron, timeZone: "America/New_York" }, tick);
    return new Date(tick).toISOString().slice(8, 16);
  }).join(" ");
}

// The clocks go from 02:00 to 03:00 at 07:00 UTC on the 14th.
test.each([
  ["30 2 * * *", "14T07:00 15T06:30 16T06:30"],
  ["30 2,14 * * *", "14T07:00 14T18:30 15T06:30"],
  ["0 2,3 * * *", "14T07:00 15T06:00 15T07:00"],
  ["*/30 * * * *", "14T06:30 14T07:00 14T07:30"],
  ["0 */2 * * *", "14T08:00 14T10:00 14T12:00"],
])("when the clocks go forward, %s ticks at %s", (cron, ticks) => {
  expect(ticksInNewYork(cron, "2027-03-14T06:10Z", 3)).toBe(ticks);
});

// The clocks go from 02:00 back to 01:00 at 06:00 UTC on the 7th.
test.each([
  ["30 1 * * *", "07T05:30 08T06:30 09T06:30"],
  ["30 1,13 * * *", "07T05:30 07T18:30 08T06:30"],
  ["15 0-3 * * *", "07T05:15 07T07:15 07T08:15"],
  ["0 * * * *", "07T05:00 07T06:00 07T07:00"],
  ["*/30 * * * *", "07T05:00 07T05:30 07T06:00"],
])("when the clocks go back, %s ticks at %s", (cron, ticks) => {
  expect(ticksInNewYork(cron, "2027-11-07T04:40Z", 3)).toBe(ticks);
});

test("after ten years, the latest tick is found", () => {
  const [due, now] = [Date.parse("2027-01-01T00:00Z"), Date.parse("2037-01-01T12:34:56Z")];
  const latest = Date.parse("2037-01-01T12:34Z");
  expect(ticksAround({ cron: "* * * * *" }, due, now)).toEqual({ latest, next: latest + MINUTE });
});

const CHANGES = [
  ["America/New_York", "2027-03-14T07:00Z"],
  ["America/New_York", "2027-11-07T06:00Z"],
  ["Europe/London", "2027-03-28T01:00Z"],
  ["Europe/London", "2027-10-31T01:00Z"],
  // These clocks change by half an hour, and the next at midnight.
  ["Australia/Lord_Howe", "2027-04-03T15:00Z"],
  ["Australia/Lord_Howe", "2027-10-02T15:30Z"],
  ["America/Santiago", "2027-04-04T03:00Z"],
  ["America/Santiago", "2027-09-05T04:00Z"],
] as const;

test.each(CHANGES)("in %s around %s, halving the gap agrees with stepping through it", (timeZone, change) => {
  let seed = 1;
  const below = (limit: number) => (seed = (seed * 48_271) % 2_147_483_647) % limit;
  const pick = (choices: string[]) => choices[below(choices.length)];
  for (let round = 0; round < 100; round++) {
    const minutes = pick(["0", "30", "0,30", "15,45", "*/20", "10-12"]);
    const hours = pick(["*", "0", "1", "2", "23", "1,2,3", "0-3", "*/2", "2,14"]);
    const timing: Recurring = { cron: `${minutes} ${hours} * * *`, timeZone };
    const due = firstTick(timing, Date.parse(change) - below(30 * 60) * MINUTE);
    const now = Math.max(due, Date.parse(change) + below(240 * MINUTE) - 90 * MINUTE);
    let [latest, next] = [due, firstTick(timing, due)];
    while (next <= now) [latest, next] = [next, firstTick(timing, next)];
    expect(ticksAround(timing, due, now), `${timing.cron} from ${due} to ${now}`).toEqual({ latest, next });
    expect([latest % MINUTE, next % MINUTE]).toEqual([0, 0]);
  }
});

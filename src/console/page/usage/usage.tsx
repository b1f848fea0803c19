// What a tenant has used, by day, model and owner.
import type { VNode } from "preact";
import type { DirectoryClient, Usage as Used } from "../../../client/index.ts";
import type { UsageQuery, UsageReport } from "../../../protocol/directory/tenants.ts";
import { count, dollars } from "../../timeline/words.ts";
import { useAccount } from "../account.ts";
import { download } from "../download.ts";
import { tokensOf } from "../format.ts";
import { ActionButton, Facts, Heading, usageFacts } from "../parts.tsx";
import { useAction, usePolled } from "../requests.ts";
import { hrefOf, navigate, type Params } from "../router.tsx";
import { Empty, Loaded, Problem } from "../states.tsx";
import { Budget } from "./budget.tsx";
import { Bars, Columns, type Point } from "./charts.tsx";
import { toCsv } from "./csv.ts";

const DAY_MS = 86_400_000;
const POLL_MS = 60_000;
const MAX_BARS = 8;
const MAX_COLUMNS = 732;
/** A chart reads at most this many pages of 1,000 owners. A CSV reads them all. */
const MAX_PAGES = 10;

const COMPACT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const DAY = new Intl.DateTimeFormat("en-US", { month: "short", day: "numeric", timeZone: "UTC" });
const MEASURES = {
  cost: { name: "Cost", of: ({ cost }: Used) => cost, format: dollars },
  tokens: { name: "Tokens", of: tokensOf, format: (tokens: number) => COMPACT.format(tokens) },
};
const UNUSED: Used = { inputTokens: 0, outputTokens: 0, cost: 0, complete: true };
type Measure = (typeof MEASURES)["cost"];
type Days = { from: string; to: string };
type Grouping = NonNullable<UsageQuery["by"]>;

export function Usage({ params }: { params: Params }): VNode {
  const { directory } = useAccount();
  const { from = dayOf(Date.now() - 29 * DAY_MS), to = dayOf(Date.now()) } = params;
  const days = { from, to };
  const daily = usePolled((signal) => readRows(directory, { ...days, by: "day" }, signal), [days], POLL_MS);
  const chosen = params.measure === "tokens" || (!params.measure && !daily.value?.total.cost) ? "tokens" : "cost";
  const measure = MEASURES[chosen];
  const set = (change: Params): void => navigate(hrefOf("usage", { ...params, ...change }), { replace: true });
  const dateField = (name: keyof Days, label: string): VNode => (
    <label class="inline">
      {label}
      <input
        type="date"
        value={days[name]}
        onChange={({ currentTarget: { value } }) => value && set({ [name]: value })}
      />
    </label>
  );

  return (
    <>
      <Heading title="Usage" about="As the providers reported it. Days are in UTC." />
      <div class="filters">
        {dateField("from", "From")}
        {dateField("to", "To")}
        <div class="segments" role="group" aria-label="Measure">
          {Object.entries(MEASURES).map(([key, { name }]) => (
            <button type="button" aria-pressed={key === chosen} onClick={() => set({ measure: key })}>
              {name}
            </button>
          ))}
        </div>
      </div>
      <Loaded what="the usage" polled={daily}>
        {({ total, rows, budget }) => (
          <div class="grid">
            <section class="card" aria-labelledby="total-title">
              <h2 id="total-title">Total of these days</h2>
              <Facts class="facts large" facts={usageFacts(total)} />
              {!total.complete && (
                <small class="padded">Some requests' usage is not known, so more may have been used.</small>
              )}
            </section>
            <Budget budget={budget} />
            {rows.length ? (
              <>
                <section class="card wide" aria-label="By day">
                  <ChartHead by="day" days={days} />
                  <Columns points={everyDay(days, rows, measure)} format={measure.format} />
                </section>
                <Ranking by="model" days={days} measure={measure} />
                <Ranking by="owner" days={days} measure={measure} />
              </>
            ) : (
              <div class="card wide">
                <Empty icon="chart" title="Nothing was used on these days">
                  {from > to
                    ? "The first day is after the last."
                    : "Each model request is counted here once it has ended."}
                </Empty>
              </div>
            )}
          </div>
        )}
      </Loaded>
    </>
  );
}

function Ranking({ by, days, measure }: { by: Grouping; days: Days; measure: Measure }): VNode {
  const { directory } = useAccount();
  const polled = usePolled((signal) => readRows(directory, { ...days, by }, signal), [days], POLL_MS);
  return (
    <section class="card" aria-label={`By ${by}`}>
      <ChartHead by={by} days={days} />
      <Loaded what={`the usage by ${by}`} polled={polled}>
        {({ rows, total, cursor }) => {
          const all = rows.map(({ key, usage }) => pointOf(key || `No ${by}`, measure.of(usage), usage, measure));
          const points = all.sort((a, b) => b.value - a.value).slice(0, MAX_BARS);
          const sum = measure.of(total);
          const rest = sum && points.reduce((left, { value }) => Math.max(left - value, 0), sum);
          if (all.length > MAX_BARS || cursor) points.push(pointOf("All others", rest, total, measure));
          return (
            <>
              <Bars points={points} />
              {cursor && (
                <small class="padded">Only the first {count(rows.length)} are ranked here. The CSV has all.</small>
              )}
            </>
          );
        }}
      </Loaded>
    </section>
  );
}

function ChartHead({ by, days }: { by: Grouping; days: Days }): VNode {
  const { directory } = useAccount();
  const action = useAction();
  async function save(): Promise<void> {
    const { rows } = await readRows(directory, { ...days, by });
    download(`usage-by-${by}-${days.from}-${days.to}.csv`, toCsv(by, rows));
  }
  return (
    <div class="card-head">
      <h2>By {by}</h2>
      <Problem error={action.error} />
      <ActionButton class="link" aria-label={`Download CSV by ${by}`} action={action} request={save}>
        Download CSV
      </ActionButton>
    </div>
  );
}

/** With a signal it is reading for a chart, and stops at `MAX_PAGES`. */
async function readRows(directory: DirectoryClient, query: UsageQuery, signal?: AbortSignal): Promise<UsageReport> {
  const report = await directory.getUsage(query);
  for (let pages = 1; report.cursor && !(signal && (signal.aborted || pages >= MAX_PAGES)); pages++) {
    const { rows, cursor } = await directory.getUsage({ ...query, cursor: report.cursor });
    report.rows.push(...rows);
    report.cursor = cursor;
  }
  return report;
}

/** The days with no usage get a column too. A range that is too long for that shrinks to the days that have any. */
function everyDay({ from, to }: Days, rows: UsageReport["rows"], measure: Measure): Point[] {
  const used = new Map(rows.map(({ key, usage }) => [key, usage]));
  const fits = Date.parse(to) - Date.parse(from) < MAX_COLUMNS * DAY_MS;
  const [first, last] = (fits ? [from, to] : [rows[0]!.key, rows.at(-1)!.key]).map((day) =>
    Date.parse(day.slice(0, 10)),
  );
  return Array.from({ length: (last! - first!) / DAY_MS + 1 }, (_, index) => {
    const time = first! + index * DAY_MS;
    const usage = used.get(dayOf(time)) ?? UNUSED;
    return pointOf(DAY.format(time), measure.of(usage), usage, measure);
  });
}

/** A model with no price has no cost to show, which is not a cost of nothing. */
function pointOf(label: string, value: number | undefined, { complete }: Used, { format }: Measure): Point {
  return { label, value: value ?? 0, text: value === undefined ? "Not known" : format(value) + (complete ? "" : "+") };
}

function dayOf(time: number): string {
  return new Date(time).toISOString().slice(0, 10);
}

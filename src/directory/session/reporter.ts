// Sends a session's reports, as the directory's consumer of the outbox and before each model request.
import type { Filing } from "../../core/filing/records.ts";
import type { Consumer } from "../../core/outbox/records.ts";
import type { Delivery } from "../../core/outcomes.ts";
import { backoffMs, isInFlight } from "../../core/retry.ts";
import { DEFAULT_TENANT } from "../../protocol/directory/option.ts";
import type { WorkContext } from "../../work/context.ts";
import { withTimeout } from "../../work/timeout.ts";
import { isOlder, type Report, type ReportAnswer, type Reservation } from "../messages.ts";
import { isNews } from "./hear.ts";
import { departureReport, isUneventful, type Progress, reportOf } from "./report.ts";

export type ReportingSession = Pick<WorkContext, "address" | "state" | "clock" | "dispatch" | "warn">;
export type SendReport = (tenant: string, body: { report: Report; reserve?: Reservation }) => Promise<ReportAnswer>;

/** During a run a report waits this long, so that it can go with a reservation or with the changes that follow. */
const BATCH_MS = 500;
const TIMEOUT_MS = 10_000;
/** How long a new owner or title waits to be listed before it is answered anyway. */
const FLUSH_MS = 2000;
/** A short outage is over for the session within seconds of its end. A long one costs it few alarms. */
const QUICK_TRIES = 30;
const [MAX_QUICK_DELAY_MS, MAX_DELAY_MS] = [5000, 300_000];

export class Reporter {
  readonly #session: ReportingSession;
  readonly #send: SendReport;
  readonly #waiters = new Set<() => void>();
  /** What the directory has said since the object woke, which may be ahead of the stored cursor or behind it. */
  #answered?: Progress & { tenant: string; haltId?: number; revision?: number };
  #flushes = 0;

  constructor(session: ReportingSession, send: SendReport) {
    this.#session = session;
    this.#send = send;
  }

  get filing(): Filing {
    return this.#session.state.head.filing ?? { tenant: DEFAULT_TENANT, since: 0 };
  }

  /** Where the session stands now. With `wholeReceipt`, its part of the receipt is included even if it is not new. */
  build({ wholeReceipt = false } = {}): Report {
    const { state, address } = this.#session;
    const known = this.#known();
    const report = reportOf(state, this.filing, known, wholeReceipt || this.#owesReport());
    return address === report.id && /^[\da-f]{64}$/.test(address) ? { ...report, unnamed: true } : report;
  }

  /** Makes one report, and acts on the answer. The answer is dropped if the session has moved meanwhile. */
  async report(signal: AbortSignal, timeoutMs: number, reserve?: Reservation): Promise<ReportAnswer | undefined> {
    const { state, clock } = this.#session;
    const { tenant, heard, revision } = this.filing;
    const report = this.build();
    const answer = await withTimeout(clock, timeoutMs, signal, () => this.#send(tenant, { report, reserve }));
    if (this.filing.tenant !== tenant) return undefined;

    if (this.#answered?.tenant !== tenant || !isOlder(report, this.#answered)) {
      this.#answered = { tenant, seq: report.seq, revision, through: answer.through, haltId: heard?.haltId };
    }
    if (isNews(this.filing, answer.status) || isBackingOff(state.head.outbox.directory)) {
      this.#session.dispatch({ type: "filing", action: "hear", status: answer.status, seq: report.seq });
    }
    return answer;
  }

  async deliver({ delivered, retry }: Consumer, signal: AbortSignal): Promise<Delivery> {
    const { state } = this.#session;
    await this.#until(() => !state.head.active || this.#flushes > 0, BATCH_MS);
    const { seq } = state.head;
    try {
      while (!this.#has(seq) || state.get("departure")) {
        await (this.#has(seq) ? this.#depart(signal) : this.report(signal, TIMEOUT_MS));
      }
      return { through: seq, failed: false };
    } catch (error) {
      this.#session.warn("directory.failed", { seq }, error);
      const retryInMs = backoffMs(retry.count, retry.count < QUICK_TRIES ? MAX_QUICK_DELAY_MS : MAX_DELAY_MS);
      return { through: delivered, failed: true, retryInMs };
    }
  }

  /** Waits until the directory has all that is stored, or a report has failed. */
  async flush(): Promise<void> {
    const { state } = this.#session;
    const { seq } = state.head;
    this.#flushes++;
    this.stateChanged();
    await this.#until(() => {
      const consumer = state.head.outbox.directory;
      return !consumer || consumer.delivered >= seq || isBackingOff(consumer);
    }, FLUSH_MS);
    this.#flushes--;
  }

  stateChanged(): void {
    for (const check of this.#waiters) check();
  }

  #known(): Progress {
    const cursor = this.#session.state.head.outbox.directory?.delivered ?? 0;
    return this.#answered?.tenant === this.filing.tenant ? this.#answered : { seq: cursor, through: cursor };
  }

  /** Whether something has changed with no event. A halt stores none when it comes just after a run has ended. */
  #owesReport(): boolean {
    const { heard, revision } = this.filing;
    const isHaltNew = heard?.haltId !== undefined && heard.haltId !== this.#answered?.haltId;
    return isHaltNew || revision !== this.#answered?.revision;
  }

  /** Whether the directory has all that it needs of the events up to this seq. */
  #has(seq: number): boolean {
    const { state } = this.#session;
    if (this.#answered?.tenant !== this.filing.tenant || this.#owesReport()) return false;
    const { through } = this.#answered;
    // The end of the run is sure to bring another report.
    return through >= seq || (!!state.head.active && isUneventful(state, through));
  }

  async #depart(signal: AbortSignal): Promise<void> {
    const { state, clock } = this.#session;
    const departure = state.get("departure");
    if (!departure) return;
    const report = departureReport(state, departure);
    await withTimeout(clock, TIMEOUT_MS, signal, () => this.#send(DEFAULT_TENANT, { report }));
    this.#session.dispatch({ type: "filing", action: "departed" });
  }

  /** Resolves as soon as the condition holds after a decision, or when the time is up. */
  async #until(holds: () => boolean, ms: number): Promise<void> {
    if (holds()) return;
    await new Promise<void>((resolve) => {
      const end = (): void => {
        cancelTimer();
        this.#waiters.delete(check);
        resolve();
      };
      const check = (): void => {
        if (holds()) end();
      };
      const cancelTimer = this.#session.clock.setTimer(end, ms);
      this.#waiters.add(check);
    });
  }
}

function isBackingOff(consumer: Consumer | undefined): boolean {
  return !!consumer && consumer.retry.count > 0 && !isInFlight(consumer.retry);
}

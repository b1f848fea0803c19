// One tenant's directory while its object is awake. The Worker has already checked who may ask what.
import type { Secrets } from "../../access/tokens.ts";
import type { Admission, TenantStatus } from "../../core/filing/records.ts";
import { logWarning } from "../../durable/log.ts";
import { type Clock, sleep } from "../../protocol/clock.ts";
import type { PageQuery, SessionsPage, SessionsQuery } from "../../protocol/directory/sessions.ts";
import type {
  BudgetBody,
  InboxPage,
  InboxQuery,
  LiftQuery,
  Receipt,
  TenantBudget,
  TenantsPage,
  UsageQuery,
  UsageReport,
} from "../../protocol/directory/tenants.ts";
import { Refusal } from "../../protocol/errors.ts";
import { withTimeout } from "../../work/timeout.ts";
import { LOGIN_METHODS, type LoginMethod, Logins } from "../logins/logins.ts";
import { tellWaiter } from "../logins/waits.ts";
import { type Home, isOlder, type Report, type ReportAnswer, type Reservation } from "../messages.ts";
import { budgetView, hasRoom, type Hold, type Holds, nextHold, readHolds } from "./budget.ts";
import { type Database, openDatabase } from "./database.ts";
import { followHalt, haltMissedBy, liftHalt, readReceipt, startHalt } from "./halts.ts";
import { listCalls } from "./inbox.ts";
import { listSessions } from "./list.ts";
import { addPush, countPushes, hasUntriedErasure, type Push, Pusher, type PushHost, removePush } from "./pushes.ts";
import { listTenants, register } from "./registry.ts";
import { eraseOwner, rowOf, saveReport } from "./sessions.ts";
import { isErasedSince, saveSettings, type Settings, settingsOf, statusOf } from "./settings.ts";
import { addCharge, usageReport } from "./usage.ts";
import type { Watchers } from "./watchers.ts";

/** The world around a directory. A Durable Object is one such world, and the simulator is another. */
export interface TenantHost extends Pick<PushHost, "db" | "setAlarm" | "deadline"> {
  clock: Clock;
  /** The time that the alarm is set for, or `Infinity`. */
  alarm: number;
  /** Tells a session where its tenant stands, and returns its report. */
  push: (home: Home, to: Pick<Push, "session" | "unnamed">, status: TenantStatus) => Promise<Report>;
  register: (home: Home) => Promise<unknown>;
  /** What logins need. `tell` returns the calls that have heard of theirs. The simulator has none. */
  logins?: { keys: Secrets; tell: (home: Home, to: Push, callIds: string[]) => Promise<string[]> };
  watchers: Pick<Watchers, "listChanged" | "ownerErased">;
}

/** An owner's token, which the directory refuses if it is older than that owner's erasure. */
export interface OwnerToken {
  owner?: string;
  issuedAt?: number;
}

const PUSH_TIMEOUT_MS = 10_000;
const ERASURE_WAIT = { maxMs: 5000, pollMs: 20 };

/** Each method takes one request's arguments. All that a request changes is decided and stored with no `await`. */
export class Tenant {
  readonly pusher: Pusher;
  readonly #host: TenantHost;
  readonly #db: Database;
  /** The reservations, read on first use. It changes only after the transaction that stores the change. */
  #cachedHolds?: Holds;
  #logins?: Logins;

  constructor(host: TenantHost) {
    const { db, clock, setAlarm, deadline } = host;
    this.#host = host;
    this.#db = db;
    openDatabase(db);
    this.pusher = new Pusher(
      { db, now: clock.now, setAlarm, deadline, attempt: (push) => this.#attempt(push) },
      host.alarm,
    );
  }

  /** Asked before a session is given to an owner, and to check an owner's token. */
  admit(token: OwnerToken, { tenant }: Home): Admission {
    this.#refuseIfErased(token);
    const at = this.#host.clock.now();
    return { at, status: statusOf(this.#db, settingsOf(this.#db), tenant, at, token.owner) };
  }

  report({ report, reserve }: { report: Report; reserve?: Reservation }, home: Home): ReportAnswer {
    const db = this.#db;
    const { answer, before, after } = this.#write(home, (settings) => {
      const status = this.#statusFor(settings, home, report.id, report.owner);
      const row = rowOf(db, report);
      if (isOlder(report, row)) return { answer: { status, through: row.through }, before: row, after: row };

      for (const charge of report.charges) if (charge.seq > row.seq) addCharge(db, report.owner, charge);
      const isOwnerErased = (status.owner?.erasedAt ?? 0) >= (report.ownedAt ?? Infinity);
      const asked = status.halt || isOwnerErased ? undefined : reserve;
      const fits = (hold: Hold): boolean =>
        !settings.budget || hasRoom(db, settings.budget, this.#host.clock.now(), this.#holds, report.id, hold);
      const { hold, reserved } = nextHold(row.reservation, report, asked, fits);
      const saved = saveReport(db, row, report, hold, isOwnerErased);
      followHalt(db, settings, report);
      return { answer: { status, through: saved.through, reserved }, before: row, after: saved };
    });
    if (after.reservation) this.#cachedHolds?.set(report.id, JSON.parse(after.reservation) as Hold);
    else this.#cachedHolds?.delete(report.id);
    if (after.summary !== before.summary) this.#host.watchers.listChanged(report.owner);
    return answer;
  }

  listSessions({ token, query }: { token: OwnerToken; query: SessionsQuery }): SessionsPage {
    this.#refuseIfErased(token);
    return listSessions(this.#db, query);
  }

  listCalls(query: InboxQuery): InboxPage {
    return listCalls(this.#db, query);
  }

  getUsage(query: UsageQuery): UsageReport {
    const { budget } = settingsOf(this.#db);
    return { ...usageReport(this.#db, query), budget: budget && this.getBudget() };
  }

  getBudget(): TenantBudget {
    const { budget } = settingsOf(this.#db);
    if (!budget) throw new Refusal("not_found", "This tenant has no budget.");
    return budgetView(this.#db, budget, this.#host.clock.now(), this.#holds);
  }

  /** With no `budget`, this removes it. */
  setBudget({ budget }: { budget?: BudgetBody }, home: Home): TenantBudget | null {
    this.#write(home, (settings) => saveSettings(this.#db, { ...settings, version: settings.version + 1, budget }));
    return budget ? this.getBudget() : null;
  }

  halt({ by, reason }: { by: string; reason?: string }, home: Home): Receipt {
    this.#write(home, () => startHalt(this.#db, by, reason, this.#host.clock.now()));
    return readReceipt(this.#db);
  }

  getReceipt(query: PageQuery): Receipt {
    return readReceipt(this.#db, query);
  }

  liftHalt({ at }: LiftQuery = {}): Receipt {
    liftHalt(this.#db, this.#host.clock.now(), at);
    return readReceipt(this.#db);
  }

  async eraseOwner({ owner }: { owner: string }, home: Home): Promise<{ remaining: number }> {
    const { clock } = this.#host;
    this.#write(home, () => {
      eraseOwner(this.#db, owner, clock.now());
      this.#loginsOf(home).eraseOwner(owner);
    });
    this.#host.watchers.ownerErased(owner);
    this.#host.watchers.listChanged(undefined);
    // Whatever the caller does next, such as issuing a token, must get a later time than the erasure has.
    await sleep(clock, 2);
    // A session refuses the owner's earlier tokens only once it has heard, so the answer waits for that.
    const deadline = clock.now() + ERASURE_WAIT.maxMs;
    while (clock.now() < deadline && hasUntriedErasure(this.#db, owner)) await sleep(clock, ERASURE_WAIT.pollMs);
    return { remaining: countPushes(this.#db, "erase", owner) };
  }

  /** These are the requests that do await, since they encrypt and ask authorization servers. */
  async logins({ method, args }: { method: LoginMethod; args: unknown }, home: Home): Promise<unknown> {
    if (!LOGIN_METHODS.includes(method)) throw new Refusal("unavailable", "This directory runs an older release.");
    const answer = await this.#loginsOf(home)[method](args as never);
    if (method === "finish") this.pusher.reconcile();
    return answer;
  }

  register({ tenant }: { tenant: string }): null {
    register(this.#db, tenant);
    return null;
  }

  listTenants(query: PageQuery): TenantsPage {
    return listTenants(this.#db, query);
  }

  #loginsOf(home: Home): Logins {
    return (this.#logins ??= new Logins(this.#db, this.#host.logins?.keys ?? {}, home));
  }

  #statusFor(settings: Settings, { tenant }: Home, session: string, owner?: string): TenantStatus {
    const status = statusOf(this.#db, settings, tenant, this.#host.clock.now(), owner);
    return { ...status, missedHalt: haltMissedBy(this.#db, settings, session) };
  }

  get #holds(): Holds {
    return (this.#cachedHolds ??= readHolds(this.#db));
  }

  /** One transaction, after which the pushes that it has added are sent. The first one registers the tenant. */
  #write<Result>(home: Home, writes: (settings: Settings) => Result): Result {
    const db = this.#db;
    const result = db.transaction(() => {
      const settings = settingsOf(db);
      if (!settings.home) {
        saveSettings(db, Object.assign(settings, { home }));
        addPush(db, "register", { id: "" });
      }
      return writes(settings);
    });
    this.pusher.reconcile();
    return result;
  }

  #refuseIfErased({ owner, issuedAt }: OwnerToken): void {
    if (!isErasedSince(this.#db, owner, issuedAt)) return;
    throw new Refusal("forbidden", "This token was issued before its owner was erased. Get a new one.");
  }

  async #attempt(push: Push): Promise<void> {
    const { clock } = this.#host;
    const settings = settingsOf(this.#db);
    const home = settings.home as Home;
    try {
      if (push.reason === "register") {
        await withTimeout(clock, PUSH_TIMEOUT_MS, undefined, () => this.#host.register(home));
        return removePush(this.#db, push.reason, push.session);
      }
      if (push.reason === "login") {
        return await tellWaiter(this.#db, push.session, (callIds) =>
          withTimeout(clock, PUSH_TIMEOUT_MS, undefined, () => this.#host.logins?.tell(home, push, callIds) ?? []),
        );
      }
      const status = this.#statusFor(settings, home, push.session, push.owner ?? undefined);
      const report = await withTimeout(clock, PUSH_TIMEOUT_MS, undefined, () => this.#host.push(home, push, status));
      this.report({ report }, home);
    } catch (error) {
      logWarning(push.session, "push.failed", { tenant: home.tenant, reason: push.reason }, error);
    }
  }
}

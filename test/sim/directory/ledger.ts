// The world's own record of what each tenant has spent, and the rules for its usage and its budget.
import type { TenantStatus } from "../../../src/core/filing/records.ts";
import type { Report, ReportAnswer, Reservation } from "../../../src/directory/messages.ts";
import { DEFAULT_TENANT } from "../../../src/protocol/directory/option.ts";
import type { BudgetBody } from "../../../src/protocol/directory/tenants.ts";
import type { EventOf } from "../../../src/protocol/frames.ts";
import type { Usage } from "../../../src/protocol/shapes/usage.ts";
import { must } from "../must.ts";
import type { SimObject } from "../object.ts";
import type { Fleet } from "./fleet.ts";
import type { Tenancy } from "./member.ts";
import type { SimDirectory } from "./object.ts";

type ChargeEvent = EventOf<"usage.recorded">;

/** A directory's leave to make one request. */
export interface Grant extends Tenancy, Reservation {
  stamp: number;
  day: string;
  budget?: BudgetBody;
  status: TenantStatus;
}

interface Charge extends Tenancy {
  object: SimObject;
  stamp: number;
  day: string;
  /** An estimate comes first, if what the provider billed was learnt later. */
  events: ChargeEvent[];
}

interface Request {
  grant?: Grant;
  hasStarted?: boolean;
  charge?: Charge;
}

const UNITS = ["tokens", "cost"] as const;
/** Less than one token costs. */
const ROUNDING = 1e-9;

export class Ledger {
  readonly #fleet: Fleet;
  readonly #charges = new Map<string, Charge>();
  readonly #gateCharges: { tenant: string; day: string; cost: number }[] = [];
  readonly #requests: Request[] = [];
  readonly #latest = new Map<SimObject, Request>();

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
  }

  grant({ home, budget }: SimDirectory, { owner }: Report, amount: Reservation, { status }: ReportAnswer): Grant {
    const day = dayOf(this.#fleet.sim.now);
    return { tenant: home.tenant, owner, ...amount, stamp: this.#fleet.stamp(), day, budget, status };
  }

  /** With no grant, the directory was out of reach. */
  prepared(object: SimObject, grant: Grant | undefined) {
    const request = { grant };
    this.#requests.push(request);
    this.#latest.set(object, request);
  }

  started(object: SimObject) {
    const request = this.#latest.get(object);
    must(request && !request.hasStarted, "A session asks its directory before each model request");
    request.hasStarted = true;
  }

  charged(object: SimObject, tenancy: Tenancy, event: ChargeEvent) {
    const known = this.#charges.get(event.id);
    if (!known) {
      const charge = { ...tenancy, object, stamp: this.#fleet.stamp(), day: dayOf(event.at), events: [event] };
      this.#charges.set(event.id, charge);
      this.#latest.get(object)!.charge = charge;
    } else if (known.object === object && known.tenant === tenancy.tenant) {
      // A parent repeats its sub-agent's charges, and a tenant that a session has left keeps the estimate.
      known.events.push(event);
      if (known.day !== dayOf(event.at)) object.world.reached("a charge was settled on a later day");
    }
  }

  gateCharged(tenant: string, at: number, cost: number) {
    this.#gateCharges.push({ tenant, day: dayOf(at), cost });
  }

  /**
   * Each request that was let through had room beside all that were let through before it. One that had ended counts as
   * what it was charged, but no higher than it had reserved: the rest is what its estimate missed.
   */
  auditBudgets() {
    const granted = this.#requests.flatMap(({ grant, hasStarted, charge }) =>
      grant && hasStarted && charge?.tenant === grant.tenant ? { grant, charge } : [],
    );
    for (const { grant: asked } of granted) {
      const { budget } = asked;
      if (!budget) continue;
      const earlier = granted.filter(({ grant }) => grant.tenant === asked.tenant && grant.stamp <= asked.stamp);
      const own = earlier.filter(({ grant }) => grant.owner === asked.owner);
      const limits = [[budget.total, earlier] as const, [asked.owner ? budget.perOwner : undefined, own] as const];
      for (const [limit, requests] of limits) {
        for (const unit of UNITS) {
          if (limit?.[unit] === undefined) continue;
          const spent = sum(requests, ({ grant, charge }) => {
            if (charge.stamp > asked.stamp) return grant[unit];
            if (!isInPeriod(charge.day, budget, asked.day)) return 0;
            return Math.min(grant[unit], ...charge.events.map((event) => amountOf(event)[unit]));
          });
          must(
            spent <= limit[unit] + ROUNDING,
            `A request of ${asked.tenant} fits: ${spent} ${unit} is over ${limit[unit]}`,
          );
        }
      }
      const { sim } = this.#fleet;
      if (earlier.filter(({ charge }) => charge.stamp > asked.stamp).length > 1)
        sim.reached("requests shared a budget");
      if (earlier.some(({ charge }) => charge.day < asked.day)) sim.reached(`a budget's ${budget.period} met midnight`);
    }
  }

  /** Once calm, the directory has every charge once, and holds no reservation. */
  auditUsage({ name, home, stored }: SimDirectory) {
    const charges = [...this.#charges.values()].filter(({ tenant }) => tenant === home.tenant);
    const keys = {
      day: ({ day }: Charge) => day,
      model: ({ events }: Charge) => events[0]!.model,
      owner: ({ owner }: Charge) => owner ?? "",
    };
    for (const by of ["day", "model", "owner"] as const) {
      const { total, rows } = stored.getUsage({ by });
      checkUsage(`The usage in ${name}`, total, charges.map(latestOf));
      // A session that gets an owner in this tenant brings along the charges that it had yet to report.
      if (by === "owner" && home.tenant === DEFAULT_TENANT) continue;
      const groups = Map.groupBy(charges, keys[by]);
      must(rows.length === groups.size, `${name} has a row for each ${by} that was charged`);
      for (const { key, usage } of rows)
        checkUsage(`The usage of ${key} in ${name}`, usage, groups.get(key)?.map(latestOf) ?? []);
    }

    const budget = { period: "month", total: { tokens: 1e6, cost: 10_000 } } as const;
    const { left } = stored.setBudget({ budget }, home)!;
    const isCounted = ({ day }: { day: string }) => isInPeriod(day, budget, dayOf(this.#fleet.sim.now));
    const counted = charges.filter(isCounted);
    const gates = this.#gateCharges.filter(({ tenant }) => tenant === home.tenant).filter(isCounted);
    const onGates = { tokens: 0, cost: sum(gates, ({ cost }) => cost) };
    for (const unit of UNITS) {
      const due = budget.total[unit] - onGates[unit] - sum(counted, (charge) => amountOf(latestOf(charge))[unit]);
      must(
        Math.abs(left[unit]! - due) < ROUNDING,
        `With nothing reserved, ${name} has ${due} ${unit} left, and not ${left[unit]}`,
      );
    }
  }
}

export function checkUsage(what: string, usage: Usage, charges: ChargeEvent[]) {
  for (const count of ["inputTokens", "outputTokens"] as const) {
    const due = sum(charges, (charge) => charge.usage[count]);
    must(usage[count] === due, `${what} has ${due} ${count}, and not ${usage[count]}`);
  }
  must(
    usage.complete === charges.every((charge) => charge.usage.complete),
    `${what} is complete when all its charges are`,
  );
}

/** What a charge counts for. The simulator's models have no price, so the assumed one applies. */
function amountOf({ usage: { inputTokens, outputTokens }, estimate }: ChargeEvent) {
  const tokens = inputTokens + outputTokens + (estimate?.tokens ?? 0);
  return { tokens, cost: estimate?.cost ?? (3 * inputTokens + 15 * outputTokens) / 1e6 };
}

function latestOf({ events }: Charge) {
  return events.at(-1)!;
}

function isInPeriod(day: string, { period }: BudgetBody, today: string) {
  return period === "day" ? day === today : day.slice(0, 7) === today.slice(0, 7);
}

function dayOf(time: number | string) {
  return new Date(time).toISOString().slice(0, 10);
}

function sum<Item>(items: readonly Item[], amount: (item: Item) => number) {
  return items.reduce((total, item) => total + amount(item), 0);
}

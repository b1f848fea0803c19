// What spans a whole tenant: its inbox, its usage, its budget and its halt.
import * as z from "zod";
import { schemaFor } from "../schema-for.ts";
import { Call } from "../shapes/call.ts";
import { Usage } from "../shapes/usage.ts";
import type { PageQuery } from "./sessions.ts";

const cursor = z.string().optional();

/** A page of tenants, in the order of their ids. */
export type TenantsPage = {
  /** Each has had a session, a budget or a halt. */
  tenants: { id: string }[];
  /** Set if there are more. Pass it to get the next page. */
  cursor?: string;
};
export const TenantsPage = schemaFor<TenantsPage>()(
  z.object({ tenants: z.array(z.object({ id: z.string() })), cursor }),
);

/** Which calls to list. */
export type InboxQuery = PageQuery & {
  /** The calls that wait for a decision, or those whose settlement is `unknown`. */
  state: "awaiting_approval" | "unknown";
};

/** A call that needs a person. */
export type InboxEntry = {
  /** The session whose routes take this call's id, also for a sub-agent's call. */
  sessionId: string;
  /** The run of that session that it belongs to. */
  runId: string;
  /** When it began to need a person, as an ISO time. */
  since: string;
  /** The call, without its `children`. */
  call: Call;
  /** The call is very large, so its input is only the start of its JSON. The session's `getCall` gives all of it. */
  abridged?: true;
};

/** A page of the inbox, oldest first. */
export type InboxPage = {
  /** A page of large calls may hold fewer than `limit`. */
  calls: InboxEntry[];
  /** Set if there are more. Pass it to get the next page. */
  cursor?: string;
};
export const InboxPage = schemaFor<InboxPage>()(
  z.object({
    calls: z.array(
      z.object({
        sessionId: z.string(),
        runId: z.string(),
        since: z.string(),
        call: Call,
        abridged: z.literal(true).optional(),
      }),
    ),
    cursor,
  }),
);

/** An amount of spending. */
export type Amount = {
  /** Input and output tokens together. */
  tokens?: number;
  /** US dollars. */
  cost?: number;
};
const Amount = z.strictObject({ tokens: z.number().min(0).optional(), cost: z.number().min(0).optional() });
const Limit = Amount.refine(({ tokens, cost }) => (tokens ?? cost) !== undefined, "Expected tokens, cost or both");

/** Sets a tenant's budget. It needs `total`, `perOwner` or both. */
export type BudgetBody = {
  /** The limits hold for each calendar day or month, in UTC. */
  period: "day" | "month";
  /** The most that the whole tenant may spend in a period. */
  total?: Amount;
  /** The most that each owner may spend in a period. */
  perOwner?: Amount;
};
const budgetFields = { period: z.enum(["day", "month"]), total: Limit.optional(), perOwner: Limit.optional() };
export const BudgetBody = schemaFor<BudgetBody>()(
  z.strictObject(budgetFields).refine(({ total, perOwner }) => total ?? perOwner, "Expected total, perOwner or both"),
);

/** A tenant's budget, and where it stands. */
export type TenantBudget = {
  /** The limits hold for each calendar day or month, in UTC. */
  period: "day" | "month";
  /** The most that the whole tenant may spend in a period. */
  total?: Amount;
  /** The most that each owner may spend in a period. */
  perOwner?: Amount;
  /** What is neither spent nor reserved, of each limit in `total`. */
  left: Amount;
  /** When the next period begins, as an ISO time. */
  resetsAt: string;
};
export const TenantBudget = schemaFor<TenantBudget>()(
  z.object({ ...budgetFields, left: Amount, resetsAt: z.string() }),
);

/** Which usage to add up. */
export type UsageQuery = PageQuery & {
  /** The first UTC day, as `2026-01-31` or as any ISO time in it. */
  from?: string;
  /** The last UTC day, which is included. */
  to?: string;
  /**
   * What each row stands for.
   * @default "day"
   */
  by?: "day" | "model" | "owner";
};

/** A tenant's usage. */
export type UsageReport = {
  /** All the usage of those days, whichever page this is. */
  total: Usage;
  /** In the order of their keys. Sessions with no owner are under the key `""`. */
  rows: { key: string; usage: Usage }[];
  /** Set if there may be more rows. Pass it to get the next page. */
  cursor?: string;
  /** The tenant's budget, if it has one. */
  budget?: TenantBudget;
};
export const UsageReport = schemaFor<UsageReport>()(
  z.object({
    total: Usage,
    rows: z.array(z.object({ key: z.string(), usage: Usage })),
    cursor,
    budget: TenantBudget.optional(),
  }),
);

/** Halts a tenant. */
export type HaltBody = {
  /** Each run that is stopped gets it as `cancel.reason`, where its user can read it. */
  reason?: string;
};
export const HaltBody = schemaFor<HaltBody>()(z.strictObject({ reason: z.string().max(2000).optional() }));

/** Which halt to lift. */
export type LiftQuery = {
  /**
   * The `at` of its receipt. If the tenant has been halted again since, the request fails with `halt_conflict`.
   * @default The halt that is in force
   */
  at?: string;
};

/** What a halt has stopped. It fills in as sessions report. */
export type Receipt = {
  /** The id of the caller who halted the tenant. */
  by: string;
  /** When, as an ISO time. */
  at: string;
  /** Why, if they said. */
  reason?: string;
  /** When the halt was lifted, as an ISO time. */
  liftedAt?: string;
  /** The sessions that have yet to take the halt. Once this is 0, no model request or handler starts. */
  pendingSessions: number;
  /** No session is pending, and no call on any page is `stopping`. */
  settled: boolean;
  /** What the runs of all pages have used, from their start. */
  usage: Usage;
  /** The runs that were queued or active when the tenant was halted. */
  runs: { sessionId: string; runId: string }[];
  /** The calls that were open then, or were opened before their session heard. Sub-agents' calls are included. */
  calls: {
    sessionId: string;
    callId: string;
    tool: string;
    /**
     * - `never_started`: it had no effect.
     * - `stopping`: it has been told to stop, and has not answered yet.
     * - `stopped`: it no longer runs, though it may have had an effect.
     * - `finished`: it ran to its end anyway.
     * - `unknown`: there is no way to find out.
     */
    outcome: "never_started" | "stopping" | "stopped" | "finished" | "unknown";
  }[];
  /** Set if there are more runs and calls. Pass it to get the next page. */
  cursor?: string;
};
export const Receipt = schemaFor<Receipt>()(
  z.object({
    by: z.string(),
    at: z.string(),
    reason: z.string().optional(),
    liftedAt: z.string().optional(),
    pendingSessions: z.number(),
    settled: z.boolean(),
    usage: Usage,
    runs: z.array(z.object({ sessionId: z.string(), runId: z.string() })),
    calls: z.array(
      z.object({
        sessionId: z.string(),
        callId: z.string(),
        tool: z.string(),
        outcome: z.enum(["never_started", "stopping", "stopped", "finished", "unknown"]),
      }),
    ),
    cursor,
  }),
);

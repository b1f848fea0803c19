// What holds for the whole tenant, and what its sessions are told of that.
import type { TenantStatus } from "../../core/filing/records.ts";
import type { BudgetBody } from "../../protocol/directory/tenants.ts";
import type { Home } from "../messages.ts";
import type { Database } from "./database.ts";

export interface Settings {
  /** Stored by the first write, for the alarms that come with no request. */
  home?: Home;
  /** Rises with each change to the budget or the halt. */
  version: number;
  budget?: BudgetBody;
  /** The last halt, which is in force until it is lifted. */
  halt?: { id: number; by: string; at: number; reason?: string; liftedAt?: number };
}

export function settingsOf(db: Database): Settings {
  const [row] = db.all<{ value: string }>("SELECT value FROM settings WHERE name = 'tenant'");
  return row ? (JSON.parse(row.value) as Settings) : { version: 0 };
}

export function saveSettings(db: Database, settings: Settings): void {
  db.all("INSERT OR REPLACE INTO settings VALUES ('tenant', ?)", JSON.stringify(settings));
}

export function haltInForce({ halt }: Settings): Settings["halt"] {
  return halt?.liftedAt === undefined ? halt : undefined;
}

/** When the owner was last erased, or 0. */
function erasedAt(db: Database, owner: string): number {
  return db.all<{ at: number }>("SELECT at FROM erased_owners WHERE owner = ?", owner)[0]?.at ?? 0;
}

/** Whether the owner was erased at this time or later. What has no time, such as the app's own login, never was. */
export function isErasedSince(db: Database, owner: string | undefined, time: number | undefined): boolean {
  return owner !== undefined && time !== undefined && time <= erasedAt(db, owner);
}

export function statusOf(db: Database, settings: Settings, tenant: string, now: number, owner?: string): TenantStatus {
  const halt = haltInForce(settings);
  return {
    tenant,
    version: settings.version,
    hasBudget: settings.budget && true,
    halt: halt && { id: halt.id, at: halt.at, reason: halt.reason },
    at: halt && now,
    owner: owner === undefined ? undefined : { id: owner, erasedAt: erasedAt(db, owner) },
  };
}

// The list of tenants. It is kept by one more object of the directory's class, which each tenant's tells of itself.
import * as z from "zod";
import type { PageQuery } from "../../protocol/directory/sessions.ts";
import type { TenantsPage } from "../../protocol/directory/tenants.ts";
import { decodeCursor, encodeCursor } from "./cursor.ts";
import type { Database } from "./database.ts";

/** The registry's place of a tenant. No tenant's id is empty. */
export const REGISTRY = "";

const LIMIT = { usual: 100, max: 1000 };

export function register(db: Database, tenant: string): void {
  db.all("INSERT OR IGNORE INTO tenants VALUES (?)", tenant);
}

export function listTenants(db: Database, query: PageQuery): TenantsPage {
  const limit = Math.min(query.limit ?? LIMIT.usual, LIMIT.max);
  const [start = ""] = decodeCursor(query.cursor, z.tuple([z.string()])) ?? [];
  const rows = db.all<{ id: string }>("SELECT id FROM tenants WHERE id >= ? ORDER BY id LIMIT ?", start, limit + 1);
  const next = rows[limit];
  return { tenants: rows.slice(0, limit), cursor: next && encodeCursor([next.id]) };
}

import type { Grant } from "../access/grant.ts";
import { usageFor } from "../access/redact.ts";
import type { Summary } from "../protocol/directory/sessions.ts";

/** Only the fields that are listed get through. A token that may not read learns nothing of what was said. */
export function summaryFor(grant: Grant, summary: Summary, ownTitle = ""): Summary {
  const { id, tenant, owner, createdAt, updatedAt, lastStopReason, state } = summary;
  const title = grant.scopes.includes("read") ? summary.title : ownTitle;
  return {
    id,
    tenant,
    owner,
    title,
    createdAt,
    updatedAt,
    usage: usageFor(grant, summary.usage),
    lastStopReason,
    state,
  };
}

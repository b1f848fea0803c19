// Opening what earlier releases stored. No session is ever rewritten whole, and reading writes nothing: the head and
// what it points to are upgraded in memory and stored by the first write, and every other record each time it is read.
import { FORMAT, type Head } from "../../core/state.ts";
import { Refusal } from "../../protocol/errors.ts";
import { dig } from "../../protocol/json.ts";
import * as format1 from "./format-1/upgrade.ts";

/** For a session in an older format, `records` holds those that must be stored together with the upgraded head. */
export function upgradeHead(
  stored: unknown,
  read: (key: string) => unknown,
): { head: Head; records?: Map<string, unknown> } {
  const format = dig(stored, "format");
  if (format === FORMAT) return { head: stored as Head };
  if (format === 1) return format1.upgradeHead(stored, read);
  const formats = `format ${String(format)}, and this version of Belay reads formats up to ${FORMAT}`;
  throw new Refusal("not_configured", `This session is stored in ${formats}. Deploy a newer belay-agents.`);
}

/** A session holds records of every format that it has lived through. */
export function upgradeRecord(key: string, stored: unknown): unknown {
  return stored === undefined ? undefined : format1.upgradeRecord(key, stored);
}

// A provider or middleware can put anything in a stream, whatever the types say. These functions turn such values into
// ones that can be stored, and never throw.
import type { SharedV4ProviderMetadata } from "@ai-sdk/provider";
import { count, isRecord, type Json, toJson } from "../protocol/json.ts";

const MAX_NAME_LENGTH = 1000;

/** The value as JSON, or nothing if it has a cycle or a bigint, or is nested too deeply. */
export function asJson(value: unknown): Json | undefined {
  try {
    return toJson(value);
  } catch {
    return undefined;
  }
}

/** Some servers parse a token that looks like JSON, such as `42`, so other values go back to their JSON text. */
export function asText(value: unknown): string {
  if (typeof value === "string") return value;
  const json = asJson(value) ?? null;
  return json === null ? "" : JSON.stringify(json);
}

/** An id or a name. Anything but a short string or a number counts as missing. */
export function asName(value: unknown): string | undefined {
  if (Number.isFinite(value)) return String(value);
  return typeof value === "string" && value && value.length <= MAX_NAME_LENGTH ? value : undefined;
}

export function asString(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}

/** A count of tokens or dollars, small enough that totals stay finite. */
export function asAmount(value: unknown): number | undefined {
  const amount = count(value);
  return amount !== undefined && amount <= Number.MAX_SAFE_INTEGER ? amount : undefined;
}

/** Only the fields that are not JSON are dropped, so a signature outlives what middleware has added beside it. */
export function asMetadata(value: unknown): SharedV4ProviderMetadata | undefined {
  const providers = fieldsOf(value).flatMap(([provider, fields]) => {
    const kept = fieldsOf(fields)
      .map(([name, field]) => [name, field === undefined ? undefined : asJson(field)] as const)
      .filter(([, field]) => field !== undefined);
    return isRecord(fields) ? [[provider, Object.fromEntries(kept)]] : [];
  });
  return providers.length ? (Object.fromEntries(providers) as SharedV4ProviderMetadata) : undefined;
}

/** A call's arguments. Text that is not JSON is kept as it is, and marked as malformed. */
export function parseArguments(text: string): { input: Json; malformed: boolean } {
  try {
    return { input: text.trim() ? (JSON.parse(text) as Json) : {}, malformed: false };
  } catch {
    return { input: text, malformed: true };
  }
}

/** A call's arguments as text. Arguments that cannot be written as JSON must not pass for empty ones. */
export function asArguments(value: unknown): string {
  return asText(value) || (value == null || value === "" ? "" : "[Arguments that are not JSON]");
}

function fieldsOf(value: unknown): [string, unknown][] {
  try {
    return isRecord(value) && !Array.isArray(value) ? Object.entries(value) : [];
  } catch {
    return [];
  }
}

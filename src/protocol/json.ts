import { Refusal } from "./errors.ts";

export type Json = null | boolean | number | string | JsonArray | { [key: string]: Json | undefined };
/** An interface, because the types of Workers RPC recurse for ever on `Json[]`. */
export interface JsonArray extends Array<Json> {}

/** Equality of JSON values, whatever the order of their keys. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (!isRecord(a) || !isRecord(b) || Array.isArray(a) !== Array.isArray(b)) return false;
  // A field that is undefined counts as missing.
  return (
    Object.keys(a).every((key) => sameJson(a[key], b[key])) &&
    Object.keys(b).every((key) => Object.hasOwn(a, key) || b[key] === undefined)
  );
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}

/** A deep copy of plain data. Every decision makes one, and `structuredClone` takes several times as long. */
export function copy<Value>(value: Value): Value {
  if (!isRecord(value)) return value;
  if (Array.isArray(value)) return value.map(copy) as Value;
  const copied: Record<string, unknown> = { ...value };
  for (const key in copied) {
    const inner = copied[key];
    if (isRecord(inner)) copied[key] = copy(inner);
  }
  return copied as Value;
}

/** Whatever walks a stored value later must not overflow the stack. */
const DEEPEST_STORED = 500;

/** The value as it will read after being stored. Throws for what cannot be, such as a cycle. */
export function toJson(value: unknown): Json {
  const json = JSON.parse(JSON.stringify(value) ?? "null") as Json;
  if (isDeeperThan(json, DEEPEST_STORED)) throw new RangeError(`It is nested more than ${DEEPEST_STORED} levels deep`);
  return json;
}

/** The length of the text in UTF-8, without making a copy of it. */
export function byteLength(text: string): number {
  let bytes = text.length;
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index);
    if (unit > 0x7f) bytes += unit > 0x7ff && (unit & 0xf800) !== 0xd800 ? 2 : 1;
  }
  return bytes;
}

/** At most `length` UTF-16 units of the text, never ending in half a character. */
export function clip(text: string, length: number): string {
  if (text.length <= length) return text;
  const splitsPair = (text.charCodeAt(length - 1) & 0xfc00) === 0xd800;
  return text.slice(0, splitsPair ? length - 1 : length);
}

/** As much of the text as fits in this many bytes of UTF-8. */
export function clipBytes(text: string, bytes: number): string {
  if (byteLength(text) <= bytes) return text;
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes)).read);
}

/** Reads a request's body or a socket's message. Blank text is `undefined`. */
export function parseJson(text: string): unknown {
  // Trimming also drops a byte-order mark.
  const trimmed = text.trim();
  try {
    return trimmed ? JSON.parse(trimmed) : undefined;
  } catch {
    throw new Refusal("invalid_request", "The body is not valid JSON. Check its quotes, commas and brackets.");
  }
}

export function checkDepth(value: unknown, limit: number): void {
  if (isDeeperThan(value, limit)) {
    throw new Refusal("invalid_request", `The JSON is nested more than ${limit} levels deep (limits.jsonDepth).`);
  }
}

export function tooLarge(limit: number): Refusal {
  return new Refusal("too_large", `The request is larger than ${limit} bytes (limits.requestBytes).`);
}

function isDeeperThan(value: unknown, room: number): boolean {
  return isRecord(value) && (room === 0 || Object.values(value).some((inner) => isDeeperThan(inner, room - 1)));
}

/** A number that a ledger can add up. */
export function count(value: unknown): number | undefined {
  return typeof value === "number" && Number.isFinite(value) && value >= 0 ? value : undefined;
}

/** What lies at this path, in a value of unknown shape. */
export function dig(value: unknown, ...path: string[]): unknown {
  return path.reduce((inner, key) => (isRecord(inner) ? inner[key] : undefined), value);
}

/** A deep copy with every lone surrogate replaced, since providers refuse a request that holds one. */
export function wellFormed<Value>(value: Value): Value {
  if (typeof value === "string") return value.toWellFormed() as Value;
  if (Array.isArray(value)) return value.map(wellFormed) as Value;
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(wellFormed)) as Value;
}

/** The fields that have a value, so that a spread of them overrides nothing with `undefined`. */
export function withoutUndefined<Fields extends object>(fields: Fields | undefined): Partial<Fields> {
  return Object.fromEntries(Object.entries(fields ?? {}).filter(([, value]) => value !== undefined)) as Partial<Fields>;
}

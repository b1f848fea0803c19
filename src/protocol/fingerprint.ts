import { isRecord } from "./json.ts";

/**
 * A short stand-in for a JSON value, whatever the order of its keys. It recognises a repeat of something that was not
 * stored as it was sent. It is not cryptographic: a sender who forges a match only has their own request ignored.
 */
export function fingerprint(value: unknown): string {
  const text = JSON.stringify(value, (_key, inner: unknown) =>
    isRecord(inner) && !Array.isArray(inner)
      ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1)))
      : inner,
  );
  // Two 32-bit hashes in the manner of FNV-1a, with different multipliers.
  let [low, high] = [0x811c9dc5, text.length];
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index);
    low = Math.imul(low ^ unit, 0x01000193);
    high = Math.imul(high ^ unit, 0x9e3779b1) ^ (high >>> 15);
  }
  return `${(low >>> 0).toString(36)}.${(high >>> 0).toString(36)}`;
}

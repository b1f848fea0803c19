import type { UsageReport } from "../../../protocol/directory/tenants.ts";

const COUNTS = ["inputTokens", "cachedInputTokens", "cacheWriteTokens", "outputTokens", "reasoningTokens"] as const;

/** A spreadsheet runs a cell that starts with one of these, also after spaces, and in its full-width form. */
const FORMULA = /^[\s\p{Cc}]*[=+\-@＝＋－＠]|^\p{Cc}/u;
/** It turns these into numbers, dates or truth values, and so loses an id's zeros and digits. */
const VALUE = /^[\s($]*[\d.][\d\s.,:/%)e+-]*$|^(true|false)$/i;

/** Quotes alone do not keep a cell as text. A leading apostrophe does. */
function textCell(text: string): string {
  return `"${FORMULA.test(text) || VALUE.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

export function toCsv(by: "day" | "model" | "owner", rows: UsageReport["rows"]): string {
  const lines = rows.map(({ key, usage }) => [
    by === "day" ? key : textCell(key),
    ...COUNTS.map((name) => usage[name] ?? 0),
    usage.cost?.toFixed(6) ?? "",
    usage.complete,
  ]);
  // Without the byte order mark, Excel does not read the file as UTF-8.
  return `\ufeff${[[by, ...COUNTS, "costUsd", "complete"], ...lines].map((cells) => `${cells.join(",")}\r\n`).join("")}`;
}

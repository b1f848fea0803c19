import * as z from "zod";

/** The spellings that ISO 8601 and RFC 3339 allow, such as `20260102T0304Z` and `2026-01-02 03:04:05,6 +01`. */
const ANY_ISO_TIME =
  /^(\d{4})-?(\d\d)-?(\d\d)[T ](\d\d):?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)? ?(?:Z|([+−-])(\d\d)(?::?(\d\d))?)$/i;

function inUsualSpelling(text: string): string {
  const match = ANY_ISO_TIME.exec(text.trim());
  if (!match) return text;
  const [, year, month, day, hour, minute, second = "00", fraction = "0", sign, hours = "00", minutes = "00"] = match;
  const offset = `${sign === "+" ? "+" : "-"}${hours}:${minutes}`;
  return `${year}-${month}-${day}T${hour}:${minute}:${second}.${fraction}${offset}`;
}

/** An ISO time with any offset. It is read as the same instant in UTC. */
export const Time = z
  .string()
  .overwrite(inUsualSpelling)
  .pipe(z.iso.datetime({ offset: true, error: "Expected an ISO time with an offset, such as 2026-01-02T03:04:05Z" }))
  .transform((text) => new Date(text).toISOString());

import * as z from "zod";

/** An ISO time with any offset. It is read as the same instant in UTC. */
export const Time = z
  .string()
  // The other spellings that ISO 8601 and RFC 3339 allow: a space or lower case, no seconds, and a short offset.
  .overwrite((text) =>
    text
      .toUpperCase()
      .replace(" ", "T")
      .replace(/(T\d\d:\d\d)(?=[Z+-])/, "$1:00")
      .replace(/(T.*[+-]\d\d):?(\d\d)?$/, (_, hours: string, minutes = "00") => `${hours}:${minutes}`),
  )
  .pipe(z.iso.datetime({ offset: true, error: "Expected an ISO time with an offset, such as 2026-01-02T03:04:05Z" }))
  .transform((text) => new Date(text).toISOString());

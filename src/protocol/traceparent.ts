// The `traceparent` header of W3C Trace Context.

const FORMAT = /^(?!ff)([\da-f]{2})-((?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16})-([\da-f]{2})(-.*)?$/;

/** The value in the form of version 00, or nothing if it is invalid and so must be ignored. */
export function validTraceparent(value: string | undefined): string | undefined {
  const [, version, ids, flags = "", more] = FORMAT.exec(value?.trim() ?? "") ?? [];
  // Only a later version may have more fields.
  if (!ids || (version === "00" && more)) return undefined;
  // Flags other than "sampled" and "random" must not be passed on.
  return `00-${ids}-0${Number.parseInt(flags, 16) & 0b11}`;
}

import { encodePieces } from "./base64.ts";

const PERCENT = 0x25;

/** The base64 in a data URL, or the data itself if it is not one. It has not been checked. */
export function unwrapData(data: string): { base64: string; mediaType?: string } {
  const [prefix, header] = /^\s*data:([^,]{0,1000}),/i.exec(data) ?? [];
  if (prefix === undefined || header === undefined) return { base64: joinLines(data) };
  const body = data.slice(prefix.length);
  const mediaType = header.replace(/;\s*base64\s*$/i, "");
  if (mediaType === header) return { mediaType, base64: encodePieces([percentDecode(body)]) };
  return { mediaType, base64: joinLines(body.replace(/%(2B|2F|3D|0A|0D)/gi, (escape) => decodeURIComponent(escape))) };
}

/** Tools such as `base64` break their output into lines. A space within a line stays, as it may be a damaged `+`. */
function joinLines(base64: string): string {
  return base64.trim().replace(/[\r\n]\s*/g, "");
}

/** Gives bytes, since `decodeURIComponent` refuses any that are not UTF-8. A stray `%` stands for itself. */
function percentDecode(text: string): Uint8Array {
  const bytes = new TextEncoder().encode(text);
  let length = 0;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at] ?? 0;
    const hex = byte === PERCENT ? String.fromCharCode(bytes[at + 1] ?? 0, bytes[at + 2] ?? 0) : "";
    const isEscape = hex !== "" && /^[\da-f]{2}$/i.test(hex);
    bytes[length++] = isEscape ? parseInt(hex, 16) : byte;
    if (isEscape) at += 2;
  }
  return bytes.subarray(0, length);
}

// Text files, in whichever encoding they were saved. Each function takes the file as base64.
import { decodeBase64, decodePieces, encodePieces } from "./base64.ts";

/** How much of a file shows whether it is text. */
const SAMPLE_CHARS = 4096;
/** Clients and servers give these labels without looking at the file, so its bytes decide between them. */
const DEFAULT_ENCODINGS = ["utf-8", "windows-1252"];

/** Whether a file of no known type is text: its start has no control character that text would not have. */
export function looksLikeText(base64: string, charset: string | undefined): boolean {
  // oxlint-disable-next-line no-control-regex
  return !/[\0-\x08\x0e-\x19\x1c-\x1f]/.test(sampleOf(base64, charset).text);
}

/** Why a file that is said to be text cannot be read as text. */
export function textProblem(base64: string, charset: string | undefined): string | undefined {
  const { encoding, text } = sampleOf(base64, charset);
  if (encoding !== "utf-8" && text.includes("\0")) {
    return "The file's type is text, but it holds binary data or UTF-32. Give its real type, or save it as UTF-8";
  }
  if (charset && !encodingNamed(charset) && encodingOf(base64, charset) === "windows-1252") {
    return "The file's charset is not a known one. Save it as UTF-8";
  }
  return undefined;
}

/** The same text in UTF-8, with no byte order mark. A file that has that form is not copied. */
export function toUtf8(base64: string, charset: string | undefined): string {
  const encoding = encodingOf(base64, charset);
  if (encoding === "utf-8" && !markedEncoding(base64)) return base64;
  const encoder = new TextEncoder();
  function* pieces(): Generator<Uint8Array> {
    for (const text of textPieces(base64, encoding)) yield encoder.encode(text);
  }
  return encodePieces(pieces());
}

function sampleOf(base64: string, charset: string | undefined): { encoding: string; text: string } {
  const sample = base64.slice(0, SAMPLE_CHARS);
  const encoding = encodingOf(sample, charset);
  return { encoding, text: [...textPieces(sample, encoding)].join("") };
}

function encodingOf(base64: string, charset: string | undefined): string {
  const known = markedEncoding(base64) ?? unmarkedUtf16(base64);
  if (known) return known;
  const named = charset && encodingNamed(charset);
  if (named && !DEFAULT_ENCODINGS.includes(named)) return named;
  return isValidUtf8(base64) || isDamagedUtf8(base64) ? "utf-8" : "windows-1252";
}

function encodingNamed(charset: string): string | undefined {
  try {
    return new TextDecoder(charset).encoding;
  } catch {
    return undefined;
  }
}

function markedEncoding(base64: string): string | undefined {
  const start = String.fromCharCode(...decodeBase64(base64.slice(0, 4)));
  if (start === "\xef\xbb\xbf") return "utf-8";
  if (start.startsWith("\xff\xfe")) return "utf-16le";
  return start.startsWith("\xfe\xff") ? "utf-16be" : undefined;
}

/** In UTF-16, each ASCII character has a zero byte, always on the same side. */
function unmarkedUtf16(base64: string): string | undefined {
  const bytes = decodeBase64(base64.slice(0, SAMPLE_CHARS));
  const zerosAt = (side: number): number => bytes.filter((byte, at) => byte === 0 && at % 2 === side).length;
  const [even, odd] = [zerosAt(0), zerosAt(1)];
  if (Math.max(even, odd) <= Math.max(bytes.length / 20, Math.min(even, odd) * 10, 1)) return undefined;
  return odd > even ? "utf-16le" : "utf-16be";
}

function isValidUtf8(base64: string): boolean {
  try {
    for (const _ of textPieces(base64, "utf-8", true));
    return true;
  } catch {
    return false;
  }
}

/** Windows-1252 is almost never valid UTF-8 by chance, so a file with more valid characters than damaged ones is UTF-8. */
function isDamagedUtf8(base64: string): boolean {
  let balance = 0;
  for (const text of textPieces(base64, "utf-8")) {
    for (const char of text) if (char > "\x7f") balance += char === "\ufffd" ? -1 : 1;
  }
  return balance > 0;
}

function* textPieces(base64: string, encoding: string, fatal = false): Generator<string> {
  const decoder = new TextDecoder(encoding, { fatal, ignoreBOM: false });
  for (const bytes of decodePieces(base64)) yield decoder.decode(bytes, { stream: true });
  yield decoder.decode();
}

// A file is kept as base64. It can be 10 MB, so it is converted a piece at a time and never copied without need.
import { convertBase64ToUint8Array, convertUint8ArrayToBase64 } from "@ai-sdk/provider-utils";

/** A multiple of 4, so that each piece can be decoded alone. */
const PIECE_CHARS = 64 * 1024;
const PIECE_BYTES = (PIECE_CHARS / 4) * 3;

/** Why this is neither standard nor URL-safe base64, with or without padding. */
export function base64Problem(text: string): string | undefined {
  if (!/^[A-Za-z0-9+/]*={0,2}$/.test(text) && !/^[\w-]*={0,2}$/.test(text)) {
    return "Expected base64, a data URL or an http(s) URL";
  }
  const isWhole = text.endsWith("=") ? text.length % 4 === 0 : text.length % 4 !== 1;
  return isWhole ? undefined : "The base64 is cut short, or its padding is wrong";
}

export function toStandardAlphabet(base64: string): string {
  return base64.replace(/[-_]/g, (char) => (char === "-" ? "+" : "/"));
}

/** Corrects the padding, and drops a last character that holds no whole byte. Format 1 could store either fault. */
export function withPadding(base64: string): string {
  let length = base64.length - (base64.endsWith("==") ? 2 : base64.endsWith("=") ? 1 : 0);
  if (length % 4 === 1) length--;
  const padding = "=".repeat((4 - (length % 4)) % 4);
  return base64.slice(length) === padding ? base64 : base64.slice(0, length) + padding;
}

export function* decodePieces(base64: string): Generator<Uint8Array> {
  for (let at = 0; at < base64.length; at += PIECE_CHARS) {
    yield convertBase64ToUint8Array(base64.slice(at, at + PIECE_CHARS));
  }
}

export function decodeBase64(base64: string): Uint8Array {
  const bytes = new Uint8Array(Math.ceil((base64.length * 3) / 4));
  let length = 0;
  for (const piece of decodePieces(withPadding(base64))) {
    bytes.set(piece, length);
    length += piece.length;
  }
  return bytes.subarray(0, length);
}

export function encodePieces(pieces: Iterable<Uint8Array>): string {
  const buffer = new Uint8Array(PIECE_BYTES);
  let filled = 0;
  let base64 = "";
  for (let piece of pieces) {
    while (filled + piece.length >= PIECE_BYTES) {
      buffer.set(piece.subarray(0, PIECE_BYTES - filled), filled);
      base64 += convertUint8ArrayToBase64(buffer);
      piece = piece.subarray(PIECE_BYTES - filled);
      filled = 0;
    }
    buffer.set(piece, filled);
    filled += piece.length;
  }
  return base64 + convertUint8ArrayToBase64(buffer.subarray(0, filled));
}

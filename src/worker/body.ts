import { Refusal } from "../protocol/errors.ts";
import { checkDepth, isRecord, parseJson, tooLarge } from "../protocol/json.ts";
import type { Limits } from "../protocol/limits.ts";

/** How long, and for how many bytes, a refusal waits for the rest of the request's body. */
const MAX_DISCARD = { ms: 1000, bytes: 64 * 1024 * 1024 };

/** A request's JSON, whatever its content type says, or `undefined` if it has no body. It reads no more than the limit. */
export async function readBody(request: Request, limits: Pick<Limits, "requestBytes" | "jsonDepth">): Promise<unknown> {
  const { requestBytes, jsonDepth } = limits;
  if (Number(request.headers.get("content-length")) > requestBytes) throw tooLarge(requestBytes);
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of (request.body?.values({ preventCancel: true }) ?? []) as AsyncIterable<Uint8Array>) {
    bytes += chunk.byteLength;
    if (bytes > requestBytes) throw tooLarge(requestBytes);
    chunks.push(chunk);
  }
  const json = parseJson(decode(chunks));
  checkDepth(json, jsonDepth);
  return json;
}

/** A client that is still sending would see a broken connection in place of its refusal, so the rest is thrown away. */
export async function discardBody({ body }: Request): Promise<void> {
  if (!body || body.locked) return;
  const reader = (body as ReadableStream<Uint8Array>).getReader();
  const giveUp = (): void => void reader.cancel().catch(() => {});
  const timer = setTimeout(giveUp, MAX_DISCARD.ms);
  for (let bytes = 0; bytes <= MAX_DISCARD.bytes;) {
    const chunk = (await reader.read().catch(() => undefined))?.value;
    if (!chunk) break;
    bytes += chunk.byteLength;
  }
  clearTimeout(timer);
  giveUp();
}

export function asObject(body: unknown): Record<string, unknown> {
  if (body === undefined) return {};
  if (isRecord(body) && !Array.isArray(body)) return body;
  throw new Refusal("invalid_request", "body: Expected a JSON object");
}

function decode(chunks: Uint8Array[]): string {
  // Windows PowerShell saves files as UTF-16.
  const [first, second] = chunks.slice(0, 2).flatMap((chunk) => [...chunk.subarray(0, 2)]);
  const encoding =
    first === 0xff && second === 0xfe ? "utf-16le" : first === 0xfe && second === 0xff ? "utf-16be" : "utf-8";
  const decoder = new TextDecoder(encoding, { fatal: true, ignoreBOM: false });
  try {
    return chunks.map((chunk) => decoder.decode(chunk, { stream: true })).join("") + decoder.decode();
  } catch {
    throw new Refusal("invalid_request", "The body is not valid UTF-8. Save or send it in that encoding.");
  }
}

// A file's real media type. The one that it comes with is often a guess from its name.
import { detectMediaType, getTopLevelMediaType, isFullMediaType } from "@ai-sdk/provider-utils";
import { getMimeType, mimes } from "hono/utils/mime";
import { looksLikeText } from "./text.ts";

const UNKNOWN = "application/octet-stream";

const ALIASES = new Map(
  Object.entries({
    [UNKNOWN]: ["binary/octet-stream", "application/unknown", "application/binary", "application/x-download"],
    "application/pdf": ["application/x-pdf", "application/acrobat"],
    "audio/mp4": ["audio/m4a", "audio/x-m4a"],
    "audio/mpeg": ["audio/mp3", "audio/x-mp3"],
    "audio/wav": ["audio/x-wav", "audio/wave", "audio/vnd.wave"],
    "image/jpeg": ["image/jpg", "image/pjpeg"],
    "image/png": ["image/x-png"],
    "text/csv": ["application/csv", "application/x-csv", "text/x-csv", "text/comma-separated-values"],
    "text/markdown": ["text/x-markdown", "application/markdown"],
  }).flatMap(([type, aliases]) => aliases.map((alias) => [alias, type] as const)),
);

/** Windows gives these types to text files: the first to any `.csv` once Excel is installed, the second to `.ts`. */
const MISTAKEN_FOR_TEXT = new Map([
  ["application/vnd.ms-excel", "text/csv"],
  ["video/mp2t", "text/plain"],
]);

const EXTENSIONS = { ...mimes, md: "text/markdown", markdown: "text/markdown", tsv: "text/tab-separated-values" };

const TEXT_TYPE =
  /^(text\/|application\/([\w.-]+\+)?(x-)?(json|jsonl|ndjson|xml|yaml|toml|csv|sql|sh|javascript|typescript)\s*(;|$))/i;

/** Types whose files are told apart by their first bytes. Raw audio is not among them: it can start with any. */
const SIGNED_TYPE = /^(image\/|application\/pdf$|audio\/(aac|flac|mp4|mpeg|ogg|wav|webm)$)/;

export interface MediaType {
  /** In lower case, under its usual name, and with no parameters. */
  type: string;
  charset?: string;
}

export function isTextType(mediaType: string): boolean {
  return TEXT_TYPE.test(mediaType);
}

/** Reads the first of these that names a definite type. */
export function parseMediaType(...given: (string | undefined)[]): MediaType {
  const types = given.flatMap((text) => {
    const type = /^\s*([\w.+-]+(?:\/[\w.+*-]+)?)\s*(?:;|$)/.exec(text ?? "")?.[1]?.toLowerCase();
    return type ? (ALIASES.get(type) ?? type) : [];
  });
  const charset = /;\s*charset\s*=\s*["']?([\w.:-]{1,40})/i.exec(given.join(";"))?.[1];
  return { type: types.find(isDefinite) ?? types[0] ?? UNKNOWN, charset };
}

/** The type of a file whose bytes are at hand. They count for more than its label and its name do. */
export function realType({ type, charset }: MediaType, base64: string, filename: string | undefined): string {
  const detect = (topLevelType?: string): string | undefined => detectMediaType({ data: base64, topLevelType });
  if (SIGNED_TYPE.test(type) || !isFullMediaType(type)) {
    const detected = detect(getTopLevelMediaType(type)) ?? detect("image") ?? detect("application");
    if (detected) return detected;
  }
  if (isDefinite(type) && !isTextType(type) && !MISTAKEN_FOR_TEXT.has(type)) return type;
  if (/^(image|audio|video)(\/\*)?$/.test(type)) return type;

  const named = typeOfName(filename);
  const isNamedAsText = named !== undefined && isTextType(named);
  // Text can begin as a short signature does, so it is ruled out first. But a PDF can be all text.
  if (detect("application") || !looksLikeText(base64, charset)) {
    return detect() ?? (isDefinite(type) || isNamedAsText ? type : (named ?? type));
  }
  if (isTextType(type)) return type;
  return isNamedAsText ? named : (MISTAKEN_FOR_TEXT.get(type) ?? "text/plain");
}

/** The type of a file that is given by its URL, which Belay never fetches. */
export function likelyType({ type }: MediaType, name: string): string {
  const named = typeOfName(name);
  const isCorrected = type === UNKNOWN || (MISTAKEN_FOR_TEXT.has(type) && named === "text/csv");
  return named && isCorrected ? named : type;
}

function isDefinite(type: string): boolean {
  return isFullMediaType(type) && type !== UNKNOWN;
}

function typeOfName(filename = ""): string | undefined {
  const type = getMimeType(filename, EXTENSIONS);
  return type && parseMediaType(type).type;
}

// Inline files are stored once, and everything else holds a link to them.
import { Refusal } from "../../protocol/errors.ts";
import { likelyType, parseMediaType } from "../../protocol/files/media-type.ts";
import { type FileContent, type GivenFile, readFile, readStored } from "../../protocol/files/read.ts";
import { sameJson } from "../../protocol/json.ts";
import type { InputPart, RunInput } from "../../protocol/shapes.ts";
import type { Change } from "../change.ts";
import type { ContentPart } from "./messages.ts";
import { sessionIdOf } from "../read.ts";
import type { Records, State } from "../state.ts";

type StoredFile = Records["file/"];

function isUrl(data: string): boolean {
  return /^https?:\/\//i.test(data) && data.length <= 8000 && URL.canParse(data);
}

/** The file behind a link. A URL has none. */
export function fileAt(state: State, link: string): StoredFile | undefined {
  return isUrl(link) ? undefined : state.get(`file/${link.slice(link.lastIndexOf("/") + 1)}`);
}

/** Stores a part's inline data, and returns the part with a link in its place, or why it cannot be read. */
export function storeFile<Part extends GivenFile>(
  change: Change,
  id: string,
  part: Part,
  hidden?: true,
): { part: Part; problem?: undefined } | { part?: undefined; problem: string } {
  if (isUrl(part.data)) return { part: { ...part, mediaType: typeOfUrl(part) } };
  const file = readFile(part);
  if (file.problem !== undefined) return { problem: file.problem };
  change.put(`file/${id}`, { ...file.content, hidden });
  const session = encodeURIComponent(sessionIdOf(change.head));
  return { part: { ...part, data: `/v1/sessions/${session}/files/${id}`, mediaType: file.content.mediaType } };
}

export function storeInput(change: Change, run: number, input: RunInput): RunInput {
  if (typeof input === "string") return input;
  return input.map((given, index) => {
    const content = contentOf(given);
    if (content.type === "text") return given;
    const field = given.type === "file" ? "data" : "image";
    const { part, problem } = storeFile(change, `${run}-${index}`, content);
    if (!part) throw new Refusal("invalid_request", `input.${index}.${field}: ${problem}`);
    return { ...given, [field]: part.data, mediaType: part.mediaType };
  });
}

/** Whether an input, as it was sent, is the one that was stored. Files are compared by their bytes and real types. */
export function sameInput(state: State, sent: RunInput, stored: RunInput): boolean {
  if (typeof sent === "string" || typeof stored === "string") return sent === stored;
  const comparable = (input: InputPart[], read: (part: GivenFile) => FileContent | undefined): unknown[] =>
    input.map(contentOf).map((part) => {
      if (part.type !== "file") return part;
      if (isUrl(part.data)) return { ...part, mediaType: typeOfUrl(part) };
      const file = read(part);
      return file ? { ...part, data: file.base64, mediaType: file.mediaType } : part;
    });
  return sameJson(
    comparable(sent, (part) => readFile(part).content),
    comparable(stored, ({ data, filename }) => {
      const file = fileAt(state, data);
      return file && readStored(file, filename);
    }),
  );
}

export function contentOf(part: InputPart): ContentPart {
  if (part.type !== "image") return part;
  const { image, mediaType = "image/*", ...rest } = part;
  return { ...rest, type: "file", data: image, mediaType };
}

function typeOfUrl({ data, mediaType, filename }: GivenFile): string {
  return likelyType(parseMediaType(mediaType), filename ?? new URL(data).pathname);
}

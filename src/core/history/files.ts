// Inline files are stored once, and everything else holds a link to them.
import { Refusal } from "../../protocol/errors.ts";
import { likelyType, parseMediaType } from "../../protocol/files/media-type.ts";
import { type GivenFile, readFile, readStored } from "../../protocol/files/read.ts";
import { sameJson } from "../../protocol/json.ts";
import type { InputPart, RunInput } from "../../protocol/shapes/input.ts";
import type { Change } from "../change.ts";
import type { ContentPart } from "./messages.ts";
import { sessionIdOf } from "../read.ts";
import type { Records, State } from "../state.ts";

type StoredFile = Records["file/"];

export function isUrl(data: string): boolean {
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
  return { part: { ...part, data: linkTo(change, id), mediaType: file.content.mediaType } };
}

/** Like `storeFile`, for what a client has sent. It may be a link to a file of this session, and is refused if unreadable. */
export function storeSentFile<Part extends GivenFile>(
  change: Change,
  id: string,
  given: Part,
  field: string,
  hidden?: true,
): Part {
  const { part, problem } = linkedFile(change, given) ?? storeFile(change, id, given, hidden);
  if (!part) throw new Refusal("invalid_request", `${field}: ${problem}`);
  return part;
}

/** `id` begins the ids of its files, and `field` is what an error calls the input. */
export function storeInput(change: Change, id: string, input: RunInput, field: string): RunInput {
  if (typeof input === "string") return input;
  return input.map((given, index) => {
    const content = contentOf(given);
    if (content.type === "text") return given;
    const name = given.type === "file" ? "data" : "image";
    const { data, mediaType } = storeSentFile(change, `${id}-${index}`, content, `${field}.${index}.${name}`);
    return { ...given, [name]: data, mediaType };
  });
}

function linkTo({ head }: State, id: string): string {
  return `/v1/sessions/${encodeURIComponent(sessionIdOf(head))}/files/${id}`;
}

/** If the part's data is a link to a file of this session, under any origin or prefix, the part with that file's own link. */
function linkedFile<Part extends GivenFile>(state: State, part: Part): ReturnType<typeof storeFile<Part>> | undefined {
  const id = part.data.length <= 8000 ? part.data.slice(part.data.lastIndexOf("/") + 1) : undefined;
  if (id === undefined || !part.data.endsWith(linkTo(state, id))) return undefined;
  const file = state.get(`file/${id}`);
  if (file && !file.hidden) return { part: { ...part, data: linkTo(state, id), mediaType: file.mediaType } };
  return isUrl(part.data) ? undefined : { problem: "This session has no such file" };
}

/** Whether an input, as it was sent, is the one that was stored. Files are compared by their bytes and real types. */
export function sameInput(state: State, sent: RunInput, stored: RunInput): boolean {
  if (typeof sent === "string" || typeof stored === "string") return sent === stored;
  const comparable = (input: InputPart[]): unknown[] =>
    input.map(contentOf).map((part) => {
      if (part.type !== "file") return part;
      const link = linkedFile(state, part)?.part?.data;
      if (!link && isUrl(part.data)) return { ...part, mediaType: typeOfUrl(part) };
      const linked = link && fileAt(state, link);
      const file = linked ? readStored(linked, part.filename) : readFile(part).content;
      return file ? { ...part, data: file.base64, mediaType: file.mediaType } : part;
    });
  return sameJson(comparable(sent), comparable(stored));
}

export function contentOf(part: InputPart): ContentPart {
  if (part.type !== "image") return part;
  const { image, mediaType = "image/*", ...rest } = part;
  return { ...rest, type: "file", data: image, mediaType };
}

function typeOfUrl({ data, mediaType, filename }: GivenFile): string {
  return likelyType(parseMediaType(mediaType), filename ?? new URL(data).pathname);
}

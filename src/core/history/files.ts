// Inline files are stored once, and everything else holds a link to them.
import { Refusal } from "../../protocol/errors.ts";
import { sameJson } from "../../protocol/json.ts";
import type { InputPart, RunInput } from "../../protocol/shapes.ts";
import type { Change } from "../change.ts";
import type { ContentPart } from "./messages.ts";
import { sessionIdOf } from "../read.ts";
import type { Records, State } from "../state.ts";

type StoredFile = Records["file/"];

const BASE64 = /^[A-Za-z0-9+/]+={0,2}$/;
const IMAGE_SIGNATURES = { iVBORw: "image/png", "/9j/": "image/jpeg", R0lGOD: "image/gif", UklGR: "image/webp" };

function isUrl(data: string): boolean {
  return /^https?:\/\//i.test(data) && data.length <= 8000 && URL.canParse(data);
}

/** The file behind a link. A URL has none. */
export function fileAt(state: State, link: string): StoredFile | undefined {
  return isUrl(link) ? undefined : state.get(`file/${link.slice(link.lastIndexOf("/") + 1)}`);
}

/** Stores a part's inline data, and returns the part with a link in its place. Nothing, if it cannot be read. */
export function storeFile<Part extends { data: string; mediaType: string }>(
  change: Change,
  id: string,
  part: Part,
  hidden?: true,
): Part | undefined {
  if (isUrl(part.data)) return part;
  const file = decode(part.data, part.mediaType);
  if (!file) return undefined;
  change.put(`file/${id}`, { ...file, hidden });
  const session = encodeURIComponent(sessionIdOf(change.head));
  return { ...part, data: `/v1/sessions/${session}/files/${id}`, mediaType: file.mediaType };
}

export function storeInput(change: Change, run: number, input: RunInput): RunInput {
  if (typeof input === "string") return input;
  return input.map((part, index) => {
    const content = contentOf(part);
    if (part.type === "text" || content.type === "text") return part;
    const file = storeFile(change, `${run}-${index}`, content);
    if (file) return { ...part, [part.type === "file" ? "data" : "image"]: file.data, mediaType: file.mediaType };
    const field = `input.${index}.${part.type === "file" ? "data" : "image"}`;
    throw new Refusal("invalid_request", `${field}: Expected base64, a base64 data URL or an http(s) URL`);
  });
}

/** Whether an input, as it was sent, is the one that was stored. */
export function sameInput(state: State, sent: RunInput, stored: RunInput): boolean {
  if (typeof sent === "string" || typeof stored === "string") return sent === stored;
  const whole = (input: InputPart[], read: (data: string, type: string) => StoredFile | undefined): unknown[] =>
    input.map(contentOf).map((part) => {
      const file = part.type === "file" && read(part.data, part.mediaType);
      return file ? { ...part, ...file, data: undefined } : part;
    });
  return sameJson(
    whole(sent, decode),
    whole(stored, (link) => fileAt(state, link)),
  );
}

export function contentOf(part: InputPart): ContentPart {
  if (part.type !== "image") return part;
  const { image, mediaType = "image/*", ...rest } = part;
  return { ...rest, type: "file", data: image, mediaType };
}

function decode(data: string, declared: string): StoredFile | undefined {
  const [prefix = "", inUrl] = /^data:([\w.+-]+\/[\w.+-]+)?[^,]{0,200};base64,/i.exec(data) ?? [];
  // Tools such as `base64` break their output into lines.
  const base64 = data.slice(prefix.length).replace(/[\r\n]/g, "");
  if (!BASE64.test(base64) || base64.length % 4 === 1) return undefined;
  if (/\/[^*]/.test(declared)) return { mediaType: declared, base64 };
  const sniffed = Object.entries(IMAGE_SIGNATURES).find(([signature]) => base64.startsWith(signature));
  return { mediaType: inUrl ?? sniffed?.[1] ?? declared, base64 };
}

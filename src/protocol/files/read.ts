// The one place that makes sense of a file, whether a user, a tool or a model gave it.
import { base64Problem, toStandardAlphabet, withPadding } from "./base64.ts";
import { unwrapData } from "./data-url.ts";
import { isTextType, parseMediaType, realType } from "./media-type.ts";
import { textProblem, toUtf8 } from "./text.ts";

export interface GivenFile {
  /** Base64 or a data URL. */
  data: string;
  mediaType: string;
  filename?: string;
}

/** A file's own bytes, as standard base64 with padding, under its real type. */
export interface FileContent {
  base64: string;
  mediaType: string;
  /** The encoding that the sender named for a text file. */
  charset?: string;
}

/** `problem` says why a file is refused. It has a `content` too if format 1 took it, so that a repeated send is known. */
export type ReadFile = { content: FileContent; problem?: undefined } | { content?: FileContent; problem: string };

export function readFile(file: GivenFile): ReadFile {
  const { base64, mediaType: inUrl } = unwrapData(file.data);
  const problem = base64 ? base64Problem(base64) : "The file is empty";
  if (problem && !/^[A-Za-z0-9+/]+={0,2}$/.test(base64)) return { problem };
  const content = identify(toStandardAlphabet(base64), [file.mediaType, inUrl], file.filename);
  const refusal = problem ?? (isTextType(content.mediaType) && textProblem(content.base64, content.charset));
  return refusal ? { content, problem: refusal } : { content };
}

/** A stored file as `readFile` would give it. Format 1 kept a file's type and padding as they were sent. */
export function readStored(file: FileContent, filename: string | undefined): FileContent {
  const content = identify(file.base64, [file.mediaType], filename);
  return { ...content, charset: file.charset ?? content.charset };
}

/** What a model gets of a stored file. Providers take text only in UTF-8. */
export function forModel(file: FileContent, filename: string | undefined): FileContent {
  const { base64, mediaType, charset } = readStored(file, filename);
  return { mediaType, base64: isTextType(mediaType) ? toUtf8(base64, charset) : base64 };
}

function identify(given: string, labels: (string | undefined)[], filename: string | undefined): FileContent {
  const base64 = withPadding(given);
  const label = parseMediaType(...labels);
  const mediaType = realType(label, base64, filename);
  return { base64, mediaType, charset: isTextType(mediaType) ? label.charset : undefined };
}

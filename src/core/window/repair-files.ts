// Repairs that put a mark in place of files. Each list goes from the least loss to the most.
import { isTextType } from "../../protocol/files/media-type.ts";
import type { LeftOut } from "../../protocol/shapes/result.ts";
import { isUrl } from "../history/files.ts";
import type { FilePart } from "../history/messages.ts";
import { answersIn, fileKey, isImage, type Repair } from "./omissions.ts";
import { filesIn as filesInMessage, lastReplyIn, type MeasuredSegment, totalOf } from "./size.ts";

interface SentFile {
  segment: MeasuredSegment;
  file: FilePart;
}

/** The most files that are left out one at a time, and two at a time, to find those that are refused. */
const MAX_SINGLES = 6;
const MAX_PAIRED = 4;
const MAX_SINGLE_URLS = 3;
const MAX_SETTLEMENTS = 2;
const COMMON_TYPES = /^(text\/|application\/pdf$|image\/(png|jpeg|gif|webp)$)/;

/** Without some of the files that no accepted prompt has held, and at last without all of them. */
export function fresh(segments: MeasuredSegment[]): Repair[] {
  const files = filesIn(segments.slice(lastReplyIn(segments)));
  const unusual = files.filter(({ file }) => !COMMON_TYPES.test(file.mediaType));
  const singles = [...new Set([...unusual, ...files])].slice(0, MAX_SINGLES).map((one) => [one]);
  const half = Math.ceil(files.length / 2);
  const several =
    files.length <= MAX_PAIRED
      ? files.flatMap((first, index) => files.slice(index + 1).map((second) => [first, second]))
      : [files.slice(0, half), files.slice(half)];
  const sets = files.length > MAX_SINGLES ? [unusual, ...singles.slice(0, unusual.length)] : [unusual, ...singles];
  return [...sets, ...byKind(files), ...several, files]
    .filter((set) => set.length)
    .sort((a, b) => a.length - b.length)
    .map(without);
}

/** Without the files in one of the last answers that a settlement has changed, which can be anywhere on the branch. */
export function ofSettlements(segments: MeasuredSegment[]): Repair[] {
  const sets = segments.slice(0, lastReplyIn(segments)).flatMap((segment) =>
    (segment.settledAnswers ?? []).map((index) => {
      const content = answersIn(segment).slice(index, index + 1);
      return filesInMessage({ content }).map((file) => ({ segment, file }));
    }),
  );
  return sets
    .filter((set) => set.length)
    .slice(-MAX_SETTLEMENTS)
    .reverse()
    .map(without);
}

/** A file that the provider has taken before is suspect only if its URL can have expired, or the model is another. */
export function doubtful(segments: MeasuredSegment[]): Repair[] {
  return [...expired(segments), ...unsupported(segments)];
}

/** If another model has written the last reply: without the images, then each other kind of file, and then all kinds. */
export function unsupported(segments: MeasuredSegment[]): Repair[] {
  if (segments[lastReplyIn(segments)]?.isOwnReply) return [];
  const files = filesIn(segments);
  const images = files.filter(({ file }) => isImage(file));
  const rest = files.filter(({ file }) => !isImage(file));
  const isText = ({ file }: SentFile): number => Number(isTextType(file.mediaType));
  const others = byKind(rest.toSorted((a, b) => isText(a) - isText(b))).map(without);
  const kinds = images.length ? [upTo("imagesFrom", images), ...others] : others;
  return kinds.length > 1 ? [...kinds, all(segments)] : kinds;
}

/** Without one of the oldest URLs, wherever it was sent, and then without all URLs that a provider has taken before. */
function expired(segments: MeasuredSegment[]): Repair[] {
  const urls = new Set(
    oldFilesIn(segments)
      .map(({ file }) => file.data)
      .filter(isUrl),
  );
  const linked = filesIn(segments).filter(({ file }) => urls.has(file.data));
  const byUrl = [...Map.groupBy(linked, ({ file }) => file.data).values()];
  return [...byUrl.slice(0, MAX_SINGLE_URLS), linked].filter((set) => set.length).map(without);
}

export function all(segments: MeasuredSegment[]): Repair {
  return upTo("filesFrom", filesIn(segments));
}

/** Providers limit the images in a request. The model needs its newest ones most, so the older half goes. */
export function olderImages(segments: MeasuredSegment[]): Repair[] {
  const images = filesIn(segments).filter(({ file }) => isImage(file));
  const old = oldFilesIn(segments).filter(({ file }) => isImage(file));
  const added = images.length - old.length;
  if (!added || !old.length) return [];
  // That would cure an expired URL too, at the cost of the good images beside it.
  return [...expired(segments).slice(0, -1), upTo("imagesFrom", oldest(old, Math.max(old.length / 2, added)))];
}

/** When files have added up to more bytes than a request may hold, the older half makes room for the new ones. */
export function older(segments: MeasuredSegment[]): Repair[] {
  const old = oldFilesIn(segments);
  const oldBytes = totalOf(segments.slice(0, lastReplyIn(segments))).bytes;
  const newBytes = totalOf(segments).bytes - oldBytes;
  return old.length && newBytes <= oldBytes ? [upTo("filesFrom", oldest(old, old.length / 2))] : [];
}

function filesIn(segments: MeasuredSegment[]): SentFile[] {
  return segments.flatMap((segment) => segment.files.map((file) => ({ segment, file })));
}

function oldFilesIn(segments: MeasuredSegment[]): SentFile[] {
  return filesIn(segments.slice(0, lastReplyIn(segments)));
}

/** At least this many files, and the others of their segments. */
function oldest(files: SentFile[], count: number): SentFile[] {
  const last = files.slice(0, Math.ceil(count)).at(-1)?.segment;
  return files.slice(0, files.findLastIndex(({ segment }) => segment === last) + 1);
}

/** A model takes all images or none, and other files type by type. */
function byKind(files: SentFile[]): SentFile[][] {
  return [...Map.groupBy(files, ({ file }) => (isImage(file) ? "image" : file.mediaType)).values()];
}

export function without(files: SentFile[]): Repair {
  return { omitted: files.map(({ segment, file }) => fileKey(segment, file)), leftOut: reportOf(files) };
}

/** Leaves out the oldest files by one position, which takes less room than a key for each. */
function upTo(field: "filesFrom" | "imagesFrom", files: SentFile[]): Repair {
  const last = files.at(-1)?.segment;
  if (!last) return { leftOut: [] };
  // A round may still gain files from its calls, and a position after it would cover those too. An input cannot.
  const isOpen = last.round > 0;
  const { omitted } = without(files.filter(({ segment }) => isOpen && segment === last));
  return { [field]: { depth: last.depth, round: last.round + (isOpen ? 0 : 1) }, omitted, leftOut: reportOf(files) };
}

function reportOf(files: SentFile[]): LeftOut[] {
  return files.map(({ segment, file }) => ({ what: "file", entryId: segment.entryId, mediaType: file.mediaType }));
}

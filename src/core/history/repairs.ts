// What to try when a provider refuses a prompt. It took an earlier prompt of this branch, so the cause is in what is new
// since then, or in the size. The refusal's words can change the order of the tries, and no repair depends on them.
import type { LeftOut } from "../../protocol/shapes.ts";
import type { FilePart, Message } from "./messages.ts";
import { fileKey, isImage, messagesKey, omitting } from "./omissions.ts";
import type { Refusal, Trial, Window } from "./records.ts";
import { MAX_PROMPT, type MeasuredSegment, totalOf } from "./size.ts";
import { trimmed } from "./trim.ts";

/** The prompt that was refused first. */
export interface RefusedPrompt {
  window: Window;
  segments: MeasuredSegment[];
  refusal: Refusal;
}

interface SentFile {
  segment: MeasuredSegment;
  file: FilePart;
}

/** Messages that no prompt which the provider accepted has held. */
interface Suspect {
  segment: MeasuredSegment;
  roles: Message["role"][];
}

/** The most new files that are left out one at a time, to find the one that is refused. */
const MAX_SINGLE_FILES = 6;
/** The most segments that one repair replaces with marks. An import can hold thousands that no model has read. */
const MAX_SUSPECTS = 10;
/** The shares of the refused prompt that trimming keeps, one after another. */
const TRIM_SHARES = [1 / 2, 1 / 4, 1 / 16, 1 / 64, 0];
const COMMON_TYPES = /^(text\/|application\/pdf$|image\/(png|jpeg|gif|webp)$)/;

/**
 * The windows to try, in order of least loss. Each differs from the refused one in one way, so the first that works
 * leaves out no more than it must. None removes text that the current run has added: if that is the cause, the run fails.
 */
export function repairsOf(prompt: RefusedPrompt): Trial[] {
  const tried = new Set([JSON.stringify(prompt.window)]);
  return candidates(prompt).filter(({ window, leftOut }) => {
    const json = JSON.stringify(window);
    return leftOut.length > 0 && !tried.has(json) && tried.add(json);
  });
}

/** Whether the prompt holds new text of an earlier run that was refused, and not yet a mark in its place. */
export function holdsRefusedText(window: Window, segments: MeasuredSegment[]): boolean {
  const isMarked = ({ segment, roles }: Suspect): boolean =>
    roles.every((role) => window.omitted?.includes(messagesKey(segment, role)));
  return suspectsIn(segments).some((suspect) => suspect.segment.wasRefused && !isMarked(suspect));
}

function candidates(prompt: RefusedPrompt): Trial[] {
  const { window, segments, refusal } = prompt;
  const suspects = suspectsIn(segments);
  const refused = suspects.filter(({ segment }) => segment.wasRefused);
  const marks = (some: Suspect[]): Trial[] => [withMarks(window, some.map(withoutReply)), withMarks(window, some)];
  const newFiles = withoutNewFiles(prompt);
  const trimming = trims(prompt);

  switch (refusal.kind) {
    case "filtered":
      return marks(refused);
    case "not_found":
      return [...withoutProviderData(prompt), ...newFiles, withoutOldFiles(prompt)];
    case "too_long": {
      const half = totalOf(segments).tokens / 2;
      const huge = suspects.filter(({ segment }) => segment.size.tokens > half);
      return [...marks(refused), ...marks(huge), ...trimming, ...newFiles, ...lastResorts(prompt, suspects)];
    }
    case "other": {
      // A file that the provider has taken before is suspect only if it can have expired, or the model is another.
      const doubtsOldFiles = !isSameModel(segments) || filesIn(segments).some(({ file }) => !file.data.startsWith("/"));
      const settled = segments.findLast((segment) => segment.hasSettlement);
      return [
        // A failed run's files are tried before its text, so that a refused file does not cost the words that came with it.
        ...(refused.length ? [...newFiles, ...marks(refused)] : []),
        ...withoutProviderData(prompt),
        withoutOlderImages(prompt),
        ...newFiles,
        ...marks(suspects),
        ...(settled ? marks([{ segment: settled, roles: ["tool"] }]) : []),
        ...(doubtsOldFiles ? [withoutOldFiles(prompt)] : []),
        ...trimming.slice(0, 1),
        withoutOldFiles(prompt),
        ...trimming.slice(1),
        ...lastResorts(prompt, suspects),
      ];
    }
  }
}

/** The index of the segment with the last reply. All that came before that reply was in a prompt that was accepted. */
function lastReplyIn(segments: MeasuredSegment[]): number {
  return segments.findLastIndex((segment) => segment.hasReply);
}

/** Whether the model that refuses is the one that wrote the last reply. */
function isSameModel(segments: MeasuredSegment[]): boolean {
  return !!segments[lastReplyIn(segments)]?.isOwnReply;
}

/** The new messages of earlier entries: the last reply with its answers, and all that follows it. */
function suspectsIn(segments: MeasuredSegment[]): Suspect[] {
  const current = segments.at(-1)?.depth;
  const from = Math.max(lastReplyIn(segments), segments.length - MAX_SUSPECTS - 1, 0);
  return segments.slice(from).flatMap((segment) => {
    const isNew = (message: Message): boolean => !segment.hasReply || message.role !== "user";
    const roles = [...new Set(segment.messages.filter(isNew).map((message) => message.role))];
    // A run that ended with its answer, and the bare mark of one that did not, are no likelier a cause than any other text.
    const isOrdinary = roles.length === 1 && roles[0] === "assistant" && !segment.wasRefused;
    return segment.depth === current || isOrdinary || segment.isEnding ? [] : { segment, roles };
  });
}

/** What a user or a tool wrote is far more often refused than what the model wrote itself. */
function withoutReply({ segment, roles }: Suspect): Suspect {
  return { segment, roles: roles.filter((role) => role !== "assistant") };
}

function withMarks(window: Window, suspects: Suspect[]): Trial {
  const marked = suspects.filter(({ roles }) => roles.length);
  const keys = marked.flatMap(({ segment, roles }) => roles.map((role) => messagesKey(segment, role)));
  const entryIds = new Set(marked.map(({ segment }) => segment.entryId));
  return { window: omitting(window, keys), leftOut: [...entryIds].map((entryId) => ({ what: "text", entryId })) };
}

/** Signatures and item ids can expire. Those of earlier entries go first, since some models need the current run's. */
function withoutProviderData({ window, segments }: RefusedPrompt): Trial[] {
  const current = segments.at(-1)?.depth ?? 0;
  const depths = segments.filter((segment) => segment.hasProviderData).map((segment) => segment.depth);
  const before = [depths.some((depth) => depth < current) && current, depths.includes(current) && current + 1];
  return before.flatMap((plainBefore) =>
    plainBefore ? { window: { ...window, plainBefore }, leftOut: [{ what: "provider_data" } as const] } : [],
  );
}

function filesIn(segments: MeasuredSegment[]): SentFile[] {
  return segments.flatMap((segment) => segment.files.map((file) => ({ segment, file })));
}

function splitFiles(segments: MeasuredSegment[]): { old: SentFile[]; fresh: SentFile[] } {
  const from = Math.max(lastReplyIn(segments), 0);
  return { old: filesIn(segments.slice(0, from)), fresh: filesIn(segments.slice(from)) };
}

function reportFiles(files: SentFile[]): LeftOut[] {
  return files.map(({ segment, file }) => ({ what: "file", entryId: segment.entryId, mediaType: file.mediaType }));
}

/** Each new file alone, those of unusual types first; then all of the unusual ones; then all. */
function withoutNewFiles({ window, segments }: RefusedPrompt): Trial[] {
  const { fresh } = splitFiles(segments);
  const unusual = fresh.filter(({ file }) => !COMMON_TYPES.test(file.mediaType));
  const singles = [...new Set([...unusual, ...fresh])].slice(0, MAX_SINGLE_FILES).map((one) => [one]);
  return [...singles, unusual, fresh].map((files) => ({
    window: omitting(
      window,
      files.map(({ segment, file }) => fileKey(segment, file)),
    ),
    leftOut: reportFiles(files),
  }));
}

/** Providers limit the images in a request. The model needs its newest ones most, so the older half goes. */
function withoutOlderImages({ window, segments }: RefusedPrompt): Trial {
  const { old, fresh } = splitFiles(segments);
  const [oldImages = [], newImages = []] = [old, fresh].map((files) => files.filter(({ file }) => isImage(file)));
  const count =
    newImages.length && oldImages.length > 1 ? Math.max(Math.ceil(oldImages.length / 2), newImages.length) : 0;
  const last = oldImages.slice(0, count).at(-1)?.segment;
  if (!last) return { window, leftOut: [] };
  const leftOut = reportFiles(oldImages.slice(0, oldImages.findLastIndex(({ segment }) => segment === last) + 1));
  return { window: { ...window, imagesFrom: { depth: last.depth, round: last.round + 1 } }, leftOut };
}

function withoutOldFiles({ window, segments }: RefusedPrompt): Trial {
  const { old } = splitFiles(segments);
  const last = old.at(-1)?.segment;
  return {
    window: { ...window, filesFrom: last && { depth: last.depth, round: last.round + 1 } },
    leftOut: reportFiles(old),
  };
}

/** Ever shorter windows. Unless the provider says so, the size is not the cause once a prompt is as small as one it took. */
function trims({ window, segments, refusal }: RefusedPrompt): Trial[] {
  const total = totalOf(segments);
  const accepted =
    isSameModel(segments) && refusal.kind !== "too_long"
      ? totalOf(segments.slice(0, Math.max(lastReplyIn(segments), 0)))
      : undefined;
  const trials: Trial[] = [];
  for (const share of TRIM_SHARES) {
    // Trimming keeps half of the room that it is given.
    const room = {
      ...MAX_PROMPT,
      tokens: total.tokens * share * 2,
      bytes: total.bytes * share * 2 || MAX_PROMPT.bytes,
    };
    const trial = trimmed(window, segments, room);
    if (trial) trials.push(trial);
    if (trial && accepted && trial.tokens <= accepted.tokens) break;
  }
  return trials;
}

/**
 * With several causes at once, or one in what the provider used to take, no single repair works. These lose much, so
 * they wait until the run before this one has been refused too, and the conversation would otherwise be over.
 */
function lastResorts(prompt: RefusedPrompt, suspects: Suspect[]): Trial[] {
  const { segments } = prompt;
  const current = segments.at(-1)?.depth ?? 0;
  if (!segments.some((segment) => segment.depth === current - 1 && segment.wasRefused)) return [];
  const marked = withMarks(prompt.window, suspects);
  const files = filesIn(segments.filter((segment) => segment.depth < current));
  const window = { ...marked.window, plainBefore: current, filesFrom: { depth: current, round: 0 } };
  const leftOut = [...marked.leftOut, ...reportFiles(files)];
  const shorter = [totalOf(segments).tokens, 0].flatMap((tokens) => {
    const trial = trimmed(window, segments, { ...MAX_PROMPT, tokens });
    return trial ? { window: trial.window, leftOut: [...leftOut, ...trial.leftOut] } : [];
  });
  const shortest = shorter.at(-1);
  const withoutSummary = shortest?.window.summary?.key && {
    ...shortest,
    window: { ...shortest.window, summary: undefined },
  };
  return [{ window, leftOut }, ...shorter, ...(withoutSummary ? [withoutSummary] : [])];
}

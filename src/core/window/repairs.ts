// What to try when a provider refuses a prompt. It took an earlier prompt of this branch, so the cause is in what is new
// since then, or in the size. The refusal's words can change the order of the tries, and no repair depends on them.
import { combine, effectOf, type Repair, repaired } from "./omissions.ts";
import type { PromptRefusal, Window } from "../history/records.ts";
import * as files from "./repair-files.ts";
import * as text from "./repair-text.ts";
import { type MeasuredSegment, MODEST_OUTPUT_TOKENS, totalOf } from "./size.ts";
import { shorterWindows } from "./trim.ts";

/** The prompt that was refused first. */
export interface RefusedPrompt {
  window: Window;
  segments: MeasuredSegment[];
  kind: PromptRefusal["kind"];
  isMidReply?: boolean;
  maxOutputTokens?: number;
}

/** The most repairs that one model gets in one round, before the last resorts. */
const MAX_REPAIRS = 17;
/** After a switch of model, this many more each leave out one kind of file. */
const MAX_FILE_KINDS = 2;
const UNCHANGED: Repair = { leftOut: [] };

/**
 * The repairs to try, in order of least loss, so the first that works leaves out no more than it must. None removes the
 * text that the current run has just added: if that is the cause, the run fails.
 */
export function repairsOf(prompt: RefusedPrompt): Repair[] {
  const { window, segments, kind } = prompt;
  if (kind === "server_error") return afterServerErrors(segments);
  const distinct = (repairs: Repair[]): Repair[] => withDistinctEffects(repairs, window, segments);
  const hasNoPlainCause = kind === "other" || kind === "not_found";
  // Narrow repairs can fill the list, and must not crowd out those that cover a kind of file, or all suspect text.
  const kinds = hasNoPlainCause ? files.unsupported(segments).slice(0, MAX_FILE_KINDS) : [];
  const wide = [...kinds, text.allNew(segments), text.allSuspect(segments)];
  const room = MAX_REPAIRS + kinds.length;
  const all = distinct(candidates(prompt));
  const repairs = all.length > room ? distinct(all.toSpliced(room - wide.length, 0, ...wide)).slice(0, room) : all;
  const mayNotBeThePrompt = kind === "not_found" || prompt.isMidReply;
  if (refusedInARow(segments).length)
    return mayNotBeThePrompt ? repairs : distinct([...repairs, ...lastResorts(segments)]);

  // A refusal with no plain cause may be a passing fault, and any repair would then seem to work.
  const firstLoss = repairs.findIndex(({ leftOut }) => leftOut.some(({ what }) => what !== "provider_data"));
  return hasNoPlainCause && firstLoss >= 0 ? repairs.toSpliced(firstLoss, 0, UNCHANGED) : repairs;
}

/** What a repair could leave out if the provider stopped the reply: content of a run that was refused, or new content. */
export function suspectsIn(window: Window, segments: MeasuredSegment[]): "refused" | "new" | undefined {
  if (refusedInARow(segments).length) return "refused";
  const isUntried = ({ omitted = [] }: Repair): boolean => omitted.some((key) => !window.omitted?.includes(key));
  const suspects = [files.fresh, text.unread, text.ofSettlements, text.ofNotes].flatMap((repairs) => repairs(segments));
  return suspects.some(isUntried) ? "new" : undefined;
}

/** A prompt that has been refused is not worth sending again, so a repair that would give the same one is dropped. */
function withDistinctEffects(repairs: Repair[], window: Window, segments: MeasuredSegment[]): Repair[] {
  const promptOf = (repair: Repair): string =>
    `${repair.maxOutputTokens} ${effectOf(repaired(window, repair), segments)}`;
  const seen = new Set([promptOf(UNCHANGED)]);
  return repairs.filter((repair) => {
    const prompt = promptOf(repair);
    return !seen.has(prompt) && seen.add(prompt);
  });
}

function candidates(prompt: RefusedPrompt): Repair[] {
  const { segments, kind } = prompt;
  const refusedText = text.ofRefusedRuns(segments);
  const otherText = [text.unread, text.ofNewNotes, text.ofSettlements, text.ofNotes, text.allNew].flatMap((marks) =>
    marks(segments),
  );
  const lastReply = text.ofLastReply(segments);
  const withLastReply = [...lastReply, text.allSuspect(segments)];
  const lateFiles = files.ofSettlements(segments);
  const newFiles = [...lateFiles, ...files.fresh(segments)];
  // A failed run's files are tried before its text, so that a refused file does not cost the words that came with it.
  const ofRefusedRuns = refusedText.length ? [...newFiles, ...refusedText] : [];
  const { keepingLastReply, droppingLastReply } = shorterWindows(segments, kind === "too_long");
  const [half, shorter] = [...keepingLastReply, ...droppingLastReply];
  const severalCauses = [half, shorter].flatMap((start) =>
    together(text.unread(segments).at(-1), newFiles.at(-1), start),
  );

  switch (kind) {
    case "filtered":
      return [...ofRefusedRuns, ...newFiles, ...otherText, ...withLastReply];
    case "not_found":
      return [
        ...withoutProviderData(segments),
        ...newFiles,
        ...refusedText,
        ...files.doubtful(segments),
        files.all(segments),
        // A 404 is rarely about text, so other text is suspect only once a run has failed.
        ...(refusedText.length ? [...otherText, ...withLastReply] : []),
      ];
    case "too_long":
      return [
        ...refusedText,
        ...text.huge(segments),
        ...shorterReply(prompt),
        ...keepingLastReply,
        ...droppingLastReply,
        ...newFiles,
        ...severalCauses,
      ];
    case "too_large":
      return [
        ...ofRefusedRuns,
        ...lateFiles,
        ...files.older(segments),
        ...newFiles,
        ...text.huge(segments),
        ...keepingLastReply,
        // New text that makes a prompt too large is better cut at its oldest end than left out whole.
        ...(refusedText.length ? withLastReply : lastReply),
        ...droppingLastReply,
        ...otherText,
        ...severalCauses,
      ];
    default:
      return [
        ...ofRefusedRuns,
        ...withoutProviderData(segments),
        ...lateFiles,
        ...files.olderImages(segments),
        ...newFiles,
        ...otherText,
        ...files.doubtful(segments),
        ...shorterReply(prompt),
        ...keepingLastReply,
        ...withLastReply,
        files.all(segments),
        ...severalCauses,
        ...droppingLastReply,
      ];
  }
}

/** Each two of these repairs together, and then all of them. */
function together(...repairs: (Repair | undefined)[]): Repair[] {
  const given = repairs.filter((repair) => repair !== undefined);
  const pairs = given.flatMap((first, index) => given.slice(index + 1).map((second) => combine(first, second)));
  return pairs.length ? [...pairs, combine(...given)] : [];
}

/** Signatures and item ids can expire. Those of earlier entries go first, since some models need the current run's. */
function withoutProviderData(segments: MeasuredSegment[]): Repair[] {
  const current = segments.at(-1)?.depth ?? 0;
  const depths = segments.filter((segment) => segment.hasProviderData).map((segment) => segment.depth);
  const before = (plainBefore: number): Repair => ({ plainBefore, leftOut: [{ what: "provider_data" }] });
  return [
    ...(depths.some((depth) => depth < current) ? [before(current)] : []),
    ...(depths.includes(current) ? [before(current + 1)] : []),
  ];
}

/** Many providers count `maxOutputTokens` against the window. If it takes more than the prompt, it gives way first. */
function shorterReply({ segments, maxOutputTokens = 0 }: RefusedPrompt): Repair[] {
  const lower = Math.min(Math.floor(maxOutputTokens / 4), MODEST_OUTPUT_TOKENS);
  return lower >= 256 && maxOutputTokens > totalOf(segments).tokens ? [{ maxOutputTokens: lower, leftOut: [] }] : [];
}

/**
 * The segments of the runs that were refused since the last whole reply. An appended message does not show that the
 * provider takes the prompt, so it does not break the row. Nor does a cut reply, whose repair was not stored.
 */
export function refusedInARow(segments: MeasuredSegment[]): MeasuredSegment[] {
  const taken = segments.findLastIndex(({ hasReply, wasRefused }) => hasReply && !wasRefused);
  return segments.slice(taken + 1).filter(({ wasRefused }) => wasRefused);
}

/**
 * Some servers answer a prompt that they cannot take with a 500. That is far more often an outage, so it gets no more
 * tries than any other failure. The second and third differ from the first only after whole runs have failed.
 */
function afterServerErrors(segments: MeasuredSegment[]): Repair[] {
  const refused = refusedInARow(segments);
  const failedRuns = new Set(refused.map(({ depth }) => depth)).size;
  if (!failedRuns) return [UNCHANGED, UNCHANGED];
  // What came after the last failed run, such as a handoff, cannot be why it failed.
  const suspects = failedRuns > 1 ? segments.filter(({ depth }) => depth <= refused.at(-1)!.depth) : refused;
  const { keepingLastReply, droppingLastReply } = shorterWindows(segments, false);
  // Each run that fails adds the next of these to the last try.
  const steps = [
    text.unread([...suspects, segments.at(-1)!]).slice(-1),
    [...text.ofSettlements(segments).slice(-1), ...[...keepingLastReply, ...droppingLastReply].slice(0, 1)],
    text.ofLastReply(segments),
  ];
  return [combine(...files.fresh(suspects).slice(-1)), combine(...steps.slice(0, failedRuns).flat())];
}

/**
 * With many causes at once, or one in what the provider used to take, no smaller repair works. These lose much, so they
 * wait until the run before this one has been refused too, and the conversation would otherwise be over.
 */
function lastResorts(segments: MeasuredSegment[]): Repair[] {
  const plain = combine(text.allSuspect(segments), ...withoutProviderData(segments).slice(0, 1), files.all(segments));
  const { keepingLastReply, droppingLastReply } = shorterWindows(segments, true);
  const starts = [...keepingLastReply, ...droppingLastReply];
  const shortest = combine(plain, ...starts.slice(-1));
  return [plain, combine(plain, ...starts.slice(0, 1)), shortest, { ...shortest, summary: undefined }];
}

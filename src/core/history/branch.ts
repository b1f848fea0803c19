// A branch as a model reads it.
import { type FilePart, mapFiles, type Message, type TextPart } from "./messages.ts";
import { forModel } from "./notes.ts";
import { wellFormed } from "../../protocol/json.ts";
import type { State } from "../state.ts";
import { withOmissions } from "../window/omissions.ts";
import { isLeftOut } from "../window/position.ts";
import type { Position, Window } from "./records.ts";
import type { Audience } from "./replies.ts";
import { entrySegments, type Segment } from "./segments.ts";
import { addTo, EMPTY_SIZE, fits, measure, type MeasuredSegment, type Size } from "../window/size.ts";
import { findEntry } from "./tree.ts";

export interface BranchQuery {
  leafId: string | undefined;
  window: Window;
  /** The model that will read it. It gets back its own reasoning and signatures, and no other model's. */
  model: { provider: string; modelId: string };
  /** Reading ends once it has passed this size. It takes in the leaf's parent, so that a prompt can tell what it drops. */
  maxSize: Size;
  /** Only what a window with this start leaves out is wanted, and counts towards the size. */
  before?: Position;
  /** Words to stand in for each file, which is then neither loaded nor counted. */
  fileAsText?: (file: FilePart) => string;
}

/** What earlier reads have built. It is valid for one window and one model. */
export class BranchCache {
  readonly entries: Map<string, BuiltEntry> = new Map();
  /** The rounds of a run that has not ended. The last of these segments may still change, and is built again. */
  readonly rounds: Map<string, MeasuredSegment[]> = new Map();
  /** Which of our calls each id in the messages stands for. */
  readonly callIds: Map<string, string> = new Map();
}

interface BuiltEntry {
  parentId?: string;
  depth: number;
  segments: MeasuredSegment[];
}

/**
 * The messages of the branch that ends in `leafId`, from the window's start on and oldest first. They share nothing
 * with what is stored. Those from a `cache` are shared with its other reads.
 */
export function readBranch(state: State, query: BranchQuery, cache = new BranchCache()): MeasuredSegment[] {
  const newestFirst: MeasuredSegment[] = [];
  const size = { ...EMPTY_SIZE };
  for (let id = query.leafId, count = 0; id !== undefined && (count < 2 || fits(size, query.maxSize)); count++) {
    const entry = cache.entries.get(id) ?? buildEntry(state, id, query, cache);
    if (!entry) break;
    for (let index = entry.segments.length - 1; index >= 0; index--) {
      const segment = entry.segments[index]!;
      if (query.before && !isLeftOut(segment, query.before)) continue;
      newestFirst.push(segment);
      addTo(size, segment.size);
    }
    id = entry.depth > query.window.depth ? entry.parentId : undefined;
  }
  return newestFirst.reverse();
}

function buildEntry(
  state: State,
  id: string,
  { window, model, fileAsText }: BranchQuery,
  cache: BranchCache,
): BuiltEntry | undefined {
  const entry = findEntry(state, id);
  if (!entry) return undefined;
  const { parentId, depth } = entry.node;
  const audience: Audience = {
    wrote: (reply) => reply.provider === model.provider && reply.model === model.modelId,
    idOf: (callId, providerId) => promptIdOf(cache.callIds, callId, providerId),
    plain: depth < (window.plainBefore ?? 0),
  };
  // An end can change how any round reads, so the run is then built once more from its start.
  const isFinal = entry.kind === "message" || !!entry.ended;
  const known = (!isFinal && cache.rounds.get(id)) || [];
  const firstRound = known.at(-1)?.round ?? (depth === window.depth ? Math.max(window.round, 1) : 1);
  const fresh = entrySegments(state, entry, audience, firstRound).map((each) => {
    const segment = withOmissions({ ...each, messages: each.messages.flatMap(forModel) }, window);
    return measure(state, wellFormed(fileAsText ? withFilesAsText(segment, fileAsText) : segment));
  });
  const afterInput = [...known.slice(0, -1), ...fresh.filter(({ round }) => round > 0)];
  const built = { parentId, depth, segments: [...fresh.filter(({ round }) => round === 0), ...afterInput] };

  if (isFinal) {
    cache.entries.set(id, built);
    cache.rounds.delete(id);
  } else if (entry.kind !== "voice") {
    // In a voice run, a transcript may still arrive for any round.
    const rounds = afterInput.filter(({ round }) => round <= entry.rounds);
    cache.rounds.set(id, rounds);
  }
  return built;
}

function withFilesAsText(segment: Segment, textOf: (file: FilePart) => string): Segment {
  const replace = (file: FilePart): TextPart => ({ type: "text", text: textOf(file) });
  return { ...segment, messages: segment.messages.map((message) => mapFiles(message, replace) as Message) };
}

/** A provider that has signed or stored a call needs its own id back. Mistral takes only nine letters and digits. */
function promptIdOf(taken: Map<string, string>, callId: string, providerId = ""): string {
  const choices = [/^[\w-]{1,64}$/.test(providerId) && providerId, callId.slice(-9)];
  const id = choices.find((choice) => choice && (taken.get(choice) ?? callId) === callId) || callId.slice(-20);
  taken.set(id, callId);
  return id;
}

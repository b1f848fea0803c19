// The list that a view shows, and how frames change it.
import type { EventOf, Frame } from "../protocol/frames.ts";
import type { Message } from "../protocol/history.ts";
import { advance, queuedView, type RunView } from "./fold.ts";

/** A run or an appended message, in its place in a view. The object is replaced when it changes, and only then. */
export type ViewItem = {
  /** The id of the run or message. */
  id: string;
  /** The ids of its versions, this one included, oldest first. Give one to `select` to switch to it. */
  siblings: string[];
} & (
  | {
      /** The run, if the item is one. */
      run: RunView;
      message?: undefined;
    }
  | {
      /** The appended message, if the item is one. */
      message: Message;
      run?: undefined;
    }
);

export function itemOf(run: RunView): ViewItem {
  return { id: run.id, siblings: [run.id], run };
}

export function isQueued({ run }: ViewItem): boolean {
  return run?.status === "queued";
}

/** Whether the item is on the branch, unlike a run that waits or that ended without starting. */
export function isEntry(item: ViewItem): boolean {
  return !isQueued(item) && !item.run?.unstarted;
}

/**
 * The items after one more frame. Whatever the frame did not touch keeps its identity.
 *
 * A page can be newer than the frames that follow it. So an entry that is already there is moved to the end of the branch
 * like a new one, which leaves the right order once the frames have caught up. `isPast` marks a frame that is known to be
 * older than the page, and is read only to fill in an open run.
 */
export function fold(items: ViewItem[], frame: Frame, isPast: boolean): ViewItem[] {
  if (frame.type === "reset") return [];
  if (frame.type === "message.appended") {
    const { message } = frame;
    const { id = "" } = message;
    if (isPast) return items;
    return endBranchWith(items, items.findLast((item) => item.id === id) ?? { id, siblings: [id], message });
  }
  const item = items.findLast(({ id }) => id === frame.runId);
  if (frame.type === "run.queued" && !item) {
    const later = items.findIndex(({ run }) => run && run.seq > frame.seq);
    return items.toSpliced(later < 0 ? items.length : later, 0, itemOf(queuedView(frame)));
  }
  if (!item?.run) return items;
  // A run that was loaded whole already has its calls' later states.
  if (isPast && frame.type === "call.settled" && item.run.result) return items;
  const run = advance(item.run, frame);
  const next = run === item.run ? item : { ...item, run };
  const changed = next === item ? items : items.with(items.lastIndexOf(item), next);
  if (frame.type === "run.started" && !(isPast && run.result)) return endBranchWith(changed, next);
  return frame.type === "run.ended" ? withSteering(changed, run, frame) : changed;
}

export function withRun(items: ViewItem[], id: string, change: (run: RunView) => RunView): ViewItem[] {
  return items.map((item) => (item.run && item.id === id ? { ...item, run: change(item.run) } : item));
}

/** A run that never started is no entry. It goes after the last item that was sent before it, live and on loading alike. */
export function withUnstartedInPlace(items: ViewItem[]): ViewItem[] {
  const placed = items.filter(({ run }) => !run?.unstarted);
  for (const item of items) {
    if (!item.run?.unstarted) continue;
    const { seq, createdAt = "" } = item.run;
    const before = placed.findLastIndex(({ run, message }) => (run ? run.seq < seq : (message.at ?? "") < createdAt));
    placed.splice(before + 1, 0, item);
  }
  return placed;
}

/** Puts the item after every other entry, and ahead of the queue. */
function endBranchWith(items: ViewItem[], item: ViewItem): ViewItem[] {
  const others = items.filter((other) => other !== item);
  const earliest = others.findLastIndex(isEntry) + 1;
  const place = items.findIndex((other, index) => index >= earliest && (other === item || isQueued(other)));
  return others.toSpliced(place < 0 ? others.length : place, 0, item);
}

function withSteering(
  items: ViewItem[],
  { id, input, metadata, trigger }: RunView,
  ended: EventOf<"run.ended">,
): ViewItem[] {
  const { joined } = ended.result;
  if (!joined) return items;
  return withRun(items, joined.runId, (host) => {
    const { steering = [] } = host;
    if (steering.some(({ runId }) => runId === id)) return host;
    return { ...host, steering: [...steering, { runId: id, round: joined.round, input, metadata, trigger }] };
  });
}

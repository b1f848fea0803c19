import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { Call, RunView, View } from "../../client/index.ts";
import { flattenCalls } from "../../protocol/calls.ts";
import { stateOf } from "./call-state.ts";
import { callsOf } from "./calls.ts";
import { type Setup, useSetup } from "./context.ts";
import { replyIn } from "./content.ts";
import { toolTitle } from "./texts.ts";
import { outcomeOf } from "./turn.tsx";

type Line = [key: string, text: string];

/**
 * Tells a screen reader what happens in new runs (whole replies, calls' states, and outcomes), what later becomes of any
 * call, and of a handoff and a person's replies.
 */
export function Announcer({ view }: { view: View }): VNode {
  const { runs, handoff } = view;
  const setup = useSetup();
  const recent = useNewRuns(view).slice(-3);
  /** What each call said when it was loaded, or when its run was last among the recent ones. */
  const known = useRef(new Map<string, string>()).current;
  const reply = useNewReply(view);

  function newLinesOf(run: RunView): Line[] {
    const isRecent = recent.includes(run);
    const calls = flattenCalls(callsOf(run));
    for (const call of calls) if (isRecent || !known.has(call.id)) known.set(call.id, stateOf(call, setup).label);
    if (isRecent) return linesOf(run, setup);
    return calls.filter((call) => known.get(call.id) !== stateOf(call, setup).label).map((call) => lineOf(call, setup));
  }

  // A live region speaks the nodes that are added to it, and the keys make each line a node that is added once.
  return (
    <div class="hidden" aria-live="polite" aria-relevant="additions">
      {runs.flatMap((run) => newLinesOf(run).map(([key, line]) => <p key={`${run.id} ${key}`}>{line}</p>))}
      {handoff && <p key={handoff.at}>{setup.texts.handedOff}</p>}
      {reply && <p key={reply.id}>{reply.line}</p>}
    </div>
  );
}

/** The runs that were seen open, and the follow-ups and scheduled runs since the chat connected, which can come whole. */
function useNewRuns({ runs, connection }: View): RunView[] {
  const seenOpen = useRef(new Set<string>()).current;
  const lastOld = useRef<number>(undefined);
  if (connection === "connecting") lastOld.current = undefined;
  else if (connection === "open") lastOld.current ??= Math.max(0, ...runs.map(({ seq }) => seq));
  for (const { id, status } of runs) if (status !== "ended") seenOpen.add(id);
  return runs.filter(({ id, seq, status, live, trigger, unstarted }) => {
    if (status === "queued" || live || (trigger && unstarted)) return false;
    return seenOpen.has(id) || (trigger && seq > (lastOld.current ?? Infinity));
  });
}

/** The last appended reply, unless it was already there when the chat connected. */
function useNewReply({ items = [], connection }: View): { id: string; line: string } | undefined {
  const { texts } = useSetup();
  const old = useRef<Set<string>>(undefined);
  if (connection === "connecting") old.current = undefined;
  else if (connection === "open") old.current ??= new Set(items.map(({ id }) => id));
  const { id, message } = items.at(-1) ?? {};
  if (!id || !message || (old.current?.has(id) ?? true)) return undefined;
  const { text } = replyIn(message);
  return text ? { id, line: `${message.author ?? texts.heading}: ${withoutMarkup(text)}` } : undefined;
}

function withoutMarkup(text: string): string {
  return text.replace(/[*#`|]+/g, "");
}

function lineOf(call: Call, setup: Setup): Line {
  const { label } = stateOf(call, setup);
  return [`${call.id} ${label}`, `${toolTitle(call.tool, setup.texts)}: ${label}`];
}

function linesOf(run: RunView, setup: Setup): Line[] {
  const lines = run.rounds.flatMap(({ number, text, reply, calls }): Line[] => [
    [`${number}`, reply === "streaming" ? "" : withoutMarkup(text)],
    ...flattenCalls(calls).map((call) => lineOf(call, setup)),
  ]);
  lines.push(["outcome", outcomeOf(run, setup.texts) ?? ""]);
  return lines.filter(([, line]) => line);
}

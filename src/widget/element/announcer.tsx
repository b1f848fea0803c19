import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { Call, RunView, View } from "../../client/index.ts";
import { replyIn } from "./appended.tsx";
import { stateOf } from "./call-state.ts";
import { type Setup, useSetup } from "./context.ts";
import { toolTitle } from "./texts.ts";
import { outcomeOf } from "./turn.tsx";

/**
 * Tells a screen reader what happens in runs that were seen open (whole replies, calls' states, and outcomes), and of a
 * handoff and a person's replies.
 */
export function Announcer({ view }: { view: View }): VNode {
  const { runs, handoff } = view;
  const setup = useSetup();
  const watched = useRef(new Set<string>()).current;
  for (const { id, status } of runs) if (status !== "ended") watched.add(id);
  const recent = runs.filter(({ id, status, live }) => watched.has(id) && status !== "queued" && !live).slice(-3);
  const reply = useNewReply(view);
  // A live region speaks the nodes that are added to it, and the keys make each line a node that is added once.
  return (
    <div class="hidden" aria-live="polite" aria-relevant="additions">
      {recent.flatMap((run) => linesOf(run, setup).map(([key, line]) => <p key={`${run.id} ${key}`}>{line}</p>))}
      {handoff && <p key={handoff.at}>{setup.texts.handedOff}</p>}
      {reply && <p key={reply.id}>{reply.line}</p>}
    </div>
  );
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

function linesOf(run: RunView, setup: Setup): [key: string, line: string][] {
  const ofCall = (call: Call): [string, string][] => {
    const { label } = stateOf(call, setup);
    const line = `${toolTitle(call.tool, setup.texts)}: ${label}`;
    return [[`${call.id} ${label}`, line], ...(call.children ?? []).flatMap(ofCall)];
  };
  const lines = run.rounds.flatMap(({ number, text, reply, calls }): [string, string][] => [
    [`${number}`, reply === "streaming" ? "" : withoutMarkup(text)],
    ...calls.flatMap(ofCall),
  ]);
  lines.push(["outcome", outcomeOf(run, setup.texts) ?? ""]);
  return lines.filter(([, line]) => line);
}

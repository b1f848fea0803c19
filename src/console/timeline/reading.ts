// What the timeline needs that a view lacks: when things happened, and whether a stop is waiting.
import { useEffect, useMemo, useState } from "preact/hooks";
import type { Call, Client, Frame, RunView } from "../../client/index.ts";
import { pause } from "../../client/pause.ts";
import type { StoredEvent } from "../../protocol/frames.ts";
import type { Cancel } from "../../protocol/shapes/result.ts";
import { type Layout, layOut } from "./rows.ts";
import { statusOf } from "./words.ts";

const STOP_POLL_MS = 750;

/**
 * Reads the run's stored events. It reads only while the view knows more than they do, so an early run of a long
 * conversation does not load all that came after it.
 */
export function useLayout(client: Client, run: RunView): { layout: Layout; hasFailed: boolean; retry: () => void } {
  const [events, setEvents] = useState<StoredEvent[]>([]);
  const [hasFailed, setFailed] = useState(false);
  const layout = useMemo(() => layOut(events), [events]);
  const isBehind = !hasCaughtUp(layout, run);

  useEffect(() => {
    if (!isBehind || hasFailed) return undefined;
    const reading = new AbortController();
    const onFrame = (frame: Frame): void => {
      if (!("seq" in frame) || frame.runId !== run.id) return;
      setEvents((known) => (frame.seq > (known.at(-1)?.seq ?? 0) ? [...known, frame] : known));
    };
    const after = events.at(-1)?.seq ?? run.seq - 1;
    client.events({ after, signal: reading.signal, onFrame }).catch(() => setFailed(true));
    return () => reading.abort();
  }, [client, isBehind, hasFailed]);

  return { layout, hasFailed, retry: () => setFailed(false) };
}

function hasCaughtUp({ rows, end }: Layout, { rounds }: RunView): boolean {
  if (end === undefined) return false;
  const drawn = new Map(rows.map(({ key, status }) => [key, status[0]]));
  const isDrawn = (call: Call): boolean =>
    drawn.get(call.id) === statusOf(call)[0] && (call.children?.every(isDrawn) ?? true);
  return rounds.every(({ calls }) => calls.every(isDrawn));
}

/** No event announces a stop that waits for its round, so the run is asked while it is at work. */
export function usePendingStop(client: Client, runId: string, isAtWork: boolean): Cancel | undefined {
  const [stop, setStop] = useState<Cancel>();

  useEffect(() => {
    if (!isAtWork || stop) return undefined;
    const asking = new AbortController();
    const { signal } = asking;
    void (async () => {
      while (!signal.aborted) {
        const run = document.hidden ? undefined : await client.getRun(runId, { signal }).catch(() => undefined);
        if (run?.pendingStop) return setStop(run.pendingStop);
        await pause(STOP_POLL_MS, signal);
      }
    })();
    return () => asking.abort();
  }, [client, isAtWork]);

  return stop;
}

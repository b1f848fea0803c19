// The calls that need a person, oldest first.
import type { VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { BelayError, type Call } from "../../client/index.ts";
import { isOpen } from "../../protocol/calls.ts";
import type { InboxEntry, InboxQuery } from "../../protocol/directory/tenants.ts";
import { useAccount } from "./account.ts";
import { CallCard } from "./calls/call-card.tsx";
import { Heading, Time } from "./parts.tsx";
import { usePolled } from "./requests.ts";
import { hrefOf, Link, Pages, type Params } from "./router.tsx";
import { Empty, Loaded, Problem } from "./states.tsx";
import { useSummary } from "./summary.ts";

type Queue = InboxQuery["state"];

const PAGE_SIZE = 20;
const POLL_MS = 2000;
const COUNT_POLL_MS = 5000;

const QUEUES: Record<Queue, { name: string; empty: string; about: string }> = {
  awaiting_approval: {
    name: "Awaiting approval",
    empty: "Nothing awaits approval",
    about: "A call that needs a decision appears here within seconds.",
  },
  unknown: {
    name: "Outcome unknown",
    empty: "Every outcome is known",
    about: "If a call is cut short and nothing can tell whether it took effect, it appears here to be settled by hand.",
  },
};

/** Each count is as it is shown, such as "3" or "20+", and is missing when it is 0. */
export type InboxCounts = Partial<Record<Queue | "all", string>> & { reload: () => void };

export function useInboxCounts(): InboxCounts {
  const { directory, may } = useAccount();
  const first = (state: Queue) => directory.listCalls({ state, limit: PAGE_SIZE });
  const read = async () => (may("read") ? Promise.all([first("awaiting_approval"), first("unknown")]) : []);
  const { value: pages = [], reload } = usePolled(read, [], COUNT_POLL_MS);
  const countOf = (some: (typeof pages)[number][]): string | undefined => {
    const { length } = some.flatMap(({ calls }) => calls);
    return length ? `${length}${some.some(({ cursor }) => cursor) ? "+" : ""}` : undefined;
  };
  return {
    all: countOf(pages),
    awaiting_approval: countOf(pages.slice(0, 1)),
    unknown: countOf(pages.slice(1)),
    reload,
  };
}

export function Inbox({ params, counts }: { params: Params; counts: InboxCounts }): VNode {
  const queue = params.state === "unknown" ? "unknown" : "awaiting_approval";
  return (
    <>
      <Heading title="Inbox" about="Calls that need a person, oldest first." />
      <nav class="tabs" aria-label="Inbox">
        {(Object.keys(QUEUES) as Queue[]).map((state) => (
          <Link href={hrefOf("inbox", { state })} aria-current={state === queue ? "page" : undefined}>
            {QUEUES[state].name} {counts[state] && <span class="count">{counts[state]}</span>}
          </Link>
        ))}
      </nav>
      <Entries key={`${queue} ${params.cursor}`} queue={queue} params={params} onChange={counts.reload} />
    </>
  );
}

function Entries({ queue, params, onChange }: { queue: Queue; params: Params; onChange: () => void }): VNode {
  const { directory } = useAccount();
  const page = usePolled(
    () => directory.listCalls({ state: queue, cursor: params.cursor, limit: PAGE_SIZE }),
    [],
    POLL_MS,
  );
  const listed = new Set(page.value?.calls.map(({ call }) => call.id));
  useEffect(onChange, [[...listed].join()]);

  // A call that someone decides stays in its place. So all who saw it see what happened, and no other call's
  // Approve button slides under a pointer.
  const seen = useRef(new Map<string, InboxEntry>()).current;
  for (const entry of page.value?.calls ?? []) seen.set(entry.call.id, entry);

  function clearHandled(): void {
    for (const id of seen.keys()) if (!listed.has(id)) seen.delete(id);
    page.reload();
  }

  return (
    <Loaded what="the inbox" polled={page}>
      {({ cursor }) => (
        <div class="stack inbox">
          {seen.size === 0 && (
            <div class="card">
              <Empty icon="inbox" title={QUEUES[queue].empty}>
                {QUEUES[queue].about}
              </Empty>
            </div>
          )}
          {Array.from(seen, ([id, entry]) => (
            <Entry key={id} entry={entry} isListed={listed.has(id)} onChange={page.reload} />
          ))}
          {seen.size > listed.size && (
            <div class="buttons">
              <button type="button" onClick={clearHandled}>
                Clear handled calls
              </button>
            </div>
          )}
          <Pages screen="inbox" params={params} next={cursor} />
        </div>
      )}
    </Loaded>
  );
}

function Entry({ entry, isListed, onChange }: { entry: InboxEntry; isListed: boolean; onChange: () => void }): VNode {
  const { directory, onError } = useAccount();
  const { sessionId, since, abridged } = entry;
  const client = useMemo(() => directory.session(sessionId), [directory, sessionId]);
  const summary = useSummary(sessionId);
  const [fetched, setFetched] = useState<Call>();
  const [error, setError] = useState<unknown>();
  const call = fetched ?? entry.call;

  // The directory's copy may be abridged, behind or gone. The session has the call as it stands.
  const isCopyEnough = isListed && !abridged && !fetched;
  const isGone = error instanceof BelayError && error.code === "not_found";
  const isChanging = !isGone && (!fetched || !!error || changesByItself(fetched));
  useEffect(() => {
    if (isCopyEnough) return undefined;
    let isCurrent = true;
    const read = (): void =>
      void client.getCall(call.id).then(
        (latest) => isCurrent && (setFetched(latest), setError(undefined)),
        (reason: unknown) => isCurrent && (onError(reason), setError(reason)),
      );
    read();
    const timer = isChanging ? setInterval(read, POLL_MS) : undefined;
    return () => ((isCurrent = false), clearInterval(timer));
  }, [isCopyEnough, isChanging, isListed, JSON.stringify(entry.call)]);

  return (
    <article class="card entry" aria-label={`${call.tool} in ${summary?.title ?? sessionId}`}>
      <p class="source">
        <Link href={hrefOf("conversation", { id: sessionId })}>
          <bdi>{summary?.title || sessionId}</bdi>
        </Link>
        {summary?.owner && <bdi>{summary.owner}</bdi>}
        <Time at={since} />
      </p>
      <CallCard
        client={client}
        call={call}
        isExpanded
        isReadOnly={isGone || (!fetched && !isCopyEnough)}
        onChange={(changed) => (setFetched(changed), onChange())}
      />
      {isGone ? <p class="quiet">This conversation has been erased.</p> : <Problem error={error} />}
    </article>
  );
}

function changesByItself(call: Call): boolean {
  const isWorking = isOpen(call) && call.status !== "awaiting_approval";
  return isWorking || call.settlement?.state === "pending" || call.undo?.state === "pending";
}

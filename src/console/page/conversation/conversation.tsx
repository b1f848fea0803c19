// One conversation: its live transcript, beside a run's timeline, its usage and its schedules.
import type { VNode } from "preact";
import { useCallback, useEffect, useMemo, useRef, useState } from "preact/hooks";
import { BelayError, type Client, type RunView } from "../../../client/index.ts";
import { Timeline } from "../../timeline/timeline.tsx";
import { useAccount } from "../account.ts";
import { STATES } from "../format.ts";
import { Badge, Facts, Heading, Time, usageFacts } from "../parts.tsx";
import { useSnapshot } from "../requests.ts";
import { hrefOf, Link } from "../router.tsx";
import { Empty, Failed, Loading, Stale, UNREACHABLE } from "../states.tsx";
import { useSummary } from "../summary.ts";
import { Controls } from "./controls.tsx";
import { inputOf } from "./message.tsx";
import { Reply } from "./reply.tsx";
import { Schedules } from "./schedules.tsx";
import { Transcript } from "./transcript.tsx";

const PAGE_SIZE = 30;
const SUMMARY_POLL_MS = 2000;

export function Conversation({ sessionId }: { sessionId: string }): VNode {
  const { directory, may, onError } = useAccount();
  const [tries, setTries] = useState(0);
  const client = useMemo(() => directory.session(sessionId), [directory, sessionId]);
  const watch = useMemo(() => client.watch({ pageSize: PAGE_SIZE }), [client, tries]);
  const view = useSnapshot(watch);
  const summary = useSummary(sessionId, SUMMARY_POLL_MS);
  const { connection, error, items = [], handoff } = view;
  useEffect(() => onError(error), [error]);

  const [picked, setPicked] = useState<string>();
  const timeline = useRef<HTMLElement>(null);
  const pick = useCallback((runId: string) => {
    setPicked(runId);
    timeline.current?.focus();
  }, []);
  const started = view.runs.filter(({ status, unstarted }) => status !== "queued" && !unstarted);
  const shown = started.find(({ id }) => id === picked) ?? started.findLast(({ result }) => !result?.handedOff);
  const isLoaded = connection === "open" || (connection !== "failed" && items.length > 0);

  const about = (
    <>
      {summary && <Badge status={STATES[handoff ? "handed_off" : summary.state]} />}
      <code>{sessionId}</code>
      {summary?.owner && <Link href={hrefOf("", { owner: summary.owner })}>{summary.owner}</Link>}
      {summary && (
        <span>
          Started <Time at={summary.createdAt} />
        </span>
      )}
    </>
  );

  function instead(): VNode {
    if (connection === "connecting") return <Loading what="the conversation" />;
    if (!(error instanceof BelayError && error.status === 403))
      return <Failed what="the conversation" error={error ?? UNREACHABLE} retry={() => setTries(tries + 1)} />;
    return (
      <Empty icon="search" title="This tenant has no such conversation">
        It may have been erased, or belong to another tenant. <Link href={hrefOf("")}>See all conversations</Link>
      </Empty>
    );
  }

  return (
    <div class="conversation">
      <Heading title={summary?.title || "Conversation"} about={about}>
        {isLoaded && (
          <Controls client={client} view={view} isBusy={!!summary && summary.state !== "idle" && !handoff} />
        )}
      </Heading>
      {isLoaded && connection === "reconnecting" && <Stale />}
      {isLoaded ? (
        <div class="columns">
          <section class="card chat" aria-label="Transcript" tabIndex={-1}>
            <Transcript client={client} view={view} loadOlder={watch.loadOlder} shownId={shown?.id} onPick={pick} />
            {handoff && (
              <p class="handoff">
                {handoff.by === "tool" ? (
                  "The agent asked for a person"
                ) : (
                  <>
                    <bdi>{handoff.by}</bdi> took over
                  </>
                )}{" "}
                <Time at={handoff.at} />
                {handoff.reason ? `: ${handoff.reason}` : ". The agent says nothing until the chat is handed back."}
              </p>
            )}
            {may("operate") && <Reply client={client} isHandedOff={!!handoff} />}
          </section>
          <div class="side stack">
            <section class="card" aria-labelledby="run-title" ref={timeline} tabIndex={-1}>
              <RunPanel
                client={client}
                run={shown}
                onUnpick={shown?.id === picked ? () => setPicked(undefined) : undefined}
              />
            </section>
            <section class="card" aria-labelledby="usage-title">
              <h2 id="usage-title">Usage of the whole conversation</h2>
              {summary ? (
                <Facts facts={usageFacts(summary.usage)} />
              ) : (
                <p class="quiet padded">{summary === null ? "Nothing is recorded yet." : "It has not loaded yet."}</p>
              )}
            </section>
            <Schedules client={client} />
          </div>
        </div>
      ) : (
        <div class="card">{instead()}</div>
      )}
    </div>
  );
}

function RunPanel({ client, run, onUnpick }: { client: Client; run?: RunView; onUnpick?: () => void }): VNode {
  return (
    <>
      <div class="card-head">
        <h2 id="run-title">
          Run <bdi>{run && inputOf(run).slice(0, 80)}</bdi>
        </h2>
        {run && onUnpick && (
          <button type="button" class="link" onClick={onUnpick}>
            Follow the latest
          </button>
        )}
      </div>
      {run ? <Timeline key={run.id} client={client} run={run} /> : <p class="quiet padded">No run has started.</p>}
    </>
  );
}

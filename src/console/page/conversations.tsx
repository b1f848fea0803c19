// The live list of a tenant's conversations.
import type { VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Summary } from "../../client/index.ts";
import type { SessionsQuery } from "../../protocol/directory/sessions.ts";
import { OUTCOMES, type Status } from "../timeline/words.ts";
import { useAccount } from "./account.ts";
import { capitalized, exactTime, plural, STATES, usageInBrief } from "./format.ts";
import { Icon } from "./icons.tsx";
import { Badge, Heading, Time } from "./parts.tsx";
import { useSnapshot } from "./requests.ts";
import { earlierCursors, hrefOf, Link, navigate, Pages, type Params } from "./router.tsx";
import { Empty, Failed, Loading, Stale, UNREACHABLE } from "./states.tsx";
import { useSummary } from "./summary.ts";

const PAGE_SIZE = 50;
const TYPING_MS = 300;
const NAMED_POLL_MS = 5000;
const PERIODS: Partial<Record<string, { name: string; hours: number }>> = {
  "1h": { name: "Last hour", hours: 1 },
  "24h": { name: "Last 24 hours", hours: 24 },
  "7d": { name: "Last 7 days", hours: 7 * 24 },
  "30d": { name: "Last 30 days", hours: 30 * 24 },
};

export function Conversations({ params }: { params: Params }): VNode {
  const { directory, onError } = useAccount();
  const { q, state, stopReason, owner, since, cursor } = params;
  // A value that someone has mistyped in the URL is left for the server to name.
  const filters = useMemo(
    () => ({ state, stopReason, owner, since: timeOf(since) }) as SessionsQuery,
    [state, stopReason, owner, since],
  );
  const watch = useMemo(
    () => directory.watchSessions({ ...filters, q, cursor, limit: PAGE_SIZE }),
    [directory, filters, q, cursor],
  );
  const view = useSnapshot(watch);
  useEffect(() => onError(view.error), [view.error]);

  // Logs name a session by its id, which search does not read.
  const named = useSummary(q?.trim(), NAMED_POLL_MS, filters);
  const isFiltered = !!(q ?? state ?? stopReason ?? owner ?? since);
  const sessions = named && !cursor ? [named, ...view.sessions.filter(({ id }) => id !== named.id)] : view.sessions;

  // A search that has gone on by itself has a cursor too, but nothing was found before it.
  const isLaterPage = isFiltered ? earlierCursors().length > 0 : !!cursor;

  // One page of a search reads only so many conversations. If it finds none, and the words are no id, it goes on by itself.
  const goesOn = view.connection === "open" && named !== undefined && !sessions.length && view.cursor;
  useEffect(() => {
    if (goesOn) navigate(hrefOf("", { ...params, cursor: goesOn }), { replace: true, state: history.state });
  }, [goesOn]);

  function list(): VNode {
    const { connection, error = UNREACHABLE } = view;
    if (sessions.length) return <Table sessions={sessions} params={params} />;
    if (connection === "connecting") return <Loading what="conversations" />;
    if (connection !== "open") return <Failed what="conversations" error={error} retry={watch.refresh} />;
    if (view.cursor) return <Loading what="older conversations" />;
    if (isLaterPage) return <Empty icon="chats" title="No more conversations" />;
    if (isFiltered)
      return (
        <Empty icon="search" title="No conversation matches">
          Try other words, or fewer filters.
        </Empty>
      );
    return (
      <Empty icon="chats" title="No conversations yet">
        Each one appears here as soon as it starts.
      </Empty>
    );
  }

  return (
    <>
      <Heading title="Conversations" about="Latest first. The list updates as they change." />
      <Filters params={params} isFiltered={isFiltered} />
      {view.connection === "reconnecting" && sessions.length > 0 && <Stale />}
      <p class="hidden" role="status">
        {isFiltered && view.connection === "open" && `${plural(sessions.length, "conversation")} shown`}
      </p>
      <div class="card">{list()}</div>
      {(sessions.length > 0 || isLaterPage) && <Pages screen="" params={params} next={view.cursor} />}
    </>
  );
}

/** `since` is a period that reaches back from now, or an ISO time. */
function timeOf(since: string | undefined): string | undefined {
  const hours = PERIODS[since ?? ""]?.hours;
  return hours ? new Date(Date.now() - hours * 3_600_000).toISOString() : since;
}

function Filters({ params, isFiltered }: { params: Params; isFiltered: boolean }): VNode {
  const set = (name: string, value: string, replace = false): void =>
    navigate(hrefOf("", { ...params, cursor: undefined, [name]: value }), { replace });
  const select = (name: string, label: string, any: string, choices: [value: string, text: string][]): VNode => (
    <select
      aria-label={label}
      value={params[name] ?? ""}
      onChange={({ currentTarget }) => set(name, currentTarget.value)}
    >
      <option value="">{any}</option>
      {choices.map(([value, text]) => (
        <option value={value}>{text}</option>
      ))}
    </select>
  );
  const choicesOf = (statuses: Record<string, Status>): [string, string][] =>
    Object.entries(statuses).map(([value, [label]]) => [value, capitalized(label)]);
  const periods = Object.entries(PERIODS).map(([value, period]): [string, string] => [value, period!.name]);
  const { q = "", owner = "", since = "" } = params;
  if (!PERIODS[since] && Date.parse(since)) periods.push([since, `Since ${exactTime(since)}`]);

  return (
    <search class="filters" tabIndex={-1}>
      <div class="search">
        <Icon name="search" />
        <TextFilter
          label="Search"
          hint="Search messages, or paste an id"
          value={q}
          onChange={(text) => set("q", text, !!q)}
        />
      </div>
      {select("state", "State", "Any state", choicesOf(STATES))}
      {select("stopReason", "Outcome", "Any outcome", choicesOf(OUTCOMES))}
      {select("since", "Time", "Any time", periods)}
      <TextFilter label="Owner" hint="Owner" value={owner} onChange={(text) => set("owner", text, !!owner)} />
      {isFiltered && <Link href={hrefOf("")}>Clear filters</Link>}
    </search>
  );
}

/** A field that applies itself once the typing pauses. */
function TextFilter(props: { label: string; hint: string; value: string; onChange: (text: string) => void }): VNode {
  const [typed, setTyped] = useState<string>();
  const latest = useRef(props);
  latest.current = props;
  useEffect(() => {
    if (typed === undefined) return undefined;
    const timer = setTimeout(() => {
      latest.current.onChange(typed);
      setTyped(undefined);
    }, TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <input
      type="search"
      aria-label={props.label}
      placeholder={props.hint}
      value={typed ?? props.value}
      onInput={({ currentTarget }) => setTyped(currentTarget.value)}
    />
  );
}

function Table({ sessions, params }: { sessions: Summary[]; params: Params }): VNode {
  return (
    <table class="list sessions" aria-label="Conversations">
      <thead>
        <tr>
          <th>Conversation</th>
          <th>State</th>
          <th>Last outcome</th>
          <th>Owner</th>
          <th class="number">Usage</th>
          <th class="number">Updated</th>
        </tr>
      </thead>
      <tbody>
        {sessions.map(({ id, title, state, lastStopReason, owner, usage, updatedAt }) => (
          <tr key={id}>
            <td class="main">
              <Link href={hrefOf("conversation", { id })}>
                <bdi>{title || "Untitled"}</bdi>
              </Link>
              <code>{id}</code>
            </td>
            <td>
              <Badge status={STATES[state]} />
            </td>
            <td class={lastStopReason && `toned tone-${OUTCOMES[lastStopReason][1]}`}>
              {lastStopReason && capitalized(OUTCOMES[lastStopReason][0])}
            </td>
            <td class="owner">
              {owner && <Link href={hrefOf("", { ...params, owner, cursor: undefined })}>{owner}</Link>}
            </td>
            <td class="number quiet usage">{usageInBrief(usage)}</td>
            <td class="number quiet">
              <Time at={updatedAt} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

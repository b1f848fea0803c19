import type { VNode } from "preact";
import { useMemo, useRef } from "preact/hooks";
import type { Client, View, ViewItem } from "../../../client/index.ts";
import { ActionButton } from "../parts.tsx";
import { useAction } from "../requests.ts";
import { Empty, Problem } from "../states.tsx";
import { useFollowEnd } from "./follow-end.ts";
import { Appended } from "./message.tsx";
import { Turn } from "./turn.tsx";
import { Versions } from "./versions.tsx";

interface Props {
  client: Client;
  view: View;
  loadOlder: () => Promise<void>;
  /** The run whose timeline is shown. */
  shownId?: string;
  onPick: (runId: string) => void;
}

export function Transcript({ client, view: { items = [], hasOlder }, loadOlder, shownId, onPick }: Props): VNode {
  const action = useAction();
  const scroller = useRef<HTMLDivElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const onScroll = useFollowEnd(scroller, content, items[0]?.id);

  return (
    <div class="transcript" role="group" aria-label="Messages" ref={scroller} tabIndex={0} onScroll={onScroll}>
      <div ref={content}>
        {hasOlder && (
          <ActionButton class="older" action={action} request={loadOlder}>
            Load earlier messages
          </ActionButton>
        )}
        <Problem error={action.error} />
        {items.length === 0 && (
          <Empty icon="chats" title="No messages">
            Nothing has been said here, or it has been erased.
          </Empty>
        )}
        {items.map((item) => (
          <Item key={item.id} client={client} item={item} isShown={item.id === shownId} onPick={onPick} />
        ))}
      </div>
    </div>
  );
}

/** An item keeps its identity until it changes, so a token draws one turn again and not all of them. */
function Item({
  client,
  item,
  isShown,
  onPick,
}: Pick<Props, "client" | "onPick"> & { item: ViewItem; isShown: boolean }): VNode {
  return useMemo(() => {
    const { id, siblings, run, message } = item;
    const own = run ? (
      <Turn client={client} run={run} isShown={isShown} onPick={onPick} />
    ) : (
      <Appended client={client} message={message} />
    );
    return (
      <div class="item">
        {siblings.length > 1 && <Versions client={client} currentId={id} siblings={siblings} />}
        {own}
      </div>
    );
  }, [client, item, isShown]);
}

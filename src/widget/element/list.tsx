import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ConversationList, Conversations, Listed } from "./account.ts";
import { useSetup } from "./context.ts";
import { IconButton } from "./icons.tsx";
import { onEscape } from "./keys.ts";
import { relativeTime } from "./time.ts";

/** The user's conversations, latest first. */
export function List({ conversations, onClose }: { conversations: Conversations; onClose: () => void }): VNode {
  const { texts } = useSetup();
  const [query, setQuery] = useState("");
  const [list, setList] = useState<ConversationList>();
  const root = useRef<HTMLElement>(null);
  const focus = (): void => root.current?.focus();

  useLayoutEffect(focus, []);
  useLayoutEffect(() => {
    const watching = new AbortController();
    conversations.watch(query.trim(), setList, watching.signal);
    return () => watching.abort();
  }, [conversations, query]);

  const status = list?.hasFailed ? texts.listFailed : query.trim() ? texts.noMatches : texts.noConversations;
  return (
    <nav ref={root} class="list" part="list" aria-label={texts.conversations} tabIndex={-1}>
      <input
        type="search"
        dir="auto"
        maxLength={200}
        aria-label={texts.search}
        placeholder={texts.search}
        onInput={(event) => setQuery(event.currentTarget.value)}
      />
      <ul>
        {list?.items.map((item) => (
          <Row key={item.id} item={item} conversations={conversations} onOpen={onClose} onDone={focus} />
        ))}
      </ul>
      <p aria-live="polite">{list && (list.hasFailed || list.items.length === 0) ? <bdi>{status}</bdi> : null}</p>
      {list?.loadMore && (
        <button type="button" class="small older" onClick={list.loadMore}>
          {texts.moreConversations}
        </button>
      )}
    </nav>
  );
}

interface RowProps {
  item: Listed;
  conversations: Conversations;
  onOpen: () => void;
  /** Takes the focus from a form that is about to disappear. */
  onDone: () => void;
}

function Row({ item: { id, title, updatedAt, state }, conversations, onOpen, onDone }: RowProps): VNode {
  const { conversation, texts } = useSetup();
  const [mode, setMode] = useState<"rename" | "delete">();
  const form = useRef<HTMLFormElement>(null);
  const name = title || texts.untitled;
  const close = (): void => (onDone(), setMode(undefined));
  const doing = {
    idle: "",
    running: texts.working,
    awaiting_approval: texts.callAwaitsApproval,
    handed_off: texts.withPerson,
  }[state];
  const notes = [doing, conversation.visitor.unread?.count(id) ? texts.unreadInList : ""].filter(Boolean);

  useLayoutEffect(() => {
    form.current?.querySelector<HTMLElement>("input, button")?.focus();
    form.current?.querySelector("input")?.select();
  }, [mode]);

  function onSubmit(event: Event): void {
    event.preventDefault();
    const newTitle = form.current?.querySelector("input")?.value.trim();
    if (mode === "delete") void conversation.delete(id);
    else if (newTitle) void conversation.rename(id, newTitle);
    close();
  }

  if (mode) {
    return (
      <li>
        <form ref={form} class="rewind" onSubmit={onSubmit} onKeyDown={onEscape(close)}>
          {mode === "rename" ? (
            <input dir="auto" maxLength={200} aria-label={texts.title} defaultValue={title} required />
          ) : (
            <p role="alert">
              <bdi>{texts.deleteWarning.replace("{title}", () => `\u2068${name}\u2069`)}</bdi>
            </p>
          )}
          <div class="actions">
            <button type="button" onClick={close}>
              {texts.cancel}
            </button>
            <button type="submit" class={mode === "rename" ? "primary" : "danger"}>
              {mode === "rename" ? texts.save : texts.delete}
            </button>
          </div>
        </form>
      </li>
    );
  }
  return (
    <li aria-current={id === conversation.state.sessionId || undefined}>
      <button type="button" class="listed" onClick={() => (conversation.switchTo(id), onOpen())}>
        <bdi>{name}</bdi>
        <small>
          <time dateTime={updatedAt}>{relativeTime(Math.min(0, Date.parse(updatedAt) - Date.now()) / 1000)}</time>
          {notes.map((note) => (
            <b>
              {" · "}
              <bdi>{note}</bdi>
            </b>
          ))}
        </small>
      </button>
      <IconButton
        icon="edit"
        label={texts.renameTitle.replace("{title}", () => name)}
        onClick={() => setMode("rename")}
      />
      {conversations.delete && (
        <IconButton
          icon="bin"
          label={texts.deleteTitle.replace("{title}", () => name)}
          onClick={() => setMode("delete")}
        />
      )}
    </li>
  );
}

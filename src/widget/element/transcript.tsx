import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { SignedOut } from "./access.ts";
import type { ChatState } from "./chat-state.ts";
import { useSetup } from "./context.ts";
import { Entry, inputOf } from "./entry.tsx";
import { explain } from "./explain.ts";
import { Icon, IconButton } from "./icons.tsx";
import { mayRetry, type Outgoing } from "./outgoing.ts";
import { Activity, UserMessage } from "./turn.tsx";

/** How near an end of the list, in pixels, counts as being at it. */
const NEAR = { bottom: 32, top: 160 };

export function Transcript({ state, suggestions }: { state: ChatState; suggestions: string[] }): VNode {
  const { conversation, texts, refocus } = useSetup();
  const { items = [], outbox, stopping, hasOlder, handoff } = state;
  const { activeId } = conversation;
  const scroller = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  const last = useRef({ top: 0, first: undefined as HTMLElement | undefined, firstTop: 0, sent: "" });
  const [away, setAway] = useState(false);
  const [loading, setLoading] = useState(false);

  function toBottom(): void {
    following.current = true;
    setAway(false);
    scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
  }

  function loadOlder(): void {
    if (loading || !hasOlder) return;
    setLoading(true);
    void conversation.loadOlder().then(() => setLoading(false));
  }

  function onScroll({ currentTarget }: { currentTarget: HTMLElement }): void {
    const { scrollTop, scrollHeight, clientHeight } = currentTarget;
    const movedUp = scrollTop < last.current.top;
    last.current.top = scrollTop;
    // The list also grows between a scroll and its event, so only moving up counts as leaving the bottom.
    if (scrollHeight - scrollTop - clientHeight < NEAR.bottom) following.current = true;
    else if (movedUp) following.current = false;
    setAway(!following.current);
    if (movedUp && scrollTop < NEAR.top) loadOlder();
  }

  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => {
      // A form that opens further up must stay in sight.
      const form = scroller.current?.querySelector(".rewind:focus-within");
      if (form) form.scrollIntoView({ block: "nearest" });
      else if (following.current) toBottom();
    });
    for (const box of [scroller.current, scroller.current?.firstElementChild]) if (box) observer.observe(box);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    const { first, firstTop, sent } = last.current;
    const newest = outbox.at(-1)?.id ?? sent;
    // Older turns go in above, and what the user is reading must stay where it is.
    if (first?.isConnected && first.offsetTop !== firstTop) scroller.current?.scrollBy(0, first.offsetTop - firstTop);
    if (newest !== sent || items.length === 0) toBottom();
    const top = scroller.current?.querySelector<HTMLElement>(".turn") ?? undefined;
    Object.assign(last.current, { first: top, firstTop: top?.offsetTop, sent: newest });
  });

  const isLocked = activeId !== undefined || !!handoff || state.connection !== "open";
  const isEmpty = items.length === 0 && outbox.length === 0 && !handoff;
  return (
    <div class="transcript">
      {/* Read aloud token by token, a reply is noise. The announcer speaks it once it is whole. */}
      <div
        ref={scroller}
        class="scroller"
        role="log"
        aria-live="off"
        aria-label={texts.transcript}
        tabIndex={0}
        onScroll={onScroll}
      >
        <div class="turns">
          {isEmpty && state.connection !== "connecting" && state.connection !== "failed" && (
            <Welcome suggestions={suggestions} />
          )}
          {hasOlder && (
            <button type="button" class="small older" aria-busy={loading} onClick={loadOlder}>
              {texts.older}
            </button>
          )}
          {items.map((item) => {
            const { id, run, siblings } = item;
            if (run?.status === "queued" && !run.trigger && id !== activeId)
              return <Pending key={id} id={id} input={run.input} status={texts.queued} />;
            // Versions share a key, so that the switch between them keeps the keyboard's focus.
            return <Entry key={siblings[0]} item={item} stopping={stopping.includes(id)} isLocked={isLocked} />;
          })}
          {outbox.map((message) => (
            <Unsent key={message.id} message={message} state={state} />
          ))}
        </div>
      </div>
      {away && <IconButton icon="down" label={texts.latest} class="latest" onClick={() => (toBottom(), refocus())} />}
    </div>
  );
}

function Welcome({ suggestions }: { suggestions: string[] }): VNode {
  const { conversation, texts, refocus } = useSetup();
  return (
    <div class="welcome" part="welcome">
      <h3>
        <bdi>{texts.greeting}</bdi>
      </h3>
      <p>
        <bdi>{texts.intro}</bdi>
      </p>
      {suggestions.map((text) => (
        <button type="button" class="suggestion" onClick={() => (conversation.send(text), refocus())}>
          <bdi>{text}</bdi>
          <Icon name="send" />
        </button>
      ))}
    </div>
  );
}

function Unsent({ message, state }: { message: Outgoing; state: ChatState }): VNode {
  const { conversation, texts } = useSetup();
  const { id, failure, replaces } = message;
  const replaced = replaces === undefined ? undefined : state.items?.find((item) => item.id === replaces);
  const input = message.input ?? (replaced && inputOf(replaced)) ?? texts.regenerate;
  if (failure) {
    const status = `${texts.notSent} ${explain(failure, texts) ?? ""}`;
    return <Pending id={id} input={input} status={status} failed hasRetry={mayRetry(message)} />;
  }
  if (state.error instanceof SignedOut) return <Pending id={id} input={input} status={texts.notSent} failed />;
  if (state.outbox.some((other) => other.at < message.at && mayRetry(other)))
    return <Pending id={id} input={input} status={texts.waitsForEarlier} />;
  const isOffline = state.connection === "reconnecting" || state.connection === "failed";
  const { activeId = id } = conversation;
  if (isOffline || activeId !== id)
    return <Pending id={id} input={input} status={isOffline ? texts.unsent : texts.queued} />;
  return (
    <div class="turn">
      <UserMessage input={input} />
      <Activity stopping={state.stopping.includes(id)} />
    </div>
  );
}

interface PendingProps {
  id: string;
  input: ChatState["runs"][number]["input"];
  status: string;
  failed?: boolean;
  hasRetry?: boolean;
}

/** A message that the agent has not begun on, and that can still be taken back. */
function Pending({ id, input, status, failed, hasRetry }: PendingProps): VNode {
  const { conversation, texts, refocus } = useSetup();
  return (
    <div class="pending">
      <UserMessage input={input || texts.file} />
      <p class={failed ? "tone-bad" : ""}>
        <Icon name={failed ? "alert" : "clock"} />
        <bdi>{status}</bdi>
        <span>
          {hasRetry && (
            <button type="button" class="link" onClick={() => (void conversation.resend(id), refocus())}>
              {texts.retry}
            </button>
          )}
          <button type="button" class="link" onClick={() => (conversation.remove(id), refocus())}>
            {texts.remove}
          </button>
        </span>
      </p>
    </div>
  );
}

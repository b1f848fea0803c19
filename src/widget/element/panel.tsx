import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { SignedOut } from "./access.ts";
import { Announcer } from "./announcer.tsx";
import type { ChatState } from "./chat-state.ts";
import { Composer } from "./composer.tsx";
import { useSetup } from "./context.ts";
import { Icon, IconButton } from "./icons.tsx";
import { isComposing } from "./keys.ts";
import { List } from "./list.tsx";
import { useModal } from "./modal.ts";
import { Notice } from "./notice.tsx";
import { useDoublePressGuard } from "./repeats.ts";
import { Transcript } from "./transcript.tsx";
import { VoiceBar } from "./voice-bar.tsx";

interface PanelProps {
  state: ChatState;
  suggestions: string[];
  hasVoice: boolean;
  /** The panel belongs to a launcher, and is on show. */
  isLaunched: boolean;
  /** Given when the panel belongs to a launcher. */
  onClose?: () => void;
}

export function Panel({ state, suggestions, hasVoice, isLaunched, onClose }: PanelProps): VNode {
  const { conversation, texts, refocus } = useSetup();
  const { connection } = state;
  const panel = useRef<HTMLElement>(null);
  const isModal = useModal(panel, isLaunched);
  const guard = useDoublePressGuard();
  const { conversations } = conversation;
  // The list belongs to one user, and so closes when another signs in.
  const [listed, setListed] = useState<typeof conversations>();
  const isListing = listed !== undefined && listed === conversations;
  const closeList = (): void => setListed(undefined);
  useLayoutEffect(() => (isListing ? refocus : undefined), [isListing]);
  const busy = conversation.activeId !== undefined;
  const isSignedOut = state.error instanceof SignedOut;
  const status = { ...texts, open: texts.online, failed: isSignedOut ? texts.signedOutStatus : texts.offline }[
    connection
  ];
  const unread = conversation.visitor.unread?.elsewhere;

  function onKeyDown(event: KeyboardEvent): void {
    // To the page these keys seem to come from no text field, so they would set off its own shortcuts.
    if (event.key.length === 1 && !event.ctrlKey && !event.metaKey) event.stopPropagation();
    // A held key would go on to stop each queued run in turn.
    if (event.key !== "Escape" || event.repeat || isComposing(event)) return;
    const inForm = (event.target as Element).matches(".call-form :is(input, select)");
    if (!(inForm || isListing || busy || onClose)) return;
    event.preventDefault();
    event.stopPropagation();
    if (inForm) return refocus();
    if (isListing) return closeList();
    if (!busy) return onClose?.();
    if (!guard.isSecondStop(event)) conversation.stop();
    refocus();
  }

  return (
    <section
      ref={panel}
      class={isListing ? "panel listing" : "panel"}
      part="panel"
      role={onClose && "dialog"}
      aria-modal={isModal || undefined}
      aria-labelledby="heading"
      tabIndex={-1}
      onKeyDown={onKeyDown}
      onClickCapture={guard.onClick}
    >
      <div class="header" part="header">
        <span class="avatar">
          <slot name="avatar">
            <Icon name="chat" />
          </slot>
        </span>
        <div class="title">
          <h2 id="heading">
            <bdi>{texts.heading}</bdi>
          </h2>
          <p class={`connection connection-${connection}`} role="status">
            <bdi>{status}</bdi>
          </p>
        </div>
        {conversations && (isListing || state.runs.length > 0 || conversations.hasAny()) && (
          <IconButton
            icon="list"
            label={texts.conversations}
            class={unread ? "quiet has-unread" : "quiet"}
            aria-description={unread ? texts.unread.replace("{count}", `${unread}`) : undefined}
            aria-expanded={isListing}
            onClick={() => setListed(isListing ? undefined : conversations)}
          />
        )}
        {conversations && (state.items?.length || state.outbox.length || connection === "failed") && (
          <IconButton
            icon="compose"
            label={texts.newChat}
            onClick={() => (void conversation.startNew(), closeList(), refocus())}
          />
        )}
        {onClose && <IconButton icon="close" label={texts.close} onClick={onClose} />}
      </div>
      <Transcript state={state} suggestions={suggestions} />
      {isListing && <List conversations={listed} onClose={closeList} />}
      <div class="footer">
        <Notice state={state} />
        {state.voice && <VoiceBar voice={state.voice} />}
        <Composer busy={busy} isSignedOut={isSignedOut} draft={conversation.visitor.draft}>
          {hasVoice && isSecureContext && !busy && !state.voice && !state.handoff && (
            <IconButton
              icon="mic"
              label={texts.talk}
              disabled={connection !== "open" || !state.sessionId}
              onClick={() => (void conversation.talk(), refocus())}
            />
          )}
        </Composer>
      </div>
      <Announcer view={state} />
    </section>
  );
}

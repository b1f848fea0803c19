import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { Announcer } from "./announcer.tsx";
import { Composer, isComposing } from "./composer.tsx";
import { explain, useSetup } from "./context.ts";
import type { ChatState } from "./conversation.ts";
import { Icon, IconButton } from "./icons.tsx";
import { useModal } from "./modal.ts";
import { Transcript } from "./transcript.tsx";
import { VoiceBar } from "./voice-bar.tsx";

interface PanelProps {
  state: ChatState;
  suggestions: string[];
  isGuest: boolean;
  hasVoice: boolean;
  /** The panel belongs to a launcher, and is on show. */
  isLaunched: boolean;
  /** Given when the panel belongs to a launcher. */
  onClose?: () => void;
}

export function Panel({ state, suggestions, isGuest, hasVoice, isLaunched, onClose }: PanelProps): VNode {
  const { conversation, texts, refocus } = useSetup();
  const { connection } = state;
  const panel = useRef<HTMLElement>(null);
  const isModal = useModal(panel, isLaunched);
  const busy = conversation.activeId !== undefined;
  const status = { ...texts, open: texts.online, failed: texts.offline }[connection];

  function onKeyDown(event: KeyboardEvent): void {
    // To the page these keys seem to come from no text field, so they would set off its own shortcuts.
    if (event.key.length === 1 && !event.ctrlKey && !event.metaKey) event.stopPropagation();
    // A held key would go on to stop each queued run in turn.
    if (event.key !== "Escape" || event.repeat || isComposing(event)) return;
    const inForm = (event.target as Element).matches(".call-form :is(input, select)");
    if (!(inForm || busy || onClose)) return;
    event.preventDefault();
    event.stopPropagation();
    if (inForm) return refocus();
    if (!busy) return onClose?.();
    conversation.stop();
    refocus();
  }

  return (
    <section
      ref={panel}
      class="panel"
      part="panel"
      role={onClose && "dialog"}
      aria-modal={isModal || undefined}
      aria-labelledby="heading"
      tabIndex={-1}
      onKeyDown={onKeyDown}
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
        {isGuest && Boolean(state.items?.length) && (
          <IconButton icon="compose" label={texts.newChat} onClick={() => (conversation.startOver(), refocus())} />
        )}
        {onClose && <IconButton icon="close" label={texts.close} onClick={onClose} />}
      </div>
      <Transcript state={state} suggestions={suggestions} />
      <div class="footer">
        <Notice state={state} />
        {state.voice && <VoiceBar voice={state.voice} />}
        <Composer busy={busy} author={state.sessionId && (isGuest ? "guest" : state.sessionId)}>
          {hasVoice && isSecureContext && !busy && !state.voice && !state.handoff && (
            <IconButton
              icon="mic"
              label={texts.talk}
              disabled={connection !== "open"}
              onClick={() => (void conversation.talk(), refocus())}
            />
          )}
        </Composer>
      </div>
      <Announcer view={state} />
    </section>
  );
}

function Notice({ state: { connection, error, problem, items, handoff } }: { state: ChatState }): VNode | null {
  const { conversation, texts, refocus } = useSetup();
  const alert = (text: string, action: string, act: () => void): VNode => (
    <p class="notice tone-bad" role="alert">
      <bdi>{text}</bdi>
      <button type="button" class="link" onClick={() => (act(), refocus())}>
        {action}
      </button>
    </p>
  );
  if (connection === "failed")
    return alert(explain(error, texts) ?? texts.unavailable, texts.retry, () => conversation.reconnect());
  if (problem) return alert(explain(problem, texts) ?? texts.actionFailed, texts.dismiss, () => conversation.dismiss());
  const isCatchingUp = connection === "reconnecting" && Boolean(items?.length);
  if (!isCatchingUp && !handoff) return null;
  return (
    <p class={isCatchingUp ? "notice tone-warn" : "notice"}>
      <bdi>{isCatchingUp ? texts.reconnectingHint : texts.handedOff}</bdi>
    </p>
  );
}

import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useSetup } from "./context.ts";
import type { Draft } from "./draft.ts";
import { IconButton } from "./icons.tsx";

/** Enter and Esc belong to an input method editor while it composes. Safari shows that only in the key code. */
export function isComposing(event: KeyboardEvent): boolean {
  return event.isComposing || (event as { keyCode: number }).keyCode === 229;
}

interface ComposerProps {
  busy: boolean;
  /** Another user or conversation has another draft. */
  draft: Draft;
  children?: ComponentChildren;
}

export function Composer({ busy, draft, children }: ComposerProps): VNode {
  const { conversation, texts, refocus } = useSetup();
  const [, redraw] = useState({});
  const setDraft = (text: string): void => ((draft.text = text), redraw({}));
  const field = useRef<HTMLTextAreaElement>(null);
  const hasText = draft.text.trim() !== "";

  useLayoutEffect(() => {
    if (!field.current) return;
    field.current.style.height = "";
    if (draft.text) field.current.style.height = `${field.current.scrollHeight}px`;
  }, [draft.text]);

  function send(): void {
    const text = field.current?.value.trim();
    if (!text) return;
    conversation.send(text);
    setDraft("");
    field.current?.focus();
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return;
    event.preventDefault();
    send();
  }

  return (
    <div class="composer" part="composer">
      <textarea
        ref={field}
        rows={1}
        dir="auto"
        enterkeyhint="send"
        aria-label={texts.message}
        placeholder={busy ? texts.placeholderBusy : texts.placeholder}
        value={draft.text}
        onInput={(event) => setDraft(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      {children}
      {/* Stop goes before Send, so that a double click on Send does not land on it. */}
      {busy && (
        <IconButton icon="stop" label={texts.stop} class="stop" onClick={() => (conversation.stop(), refocus())} />
      )}
      <IconButton icon="send" label={texts.send} class="primary" disabled={!hasText} onClick={send} />
    </div>
  );
}

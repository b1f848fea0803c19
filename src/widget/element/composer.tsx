import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useSetup } from "./context.ts";
import { IconButton } from "./icons.tsx";

/** Enter and Esc belong to an input method editor while it composes. Safari shows that only in the key code. */
export function isComposing(event: KeyboardEvent): boolean {
  return event.isComposing || (event as { keyCode: number }).keyCode === 229;
}

interface ComposerProps {
  busy: boolean;
  /** Who is writing, when that is known. A draft is not left for the next person. */
  author: string | undefined;
  children?: ComponentChildren;
}

export function Composer({ busy, author, children }: ComposerProps): VNode {
  const { conversation, texts, refocus } = useSetup();
  const [draft, setDraft] = useState("");
  const field = useRef<HTMLTextAreaElement>(null);
  const hasText = draft.trim() !== "";
  const lastAuthor = useRef(author);

  useLayoutEffect(() => {
    if (author === undefined) return;
    if ((lastAuthor.current ?? author) !== author) setDraft("");
    lastAuthor.current = author;
  }, [author]);

  useLayoutEffect(() => {
    if (!field.current) return;
    field.current.style.height = "";
    if (draft) field.current.style.height = `${field.current.scrollHeight}px`;
  }, [draft]);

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
        value={draft}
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

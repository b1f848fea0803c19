import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { AttachButton, Attached } from "./attach.tsx";
import { useSetup } from "./context.ts";
import type { Draft } from "./draft.ts";
import { IconButton } from "./icons.tsx";
import { withText } from "./content.ts";
import { onEnter } from "./keys.ts";

interface ComposerProps {
  busy: boolean;
  /** Nothing is sent while nobody is signed in, as there is no telling whose message it would become. */
  isSignedOut: boolean;
  /** Another user or conversation has another draft. */
  draft: Draft;
  children?: ComponentChildren;
}

export function Composer({ busy, isSignedOut, draft, children }: ComposerProps): VNode {
  const { conversation, texts, canAttach, refocus } = useSetup();
  const [, setVersion] = useState({});
  const redraw = (): void => setVersion({});
  const field = useRef<HTMLTextAreaElement>(null);
  const hasContent = draft.text.trim() !== "" || draft.files.length > 0;
  const placeholder = busy ? texts.placeholderBusy : texts.placeholder;

  useLayoutEffect(() => {
    if (!field.current) return;
    field.current.style.height = "";
    if (draft.text) field.current.style.height = `${field.current.scrollHeight}px`;
  }, [draft.text]);

  function send(): void {
    if (isSignedOut) return;
    // The message waits for its files. If one is refused, the user decides whether it goes without.
    if (draft.reading)
      return void draft.reading.then(() => conversation.visitor.draft === draft && !draft.refusals.length && send());
    const { files } = draft;
    const text = draft.text.trim();
    if (!text && files.length === 0) return;
    conversation.send(withText(files, text));
    draft.update({ text: "", files: [], lostFiles: [], refusals: [] });
    redraw();
    field.current?.focus();
  }

  return (
    <>
      <Attached draft={draft} onChange={redraw} />
      <div class="composer" part="composer">
        {canAttach && <AttachButton draft={draft} onChange={redraw} />}
        <div class="composer-field" data-placeholder={placeholder}>
          <textarea
            ref={field}
            rows={1}
            dir="auto"
            enterkeyhint="send"
            aria-label={texts.message}
            placeholder={placeholder}
            value={draft.text}
            onInput={(event) => (draft.update({ text: event.currentTarget.value }), redraw())}
            onKeyDown={onEnter(send)}
          />
        </div>
        {children}
        {/* Stop goes before Send, so that a double click on Send does not land on it. */}
        {busy && (
          <IconButton icon="stop" label={texts.stop} class="stop" onClick={() => (conversation.stop(), refocus())} />
        )}
        <IconButton
          icon="send"
          label={texts.send}
          class="primary"
          disabled={!hasContent || isSignedOut}
          onClick={send}
        />
      </div>
    </>
  );
}

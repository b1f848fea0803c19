// Going back in a conversation: editing a message, or asking for another answer. Neither undoes what has been done.
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Call, RunInput, ViewItem } from "../../client/index.ts";
import { neverStarted } from "../../protocol/calls.ts";
import { Calls } from "./call-card.tsx";
import { callsOf } from "./calls.ts";
import { useSetup } from "./context.ts";
import { Icon } from "./icons.tsx";
import { filesOf, textOf, withText } from "./content.ts";
import { onEnter, onEscape } from "./keys.ts";

/** The calls from this entry on that took effect or may yet, including those that have since been undone. */
export function effectsFrom(items: ViewItem[], id: string): Call[] {
  return items
    .slice(items.findIndex((item) => item.id === id))
    .flatMap(({ run }) => (run ? callsOf(run) : []))
    .filter((call) => !call.readOnly && !call.settlement?.effect && !neverStarted(call));
}

export function stillStands({ undo }: Call): boolean {
  return undo?.state !== "done";
}

interface RewindProps {
  id: string;
  effects: Call[];
  /** The conversation cannot go back just now. */
  isLocked: boolean;
  onClose: () => void;
}

export function Editor({ input, ...props }: RewindProps & { input: RunInput }): VNode {
  const { texts } = useSetup();
  const [text, setText] = useState(textOf(input));
  const edited = withText(input, text.trim());

  return (
    <RewindForm
      {...props}
      isLocked={props.isLocked || !edited}
      input={edited}
      label={texts.edit}
      action={texts.sendEdit}
    >
      <textarea
        rows={Math.min(8, text.split("\n").length + 1)}
        dir="auto"
        aria-label={texts.editedMessage}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onKeyDown={onEnter(({ form }) => form?.requestSubmit())}
      />
      {filesOf(input).map((part) => (
        <p class="outcome">
          <Icon name="clip" />
          <bdi>{("filename" in part && part.filename) || texts.file}</bdi>
        </p>
      ))}
    </RewindForm>
  );
}

interface FormProps extends RewindProps {
  label: string;
  action: string;
  input?: RunInput;
  children?: ComponentChildren;
}

export function RewindForm({ id, effects, isLocked, onClose, label, action, input, children }: FormProps): VNode {
  const { conversation, texts, refocus } = useSetup();
  const form = useRef<HTMLFormElement>(null);
  const [warns] = useState(() => effects.some(stillStands));
  const close = (): void => (onClose(), refocus());

  useLayoutEffect(() => {
    const field = form.current?.querySelector("textarea");
    field?.setSelectionRange(field.value.length, field.value.length);
    (field ?? form.current)?.focus();
  }, []);

  function onSubmit(event: Event): void {
    // A card in the warning may have a form of its own.
    if (event.target !== form.current) return;
    event.preventDefault();
    if (isLocked) return;
    conversation.replace(id, input);
    close();
  }

  return (
    <form
      ref={form}
      class="rewind"
      part="rewind"
      aria-label={label}
      tabIndex={-1}
      onSubmit={onSubmit}
      onKeyDown={onEscape(close)}
    >
      {children}
      {(warns || effects.some(stillStands)) && (
        <>
          <p class="outcome tone-warn" role="alert">
            <Icon name="alert" />
            <bdi>{texts.alreadyHappened}</bdi>
          </p>
          <Calls calls={effects} />
        </>
      )}
      <div class="actions">
        <button type="button" onClick={close}>
          {texts.cancel}
        </button>
        <button type="submit" class="primary" disabled={isLocked}>
          {action}
        </button>
      </div>
    </form>
  );
}

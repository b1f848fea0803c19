// Small pieces that several screens share.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Usage } from "../../client/index.ts";
import { count, dollars, type Status } from "../timeline/words.ts";
import { capitalized, exactTime, relativeTime } from "./format.ts";
import { type Action, useAction } from "./requests.ts";
import { Problem } from "./states.tsx";

/** A screen's heading. It takes the focus when the screen opens, so that a screen reader announces the screen. */
export function Heading(props: { title: string; about?: ComponentChildren; children?: ComponentChildren }): VNode {
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => heading.current?.focus({ preventScroll: true }), []);
  return (
    <div class="heading">
      <div>
        <h1 ref={heading} tabIndex={-1}>
          <bdi>{props.title}</bdi>
        </h1>
        <div class="about">{props.about}</div>
      </div>
      {props.children}
    </div>
  );
}

export function Badge({ status: [label, tone] }: { status: Status }): VNode {
  return <span class={`badge tone-${tone}`}>{capitalized(label)}</span>;
}

export function Time({ at }: { at: string }): VNode {
  const [, redraw] = useState({});
  useEffect(() => {
    const timer = setInterval(() => redraw({}), 30_000);
    return () => clearInterval(timer);
  }, []);
  return (
    <time dateTime={at} title={exactTime(at)}>
      {relativeTime(at)}
    </time>
  );
}

/** Named figures, side by side. One that has no value is left out. */
export function Facts({
  facts,
  class: kind = "facts",
}: {
  facts: Record<string, ComponentChildren>;
  class?: string;
}): VNode {
  const known = Object.entries(facts).filter(([, value]) => value !== undefined);
  return (
    <dl class={kind}>
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function usageFacts({ inputTokens, outputTokens, cost, complete }: Usage): Record<string, string | undefined> {
  const more = complete ? "" : "+";
  return {
    "Input tokens": count(inputTokens) + more,
    "Output tokens": count(outputTokens) + more,
    Cost: cost === undefined ? undefined : dollars(cost) + more,
  };
}

interface ButtonProps {
  action: Action;
  request: () => Promise<unknown>;
  class?: string;
  "aria-label"?: string;
  children: ComponentChildren;
}

/** A button that makes a request. It is never `disabled`, which would drop the focus. */
export function ActionButton({ action, request, ...props }: ButtonProps): VNode {
  return <button type="button" aria-disabled={action.isBusy} onClick={() => action.run(request)} {...props} />;
}

/** The values of a form's fields, by name. */
export type Fields = Partial<Record<string, string>>;

export function fieldsOf(event: SubmitEvent): Fields {
  event.preventDefault();
  return Object.fromEntries(new FormData(event.currentTarget as HTMLFormElement)) as Fields;
}

interface ConfirmProps {
  /** The words on the button that opens the dialog. */
  label: string;
  class?: string;
  title: string;
  /** The words on the button that goes ahead. */
  confirm: string;
  isDangerous?: boolean;
  request: (fields: Fields) => Promise<unknown>;
  children: ComponentChildren;
}

/** A button that asks first, in a dialog that may have fields. The dialog stays open until the request has worked. */
export function Confirm(props: ConfirmProps): VNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" class={props.class} aria-haspopup="dialog" onClick={() => setOpen(true)}>
        {props.label}
      </button>
      {isOpen && <Dialog {...props} onClose={() => setOpen(false)} />}
    </>
  );
}

function Dialog({
  title,
  confirm,
  isDangerous,
  request,
  children,
  onClose,
}: ConfirmProps & { onClose: () => void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const action = useAction();
  const id = useId();
  const close = (): void => dialog.current?.close();
  useLayoutEffect(() => dialog.current?.showModal(), []);

  function onSubmit(event: SubmitEvent): void {
    const fields = fieldsOf(event);
    action.run(() => request(fields).then(close));
  }

  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <form class="stack" onSubmit={onSubmit}>
        <h2 id={id}>{title}</h2>
        {children}
        <Problem error={action.error} />
        <div class="buttons end">
          <button type="button" onClick={close}>
            Cancel
          </button>
          <button class={isDangerous ? "primary danger" : "primary"} aria-disabled={action.isBusy}>
            {confirm}
          </button>
        </div>
      </form>
    </dialog>
  );
}

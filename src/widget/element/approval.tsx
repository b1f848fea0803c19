import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Call } from "../../client/index.ts";
import { decisionOf } from "../../protocol/calls.ts";
import type { DecideBody } from "../../protocol/commands.ts";
import { isComposing } from "./keys.ts";
import { useSetup, useSubmit } from "./context.ts";
import { Value } from "./value.tsx";

export function Approval({ call, showsInput }: { call: Call; showsInput: boolean }): VNode {
  const { texts } = useSetup();
  const [denying, setDenying] = useState(false);
  const [sent, submit] = useSubmit();
  const reason = useRef<HTMLInputElement>(null);
  const denyButton = useRef<HTMLButtonElement>(null);
  const decide = (body: DecideBody): void => submit((client) => client.decide(call.id, body));
  useLayoutEffect(() => reason.current?.focus(), [denying]);

  function deny(event: Event): void {
    event.preventDefault();
    if (denying) decide({ decision: decisionOf(false, reason.current?.value.trim()) });
    else setDenying(true);
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (!denying || event.key !== "Escape" || isComposing(event)) return;
    event.preventDefault();
    event.stopPropagation();
    denyButton.current?.focus();
    setDenying(false);
  }

  // Each button keeps its element across the two steps, so the keyboard keeps its place.
  return (
    <form class="call-form" onSubmit={deny} onKeyDown={onKeyDown}>
      {showsInput && <Value tool={call.tool} value={call.input} isExact />}
      {denying && (
        <input ref={reason} dir="auto" maxLength={2000} aria-label={texts.reason} placeholder={texts.reason} />
      )}
      <fieldset class="actions" disabled={sent}>
        <button ref={denyButton} type="submit" class={denying ? "danger" : ""}>
          {texts.deny}
        </button>
        <button
          type="button"
          class={denying ? "" : "primary"}
          onClick={() => (denying ? setDenying(false) : decide({ decision: true, shownInput: call.input }))}
        >
          {denying ? texts.back : texts.approve}
        </button>
      </fieldset>
    </form>
  );
}

import type { VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Client } from "../../../client/index.ts";
import { newRunId } from "../../../client/operations.ts";
import { isComposing } from "../../../widget/element/keys.ts";
import { useAccount } from "../account.ts";
import { useAction } from "../requests.ts";
import { Problem } from "../states.tsx";

/** Unsent replies, by person and conversation. They outlast a visit to another screen, and signing in again. */
const drafts = new Map<string, string>();
/** The same draft goes under the same id, so sending again after a lost answer adds no second message. */
const unconfirmed = new Map<string, { id: string; content: string }>();
/** Redraws the field on show, which need not be the one that a reply was sent from. */
let redrawField: (() => void) | undefined;

/** A person's reply. What they have typed stays if a colleague hands the chat back meanwhile. */
export function Reply({ client, isHandedOff }: { client: Client; isHandedOff: boolean }): VNode | null {
  const { tenant, subject } = useAccount();
  const draftKey = `${tenant}/${subject}/${client.sessionId}`;
  const text = drafts.get(draftKey) ?? "";
  const [, redraw] = useState({});
  useLayoutEffect(() => void (redrawField = () => redraw({})), []);
  function setText(latest: string): void {
    drafts.set(draftKey, latest);
    // What is written into an empty field is a new reply, even with the same words.
    if (!latest) unconfirmed.delete(draftKey);
    redrawField?.();
  }
  const action = useAction();
  if (!isHandedOff && !text) return null;

  function send(event: Event): void {
    event.preventDefault();
    const content = text.trim();
    if (!content) return;
    action.run(async () => {
      if (!isHandedOff) throw new Error("The chat has been handed back. Take over again to send this.");
      const earlier = unconfirmed.get(draftKey);
      const message = earlier?.content === content ? earlier : { id: newRunId(), content };
      unconfirmed.set(draftKey, message);
      await client.appendMessages({ messages: [{ ...message, role: "assistant", author: subject }] });
      unconfirmed.delete(draftKey);
      const latest = drafts.get(draftKey) ?? "";
      setText(latest.startsWith(text) ? latest.slice(text.length) : latest);
    });
  }

  return (
    <form class="reply" onSubmit={send}>
      <textarea
        aria-label="Reply"
        placeholder={`Reply as ${subject}`}
        rows={2}
        dir="auto"
        value={text}
        onInput={({ currentTarget }) => setText(currentTarget.value)}
        onKeyDown={(event) => event.key === "Enter" && !event.shiftKey && !isComposing(event) && send(event)}
      />
      <button class="primary" aria-disabled={action.isBusy}>
        Send
      </button>
      <Problem error={action.error} />
    </form>
  );
}

import type { VNode } from "preact";
import { SignedOut } from "./access.ts";
import type { ChatState } from "./chat-state.ts";
import { useSetup } from "./context.ts";
import { explain } from "./explain.ts";

/** The one thing that the user most needs to know of the chat as a whole, and what they can do about it. */
export function Notice({ state }: { state: ChatState }): VNode | null {
  const { conversation, texts } = useSetup();
  const { connection, error, problem, items = [], outbox, handoff } = state;
  const retry = { label: texts.retry, act: () => conversation.visitor.reconnect() };

  if (error instanceof SignedOut) return <Line tone="warn" text={texts.signedOut} action={retry} isAlert />;
  if (connection === "failed")
    return <Line tone="bad" text={explain(error, texts) ?? texts.unavailable} action={retry} isAlert />;
  if (problem) {
    const dismiss = { label: texts.dismiss, act: () => conversation.dismiss() };
    return <Line tone="bad" text={explain(problem, texts) ?? texts.actionFailed} action={dismiss} isAlert />;
  }
  if (connection === "reconnecting")
    return <Line tone="warn" text={items.length > 0 ? texts.reconnectingHint : texts.cannotConnect} />;
  if (handoff) return <Line text={texts.handedOff} />;
  if (outbox.length > 0 || items.at(-1)?.run?.result?.stopReason !== "budget") return null;
  // If even the first message was over the limit, it is not this conversation's own.
  if (!conversation.conversations || items.length === 1) return <Line text={texts.budgetHint} />;
  return (
    <Line text={texts.budgetNewHint} action={{ label: texts.startNew, act: () => void conversation.startNew() }} />
  );
}

interface LineProps {
  text: string;
  tone?: "warn" | "bad";
  action?: { label: string; act: () => void };
  isAlert?: boolean;
}

function Line({ text, tone, action, isAlert }: LineProps): VNode {
  const { refocus } = useSetup();
  return (
    <p class={tone ? `notice tone-${tone}` : "notice"} role={isAlert ? "alert" : undefined}>
      <bdi>{text}</bdi>
      {action && (
        <button type="button" class="link" onClick={() => (action.act(), refocus())}>
          {action.label}
        </button>
      )}
    </p>
  );
}

import type { VNode } from "preact";
import { useSetup } from "./context.ts";

/** The button stays enabled, since the user may close the login's window and want another. */
export function Connect({ callId, server }: { callId: string; server: string }): VNode {
  const { conversation, texts } = useSetup();
  return (
    <div class="call-form">
      <p>
        <bdi>{texts.logInTo.replace("{server}", () => server)}</bdi>
      </p>
      <div class="actions">
        <button
          type="button"
          class="primary"
          onClick={() => void conversation.attempt((client) => client.logIn(callId))}
        >
          {texts.connect}
        </button>
      </div>
    </div>
  );
}

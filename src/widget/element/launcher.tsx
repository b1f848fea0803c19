import type { VNode } from "preact";
import { useSetup } from "./context.ts";
import { Icon } from "./icons.tsx";

export function Launcher({ isOpen, unread, onClick }: { isOpen: boolean; unread: number; onClick: () => void }): VNode {
  const { texts } = useSetup();
  return (
    <>
      <button
        type="button"
        class="launcher primary"
        part="launcher"
        aria-label={isOpen ? texts.close : texts.open}
        aria-expanded={isOpen}
        aria-describedby="unread"
        onClick={onClick}
      >
        <Icon name={isOpen ? "chevron" : "chat"} />
      </button>
      {unread > 0 && (
        <span class="badge" part="badge" aria-hidden="true">
          {unread}
        </span>
      )}
      <span id="unread" class="hidden" aria-live="polite">
        {unread > 0 && texts.unread.replace("{count}", `${unread}`)}
      </span>
    </>
  );
}

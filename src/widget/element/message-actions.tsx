import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { RunView, ViewItem } from "../../client/index.ts";
import { useSetup } from "./context.ts";
import { IconButton } from "./icons.tsx";

const COPIED_MS = 2000;

export function CopyButton({ text }: { text: string }): VNode | null {
  const { conversation, texts } = useSetup();
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    const timer = copied ? setTimeout(() => setCopied(false), COPIED_MS) : undefined;
    return () => clearTimeout(timer);
  }, [copied]);
  // A page on plain HTTP has no clipboard.
  if (!text || !isSecureContext) return null;
  const copy = (): Promise<void> => navigator.clipboard.writeText(text).then(() => setCopied(true));
  return (
    <IconButton
      icon={copied ? "check" : "copy"}
      label={copied ? texts.copied : texts.copyReply}
      onClick={() => void conversation.try(copy)}
    />
  );
}

/** Pressing the chosen thumb again takes the rating back. */
export function Thumbs({ run: { id, feedback } }: { run: RunView }): VNode {
  const { conversation, texts } = useSetup();
  const thumb = (rating: "up" | "down", label: string): VNode => {
    const isChosen = feedback?.rating === rating;
    const rate = (): void =>
      void conversation.attempt((client) => client.setFeedback(id, { rating: isChosen ? null : rating }));
    return (
      <IconButton icon="thumb" class={`quiet rate-${rating}`} label={label} aria-pressed={isChosen} onClick={rate} />
    );
  };
  return (
    <>
      {thumb("up", texts.rateUp)}
      {thumb("down", texts.rateDown)}
    </>
  );
}

export function Versions({ item: { id, siblings }, isLocked }: { item: ViewItem; isLocked: boolean }): VNode | null {
  const { conversation, texts } = useSetup();
  const index = siblings.indexOf(id);
  if (siblings.length < 2) return null;
  // A disabled button would lose the keyboard's focus at the first and the last version.
  const arrow = (kind: string, label: string, target: string | undefined): VNode => (
    <IconButton
      icon="chevron"
      class={`quiet ${kind}`}
      label={label}
      aria-disabled={isLocked || !target}
      onClick={() => void (isLocked || (target && conversation.attempt((client) => client.select({ id: target }))))}
    />
  );
  return (
    <span class="versions">
      {arrow("previous", texts.previousVersion, siblings[index - 1])}
      <bdi aria-live="polite">
        {index + 1}/{siblings.length}
      </bdi>
      {arrow("next", texts.nextVersion, siblings[index + 1])}
    </span>
  );
}

// What someone said: a run's input, or an appended message.
import type { ComponentChildren, VNode } from "preact";
import type { Client, Message, RunInput, RunView } from "../../../client/index.ts";
import { textOf } from "../../../widget/element/content.ts";
import { Link, Markdown } from "../../../widget/element/markdown.tsx";
import { Value } from "../calls/value.tsx";
import { download } from "../download.ts";
import { ActionButton, Time } from "../parts.tsx";
import { useAction } from "../requests.ts";
import { Problem } from "../states.tsx";

interface SaidProps {
  kind: "user" | "agent" | "staff" | "note";
  who: string;
  at?: string;
  children: ComponentChildren;
}

export function Said({ kind, who, at, children }: SaidProps): VNode {
  return (
    <div class={`said by-${kind}`}>
      <p class="who">
        <bdi>{who}</bdi> {at && <Time at={at} />}
      </p>
      <div class="words" dir="auto">
        {children}
      </div>
    </div>
  );
}

/** A line that tells a run from the others. */
export function inputOf({ input, trigger, live }: RunView): string {
  if (trigger) return trigger.type === "call" ? "Follow-up to a call" : "Scheduled run";
  return live ? "Voice conversation" : textOf(input);
}

/** A message's parts. Only a reply is read as Markdown: what a user typed is shown as they typed it. */
export function Content(props: { client: Client; content: RunInput | Message["content"]; isReply?: boolean }): VNode {
  const { client, content, isReply } = props;
  const parts = typeof content === "string" ? [{ type: "text", text: content } as const] : content;
  return (
    <>
      {parts.map((part) => {
        if (part.type === "text") return isReply ? <Markdown text={part.text} /> : <p class="plain">{part.text}</p>;
        if (part.type === "image") return <Attachment client={client} link={part.image} name="Image" />;
        if (part.type === "file")
          return <Attachment client={client} link={part.data} name={part.filename ?? part.mediaType} />;
        if (part.type === "tool-call") return <Value name={`Call to ${part.toolName}`} value={part.input} />;
        return part.type === "tool-result" ? <Value name={`Result of ${part.toolName}`} value={part.output} /> : null;
      })}
    </>
  );
}

/** A stored file is saved and never opened, and one that is elsewhere is only linked to. */
export function Attachment({ client, link, name }: { client: Client; link: unknown; name: string }): VNode {
  const action = useAction();
  const address = typeof link === "string" ? link : "";
  if (!address.startsWith("/v1/sessions/"))
    return (
      <p>
        <Link href={/^https?:/.test(address) ? address : ""}>{name}</Link>
      </p>
    );
  return (
    <div>
      <ActionButton action={action} request={async () => download(name, await client.getFile(address))}>
        Download <bdi>{name}</bdi>
      </ActionButton>
      <Problem error={action.error} />
    </div>
  );
}

export function Appended({
  client,
  message: { role, author, at, content },
}: {
  client: Client;
  message: Message;
}): VNode {
  const names = { user: "User", assistant: "Agent", note: "Note from the app", tool: "Tool" };
  const kind = role === "user" ? "user" : role !== "assistant" ? "note" : author ? "staff" : "agent";
  return (
    <Said kind={kind} who={author ?? names[role]} at={at}>
      {content.length === 0 && <p class="quiet">This needs the inspect scope.</p>}
      <Content client={client} content={content} isReply={role === "assistant"} />
    </Said>
  );
}

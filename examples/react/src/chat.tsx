import { useBelayChat } from "belay-agents/react";
import { useRef, useState } from "react";
import { connection, type Message } from "./belay.ts";
import { Part, textOf } from "./part.tsx";

interface Props {
  sessionId: string;
  draft: string;
  setDraft: (text: string) => void;
}

export function Chat({ sessionId, draft, setDraft }: Props) {
  const chat = useBelayChat<Message>({ ...connection, sessionId, onError: reopenEdit });
  const editUnderWay = useRef<{ id: string; text: string }>(undefined);
  const [editedId, setEditedId] = useState<string>();
  const [editedText, setEditedText] = useState("");
  const [text, setText] = editedId ? [editedText, setEditedText] : [draft, setDraft];

  function edit(message?: Message) {
    setEditedId(message?.id);
    setEditedText(message ? textOf(message.parts) : "");
  }

  // When an edit fails, the chat brings the old message back, so the new text would be lost.
  function reopenEdit() {
    if (!editUnderWay.current) return;
    setEditedId(editUnderWay.current.id);
    setEditedText(editUnderWay.current.text);
  }

  function send() {
    if (!text.trim()) return;
    const sent = (editUnderWay.current = editedId ? { id: editedId, text } : undefined);
    void chat.sendMessage({ text, messageId: editedId }).finally(() => {
      if (editUnderWay.current === sent) editUnderWay.current = undefined;
    });
    setText("");
    edit(undefined);
  }

  return (
    <>
      <div className="scroller" tabIndex={0} role="log" aria-label="Messages">
        <div className="messages">
          {chat.hasOlder && <button onClick={() => void chat.loadOlder()}>Earlier messages</button>}
          {!chat.isLoading && !chat.error && !chat.messages.length && (
            <p className="hint">Ask for a refund, or for an export of your orders.</p>
          )}
          {chat.messages.map((message) => (
            <article key={message.id} className={message.role}>
              {message.metadata?.author && <strong>{message.metadata.author}</strong>}
              {message.parts.map((part, index) => (
                <Part key={index} part={part} decide={chat.addToolApprovalResponse} />
              ))}
              <div className="actions">
                {message.metadata?.stopReason === "cancelled" && <small>Stopped</small>}
                {message.role === "user" && <button onClick={() => edit(message)}>Edit</button>}
                {message.metadata?.stopReason && (
                  <button onClick={() => void chat.regenerate({ messageId: message.id })}>Regenerate</button>
                )}
              </div>
            </article>
          ))}
        </div>
      </div>
      <p role="status" className="hint">
        {chat.connection === "reconnecting" ? "Reconnecting…" : chat.handoff && "A member of our staff will reply."}
      </p>
      {chat.error && <p role="alert">{chat.error.message}</p>}
      <form onSubmit={(event) => (event.preventDefault(), send())}>
        <input
          key={editedId}
          autoFocus
          aria-label="Message"
          placeholder="Message"
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        <button className="primary">{editedId ? "Save" : "Send"}</button>
        {editedId && (
          <button type="button" onClick={() => edit(undefined)}>
            Cancel
          </button>
        )}
        {chat.isRunning && (
          <button type="button" onClick={() => void chat.stop()}>
            Stop
          </button>
        )}
      </form>
    </>
  );
}

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { RunInput, RunView, ViewItem } from "../../client/index.ts";
import { Appended } from "./appended.tsx";
import { useSetup } from "./context.ts";
import { IconButton, Icon } from "./icons.tsx";
import { replyIn } from "./content.ts";
import { CopyButton, Thumbs, Versions } from "./message-actions.tsx";
import { Editor, effectsFrom, RewindForm, stillStands } from "./rewind.tsx";
import { Turn, UserMessage, wasRemoved } from "./turn.tsx";

interface EntryProps {
  item: ViewItem;
  stopping: boolean;
  /** The conversation cannot go back or switch versions just now. */
  isLocked: boolean;
}

/** A run or an appended message, with what the user can do to it. */
export function Entry({ item, stopping, isLocked }: EntryProps): VNode | null {
  const { conversation, texts, refocus } = useSetup();
  const [form, setForm] = useState<{ kind: "edit" | "regenerate"; id: string }>();
  const { id, run, message } = item;
  if (run && wasRemoved(run)) return <Removed input={run.input} />;
  if (!isShown(item)) return null;

  const input = inputOf(item);
  const mayReplace = input && !run?.unstarted && conversation.isOwn(run ? run.callerId : message.author);
  const open = form?.id === id ? form.kind : undefined;
  const effects = (): ReturnType<typeof effectsFrom> => effectsFrom(conversation.state.items ?? [], id);
  const rewind = open && { id, isLocked, effects: effects(), onClose: () => setForm(undefined) };
  const reply = run ? answerOf(run) : replyIn(message).text;
  const hasEnded = run?.status === "ended" && !run.unstarted && !run.result?.handedOff;

  function regenerate(): void {
    if (effects().some(stillStands)) return setForm({ kind: "regenerate", id });
    conversation.replace(id);
    refocus();
  }

  return (
    <div class="turn">
      {input && rewind && open === "edit" && <Editor input={input} {...rewind} />}
      {input && open !== "edit" && (
        <div class="sent">
          <UserMessage input={input} />
          <div class="message-actions" part="actions">
            {mayReplace && (
              <IconButton
                icon="edit"
                label={texts.edit}
                disabled={isLocked}
                onClick={() => setForm({ kind: "edit", id })}
              />
            )}
            <Versions item={item} isLocked={isLocked} />
          </div>
        </div>
      )}
      {/* An approval must not overtake a stop that is still on its way. */}
      <fieldset role="none" disabled={stopping}>
        {run ? <Turn run={run} stopping={stopping} /> : <Appended message={message} />}
      </fieldset>
      {rewind && open === "regenerate" && (
        <RewindForm {...rewind} label={texts.regenerate} action={texts.regenerateAnyway} />
      )}
      {(run ? hasEnded : reply) && !open && (
        <div class="message-actions" part="actions">
          <CopyButton text={reply} />
          {run && mayReplace && (
            <IconButton icon="again" label={texts.regenerate} disabled={isLocked} onClick={regenerate} />
          )}
          {run && reply && <Thumbs run={run} />}
          {!input && <Versions item={item} isLocked={isLocked} />}
        </div>
      )}
    </div>
  );
}

/** A follow-up or a scheduled run shows once it starts. Notes and tools' results are for the model alone. */
function isShown({ run, message }: ViewItem): boolean {
  if (run) return !run.trigger || (run.status !== "queued" && !run.unstarted);
  const { text, files } = replyIn(message);
  return message.role === "user" || text.trim() !== "" || files.length > 0;
}

/** What the user wrote, if a user wrote the entry. */
export function inputOf({ run, message }: ViewItem): RunInput | undefined {
  if (run) return run.trigger || run.live ? undefined : run.input;
  return message.role === "user" ? (message.content as RunInput) : undefined;
}

function answerOf({ rounds }: RunView): string {
  return rounds.flatMap(({ text }) => text.trim() || []).join("\n\n");
}

function Removed({ input }: { input: RunInput }): VNode {
  const { texts } = useSetup();
  return (
    <div class="turn pending removed">
      <UserMessage input={input} />
      <p part="outcome">
        <Icon name="barred" />
        <bdi>{texts.removed}</bdi>
      </p>
    </div>
  );
}

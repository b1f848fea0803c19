// The files of the message that is being written.
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { pause } from "../../client/pause.ts";
import { DEFAULT_LIMITS } from "../../protocol/limits.ts";
import { Preview } from "./attachment.tsx";
import { type Setup, useSetup } from "./context.ts";
import type { Draft } from "./draft.ts";
import { toPart } from "./files.ts";
import { IconButton } from "./icons.tsx";

interface AttachProps {
  draft: Draft;
  onChange: () => void;
}

/** What is left in a request for its ids, the files' names and some more text. */
const RESERVED_BYTES = 4096;
const ASK_MS = 3000;

/** The button that attaches files. It also takes those that are pasted or dropped anywhere on the panel. */
export function AttachButton({ draft, onChange }: AttachProps): VNode {
  const setup = useSetup();
  const picker = useRef<HTMLInputElement>(null);

  function attach(list: FileList | null | undefined): void {
    const files = [...(list ?? [])];
    // Each batch waits for the one before, whose files take some of the room.
    const reading = Promise.resolve(draft.reading).then(async () => {
      await addFiles(draft, files, setup);
      if (draft.reading === reading) draft.reading = undefined;
      onChange();
    });
    draft.reading = reading;
    draft.update({ pending: [...draft.pending, ...files], refusals: [], lostFiles: [] });
    onChange();
  }

  useLayoutEffect(() => {
    const panel = picker.current!.closest<HTMLElement>(".panel")!;
    function onTransfer(event: Event): void {
      const { types, files } = (event as DragEvent).dataTransfer ?? (event as ClipboardEvent).clipboardData!;
      // Text that is copied from a document or a sheet comes with a picture of itself.
      const isText = event.type === "paste" && types.includes("text/plain") && types.includes("text/html");
      if (!types.includes("Files") || isText) return;
      event.preventDefault();
      panel.toggleAttribute("data-dropping", event.type === "dragover");
      if (files.length > 0 && !event.type.startsWith("drag")) attach(files);
    }
    const listening = new AbortController();
    for (const type of ["paste", "dragover", "dragleave", "drop"]) panel.addEventListener(type, onTransfer, listening);
    return () => listening.abort();
  }, [draft, setup]);

  return (
    <>
      <IconButton icon="clip" label={setup.texts.attach} onClick={() => picker.current?.click()} />
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => (attach(currentTarget.files), (currentTarget.value = ""), setup.refocus())}
      />
    </>
  );
}

async function addFiles(draft: Draft, files: File[], { conversation, texts }: Setup): Promise<void> {
  // If the server cannot be asked now, it has its say when the message is sent.
  const session = await Promise.race([conversation.client?.getSession().catch(() => {}), pause(ASK_MS)]);
  const limit = session?.maxRequestBytes ?? DEFAULT_LIMITS.requestBytes;
  for (const file of files) {
    const used = new Blob([JSON.stringify([draft.text, draft.files])]).size + RESERVED_BYTES;
    // Base64 takes four characters for three bytes.
    await toPart(file, Math.max(0, (limit - used) * 0.75), texts).then(
      (part) => draft.files.push(part),
      (error: Error) => draft.refusals.push(error.message),
    );
    // A draft that is no longer on show may have been erased, or changed since.
    if (conversation.visitor.draft !== draft) return;
    draft.update({ pending: draft.pending.filter((other) => other !== file) });
  }
}

export function Attached({ draft, onChange }: AttachProps): VNode {
  const { texts, refocus } = useSetup();
  const problems = [
    ...draft.lostFiles.map((name) => texts.attachAgain.replace("{name}", () => name)),
    ...draft.refusals,
  ];
  const change = (fields: Parameters<Draft["update"]>[0]): void => (draft.update(fields), onChange(), refocus());
  return (
    <>
      {problems.length > 0 && (
        <p class="notice tone-bad" role="alert">
          <bdi>{problems.join(" ")}</bdi>
          <button type="button" class="link" onClick={() => change({ refusals: [], lostFiles: [] })}>
            {texts.dismiss}
          </button>
        </p>
      )}
      {(draft.files.length > 0 || draft.reading) && (
        <ul class="attached" part="attachments" aria-busy={Boolean(draft.reading)}>
          {draft.files.map((file) => (
            <li key={file}>
              <Preview link={file.data} name={file.filename} isImage={file.mediaType.startsWith("image/")} />
              <IconButton
                icon="close"
                label={texts.removeFile.replace("{name}", () => file.filename)}
                onClick={() => change({ files: draft.files.filter((other) => other !== file) })}
              />
            </li>
          ))}
          {draft.reading && <li>{texts.working}</li>}
        </ul>
      )}
    </>
  );
}

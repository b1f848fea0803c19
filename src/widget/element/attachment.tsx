import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Client } from "../../client/index.ts";
import { useSetup } from "./context.ts";
import { paint } from "./files.ts";
import { Icon } from "./icons.tsx";
import { Link } from "./markdown.tsx";

interface FileProps {
  /** A stored file's link, or the base64 of one that has not been sent yet. */
  link: string;
  name: string;
  isImage: boolean;
}

/** A file in the transcript. A click saves it. It is never opened, as it would run as this page. */
export function Attachment(file: FileProps): VNode {
  const { conversation } = useSetup();
  const { link, name } = file;
  if (/^https?:/i.test(link)) return <Link href={link}>{name}</Link>;
  async function save(): Promise<void> {
    const blob = await read(link, conversation.client);
    const type = /^image\/(png|jpeg|gif|webp)$/.test(blob.type) ? blob.type : "application/octet-stream";
    const href = URL.createObjectURL(new Blob([blob], { type }));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  return (
    <button type="button" class="small attachment" part="attachment" onClick={() => void conversation.try(save)}>
      <Preview key={link} {...file} />
    </button>
  );
}

/** A file's name, and its picture or an icon. A canvas, unlike an `img`, needs no exception in the page's policy. */
export function Preview({ link, name, isImage }: FileProps): VNode {
  const { conversation } = useSetup();
  const canvas = useRef<HTMLCanvasElement>(null);
  const [isDrawn, setDrawn] = useState(false);

  useLayoutEffect(() => {
    if (!isImage) return;
    read(link, conversation.client)
      .then((blob) => createImageBitmap(blob))
      .then((image) => (paint(canvas.current!, image, 480), setDrawn(true)))
      .catch(() => setDrawn(false));
  }, [link, isImage, conversation]);

  return (
    <>
      <canvas ref={canvas} hidden={!isDrawn} />
      {!isDrawn && <Icon name="file" />}
      <bdi>{name}</bdi>
    </>
  );
}

async function read(link: string, client: Client | undefined): Promise<Blob> {
  if (link.startsWith("/v1/sessions/")) return client!.getFile(link);
  return new Blob([Uint8Array.from(atob(link), (byte) => byte.charCodeAt(0))]);
}

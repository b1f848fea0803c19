// From a file that the user has chosen to a part of a message.
import type { Texts } from "./texts.ts";

/** A type, so that it fits `RunInput`. */
export type FilePart = { type: "file"; data: string; mediaType: string; filename: string };

/** Models see no more detail than this many pixels a side, and some refuse an image of more than a few megabytes. */
const PHOTO = { side: 2048, smallestSide: 512, bytes: 3 * 2 ** 20 };

/** `room` is how many bytes the message can still take. It throws an error whose message is for the user. */
export async function toPart(chosen: File, room: number, texts: Texts): Promise<FilePart> {
  const refuse = (text: string): Error => new Error(text.replace("{name}", () => chosen.name));
  const file = await scaledDown(chosen, Math.min(room, PHOTO.bytes)).catch(() => chosen);
  if (file.size > room) throw refuse(texts.fileTooLarge.replace("{size}", formatBytes(room)));
  const data = await toBase64(file);
  if (!data) throw refuse(texts.fileUnreadable);
  return { type: "file", data, mediaType: file.type || "application/octet-stream", filename: file.name };
}

/** A large photo as a smaller JPEG. It rejects if the browser cannot read the image. */
async function scaledDown(file: File, maxBytes: number): Promise<File> {
  // A GIF may move, and an SVG is text.
  if (!/^image\/(?!gif|svg)/.test(file.type)) return file;
  const image = await createImageBitmap(file);
  let [scaled, side] = [file, Math.max(image.width, image.height)];
  if (side <= PHOTO.side && file.size <= maxBytes) return file;
  side = Math.min(side, PHOTO.side);
  do {
    const canvas = new OffscreenCanvas(1, 1);
    paint(canvas, image, side);
    const jpeg = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
    scaled = new File([jpeg], file.name.replace(/(\.\w+)?$/, ".jpg"), jpeg);
    side *= 0.7;
  } while (scaled.size > maxBytes && side >= PHOTO.smallestSide);
  return scaled;
}

/** Sizes the canvas to the image, at most `side` pixels each way, and draws it on white. */
export function paint(canvas: HTMLCanvasElement | OffscreenCanvas, image: ImageBitmap, side: number): void {
  const scale = Math.min(1, side / Math.max(image.width, image.height));
  const width = (canvas.width = Math.round(image.width * scale) || 1);
  const height = (canvas.height = Math.round(image.height * scale) || 1);
  const context = canvas.getContext("2d") as CanvasRenderingContext2D;
  Object.assign(context, { fillStyle: "#fff", imageSmoothingQuality: "high" });
  context.fillRect(0, 0, width, height);
  context.drawImage(image, 0, 0, width, height);
}

/** Empty for an empty file, a folder, or a file that has gone. */
function toBase64(file: File): Promise<string | undefined> {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.addEventListener("loadend", () => resolve((reader.result as string | null)?.split(";base64,")[1]));
    reader.readAsDataURL(file);
  });
}

/** Rounded down, since it names a limit. */
function formatBytes(bytes: number): string {
  const [unit, size] = bytes < 1e6 ? ["kilobyte", 1e3] : ["megabyte", 1e6];
  return (Math.floor((bytes / size) * 10) / 10).toLocaleString(undefined, { style: "unit", unit });
}

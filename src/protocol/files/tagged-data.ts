import type { SharedV4FileData } from "@ai-sdk/provider";
import { convertToBase64 } from "@ai-sdk/provider-utils";

/** Base64 or a URL. A provider's own reference is neither, and reads as empty. */
export function dataOf(file: SharedV4FileData | { type: "url"; url: string }): string {
  if (file.type === "url") return String(file.url);
  if (file.type === "reference") return "";
  return convertToBase64(file.type === "text" ? new TextEncoder().encode(file.text) : file.data);
}

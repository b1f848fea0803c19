// A cursor holds only the place of an item that its reader may see. A forged one moves within the same list.
import { decodeBase64Url, encodeBase64Url } from "hono/utils/encode";
import type * as z from "zod";
import { Refusal } from "../../protocol/errors.ts";

export function encodeCursor(place: (string | number)[]): string {
  return encodeBase64Url(new TextEncoder().encode(JSON.stringify(place)).buffer as ArrayBuffer).replace(/=+$/, "");
}

export function decodeCursor<Place>(cursor: string | undefined, shape: z.ZodType<Place>): Place | undefined {
  try {
    return cursor === undefined
      ? undefined
      : shape.parse(JSON.parse(new TextDecoder().decode(decodeBase64Url(cursor))));
  } catch {
    throw new Refusal("invalid_request", "cursor: Expected the cursor of an earlier page of this list");
  }
}

// A user's input and a sender's metadata, as a client may send them.
import * as z from "zod";
import { dataOf } from "./files/tagged-data.ts";
import { byteLength } from "./json.ts";
import { AnyJson } from "./shapes/basics.ts";
import { InputPart, type RunInput } from "./shapes/input.ts";

/** As an `InputPart`, but a file's data may also be in one of the AI SDK's tagged forms. */
export type SentPart =
  | Exclude<InputPart, { type: "file" }>
  | {
      /** A file, such as a PDF. */
      type: "file";
      /** Base64, a data URL or an http(s) URL, as a string or in a tagged form. */
      data: string | { type: "data"; data: string } | { type: "url"; url: string } | { type: "text"; text: string };
      /** Such as `application/pdf`. */
      mediaType: string;
      /** The name under which the model gets the file. */
      filename?: string;
      /** Passed to the model's provider, by provider name. */
      providerOptions?: InputPart["providerOptions"];
    };

/** The AI SDK's other way to give a file's data. It is stored as the plain one. */
const TaggedData = z.discriminatedUnion(
  "type",
  [
    z.strictObject({ type: z.literal("data"), data: z.string() }),
    z.strictObject({ type: z.literal("url"), url: z.string() }),
    z.strictObject({ type: z.literal("text"), text: z.string() }),
  ],
  "Expected data, url or text. A provider's reference to a file cannot be read, so send the file or its URL",
);
const [text, image, file] = InputPart.options;
export const SentData = z.union([z.string(), TaggedData.transform(dataOf)], "Expected base64 or a URL");
const SentPart = z.discriminatedUnion("type", [text, image, file.extend({ data: SentData })]);
export const SentInput = z.union([z.string(), z.array(SentPart)], "Expected a string or an array of content parts");

export const isBlank = (input: RunInput): boolean =>
  typeof input === "string" ? !input.trim() : input.every((part) => part.type === "text" && !part.text.trim());

export const NotBlankInput = SentInput.refine((input) => !isBlank(input), "Must not be empty");

export const Metadata = AnyJson.refine(
  (value) => byteLength(JSON.stringify(value) ?? "") <= 16 * 1024,
  "Must be at most 16 KiB of JSON",
);

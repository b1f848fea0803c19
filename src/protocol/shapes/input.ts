import * as z from "zod";
import type { Json } from "../json.ts";
import { schemaFor } from "../schema-for.ts";
import { AnyJson } from "./basics.ts";

type ProviderOptions = Record<string, Record<string, Json>>;
const providerOptions = z.record(z.string(), z.record(z.string(), AnyJson)).optional();
const mediaType = z
  .string()
  .regex(/^( *[\w.+-]+(\/[\w.+*-]+)? *(;[ -~]*)?)?$/, "Expected a media type such as image/png");

/** One part of a message. Once it is stored, inline data reads as a link to the file. */
export type InputPart =
  | {
      /** Text. */
      type: "text";
      /** What the user wrote. */
      text: string;
      /** Passed to the model's provider, by provider name. */
      providerOptions?: ProviderOptions;
    }
  | {
      /** An image. */
      type: "image";
      /** Base64, a data URL or an http(s) URL. */
      image: string;
      /** Such as `image/png`. */
      mediaType?: string;
      /** Passed to the model's provider, by provider name. */
      providerOptions?: ProviderOptions;
    }
  | {
      /** A file, such as a PDF. */
      type: "file";
      /** Base64, a data URL or an http(s) URL. */
      data: string;
      /** Such as `application/pdf`. */
      mediaType: string;
      /** The name under which the model gets the file. */
      filename?: string;
      /** Passed to the model's provider, by provider name. */
      providerOptions?: ProviderOptions;
    };
export const InputPart = schemaFor<InputPart>()(
  z.discriminatedUnion("type", [
    z.strictObject({ type: z.literal("text"), text: z.string(), providerOptions }),
    z.strictObject({ type: z.literal("image"), image: z.string(), mediaType: mediaType.optional(), providerOptions }),
    z.strictObject({
      type: z.literal("file"),
      data: z.string(),
      mediaType,
      filename: z.string().optional(),
      providerOptions,
    }),
  ]),
);

/** The message that starts a run: text, or parts with images and files. */
export type RunInput = string | InputPart[];
export const RunInput: z.ZodType<RunInput, RunInput> = schemaFor<RunInput>()(z.union([z.string(), z.array(InputPart)]));

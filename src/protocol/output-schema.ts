// The JSON Schema of a typed answer.
import * as z from "zod";
import type { Json } from "./json.ts";
import { AnyJson } from "./shapes.ts";

const JsonType = z.enum(["object", "array", "string", "number", "integer", "boolean", "null"]);

/** Only the mistakes that would let every answer through are refused. The validator passes over what it cannot judge. */
const Keywords = z.looseObject({
  type: z.union([JsonType, z.array(JsonType)], "Expected a JSON type, such as object").optional(),
  required: z.array(z.string()).optional(),
  get properties() {
    return z.record(z.string(), z.union([z.boolean(), Keywords], "Expected a JSON Schema")).optional();
  },
});

export const OutputSchema = z
  .record(z.string(), AnyJson, "Expected a JSON Schema, which is an object")
  .refine((schema) => JSON.stringify(schema).length <= 100_000, "Must be at most 100,000 characters of JSON")
  .superRefine((schema, context) => {
    for (const { path, message } of Keywords.safeParse(schema).error?.issues ?? [])
      context.addIssue({ code: "custom", path, message });
  });

/** The JSON in a final reply. Models often put it in a code fence, whatever they are told. Throws if there is none. */
export function parseAnswer(text: string): Json {
  const trimmed = text.trim();
  const fenced = /^```[a-z]*\s/i.exec(trimmed);
  return JSON.parse(fenced && trimmed.endsWith("```") ? trimmed.slice(fenced[0].length, -3) : trimmed) as Json;
}

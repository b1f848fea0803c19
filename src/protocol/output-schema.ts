// The JSON Schema of a typed answer.
import { dereference } from "@cfworker/json-schema";
import * as z from "zod";
import { copy, type Json } from "./json.ts";
import { AnyJson } from "./shapes/basics.ts";

const JsonType = z.enum(["object", "array", "string", "number", "integer", "boolean", "null"]);

/** `true` and `false` are schemas too. */
const Schema: z.ZodType = z.lazy(() => z.preprocess((given) => (typeof given === "boolean" ? {} : given), Keywords));
const SchemasByName = z.record(z.string(), Schema);
const Schemas = z.array(Schema);

/** The common keywords. With a wrong value, one would let every answer through, or none. Others are left alone. */
const Keywords = z
  .looseObject(
    {
      type: z.union([JsonType, z.array(JsonType)], "Expected a JSON type, such as object"),
      enum: z.array(z.unknown()),
      $ref: z.string(),
      $defs: SchemasByName,
      definitions: SchemasByName,
      properties: SchemasByName,
      additionalProperties: Schema,
      required: z.array(z.string()),
      // Older drafts give a tuple's items as an array.
      items: z
        .unknown()
        .superRefine((items, context) => check(Array.isArray(items) ? Schemas : Schema, items, context)),
      prefixItems: Schemas,
      allOf: Schemas,
      anyOf: Schemas,
      oneOf: Schemas,
      not: Schema,
      pattern: z.string(),
      minimum: z.number(),
      maximum: z.number(),
      minLength: z.number(),
      maxLength: z.number(),
      minItems: z.number(),
      maxItems: z.number(),
    },
    "Expected a JSON Schema",
  )
  .partial();

export const OutputSchema = z
  .record(z.string(), AnyJson, "Expected a JSON Schema, which is an object")
  .refine((schema) => JSON.stringify(schema).length <= 100_000, {
    error: "Must be at most 100,000 characters of JSON",
    abort: true,
  })
  .superRefine((schema, context) => {
    check(Schema, schema, context);
    const reference = brokenReferenceIn(schema);
    if (reference) context.addIssue(`The $ref ${JSON.stringify(reference)} names no part of this schema`);
  });

/** Reports what is wrong with a value, and leaves the value as it was sent. */
function check(rule: z.ZodType, value: unknown, context: z.RefinementCtx): void {
  for (const { path, message } of rule.safeParse(value).error?.issues ?? []) {
    context.addIssue({ code: "custom", path, message });
  }
}

/** Belay fetches no schema, so a reference to anything outside this one could not be checked. */
function brokenReferenceIn(schema: object): string | undefined {
  try {
    const parts = dereference(copy(schema));
    return Object.values(parts)
      .filter((part) => typeof part === "object")
      .find((part) => typeof part.$ref === "string" && !(part["__absolute_ref__"]! in parts))?.$ref;
  } catch {
    // An id comes twice, as in a part that is inlined twice. The validator copes with that.
    return undefined;
  }
}

/** The JSON in a final reply. Models often put it in a code fence, whatever they are told. Throws if there is none. */
export function parseAnswer(text: string): Json {
  const trimmed = text.trim();
  const fence = trimmed.endsWith("```") && /^```(?:[a-z\d]*\s|json)?/i.exec(trimmed);
  return JSON.parse(fence ? trimmed.slice(fence[0].length, -3) : trimmed) as Json;
}

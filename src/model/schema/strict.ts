import { isObject, type Schema } from "./keywords.ts";

/**
 * Whether a provider would accept the schema for a tool that sets `strict`. Every value must have a type, and every
 * object must refuse unknown fields. With `needsAllRequired`, which is OpenAI's rule, no field may be optional.
 */
export function allowsStrictMode(schema: Schema, needsAllRequired: boolean): boolean {
  const { type, properties = {}, required = [], additionalProperties, items, anyOf = [], allOf = [] } = schema;
  if (!["type", "$ref", "anyOf", "allOf", "enum", "const"].some((keyword) => keyword in schema)) return false;
  if ([type].flat().includes("object")) {
    const hasOptional = Object.keys(properties as Schema).some((name) => !(required as string[]).includes(name));
    if (additionalProperties !== false || (needsAllRequired && hasOptional)) return false;
  }
  const named = [properties, schema.$defs, schema.definitions].filter(isObject).flatMap(Object.values);
  const inner = [...named, items, anyOf, allOf].flat().filter(isObject);
  return inner.every((each) => allowsStrictMode(each, needsAllRequired));
}

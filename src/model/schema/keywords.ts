// Repairs the keywords of a JSON Schema that providers refuse: those of older drafts, and those that are malformed.
// A repair may accept more than the original did, since input is still checked against the original.
import { isRecord } from "../../protocol/json.ts";

export type Schema = Record<string, unknown>;

/** Returns the reference to use in place of the given one, or nothing to drop it. */
export type RefMapper = (ref: string) => string | undefined;

const TYPES = new Set<unknown>(["object", "array", "string", "number", "integer", "boolean", "null"]);
const ONE_SCHEMA = ["not", "if", "then", "else", "contains", "propertyNames"];
const SCHEMA_OR_BOOLEAN = ["additionalProperties", "unevaluatedProperties"];
const SCHEMA_LIST = ["anyOf", "oneOf", "allOf", "prefixItems"];
const SCHEMA_MAP = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
const TEXT = ["description", "title", "format"];
const NUMBER = /^(min|max)(imum|Length|Items|Properties)$|^exclusiveM(in|ax)imum$|^multipleOf$/;

export function isObject(value: unknown): value is Schema {
  return isRecord(value) && !Array.isArray(value);
}

export function repairKeywords(given: unknown, mapRef: RefMapper): Schema {
  if (!isObject(given)) return {};
  const repair = (inner: unknown): Schema => repairKeywords(inner, mapRef);
  const entries = Object.entries(given).map(([name, value]) => [name, repairKeyword(name, value, repair, mapRef)]);
  const schema: Schema = Object.fromEntries(entries.filter(([, value]) => value !== undefined));

  const { type, items, prefixItems, properties, required, propertyNames, pattern } = schema;
  // Anthropic refuses the older form of a tuple, and OpenAI and Google refuse an array with no `items`.
  if (Array.isArray(items) || (!items && [type].flat().includes("array"))) {
    schema.items = anyOf((items ?? prefixItems ?? []) as Schema[]);
    delete schema.additionalItems;
  }
  // Google refuses a required field that is not described.
  if (isObject(properties) && Array.isArray(required)) {
    const missing = (required as string[]).filter((name) => !Object.hasOwn(properties, name));
    schema.properties = { ...properties, ...Object.fromEntries(missing.map((name) => [name, {}])) };
  }
  // OpenAI's package throws for any other type.
  if (isObject(propertyNames) && (propertyNames.type ?? "string") !== "string") delete schema.propertyNames;
  // llama.cpp refuses a pattern that is not anchored at both ends, whichever API it is reached by.
  if (typeof pattern === "string" && !(pattern.startsWith("^") && pattern.endsWith("$"))) {
    schema.description = [schema.description as string | undefined, `Must match /${pattern}/.`]
      .filter(Boolean)
      .join("\n");
    delete schema.pattern;
  }
  return schema;
}

/** A schema that accepts whatever one of these does. With none, it accepts anything. */
export function anyOf(schemas: Schema[]): Schema {
  const distinct = [...new Map(schemas.map((schema) => [JSON.stringify(schema), schema])).values()];
  return distinct.length > 1 ? { anyOf: distinct } : (distinct[0] ?? {});
}

/** The keyword's new value, or nothing to drop it. */
function repairKeyword(name: string, value: unknown, repair: (inner: unknown) => Schema, mapRef: RefMapper): unknown {
  const list = Array.isArray(value) && value.length ? (value as unknown[]) : undefined;
  if (ONE_SCHEMA.includes(name)) return isObject(value) ? repair(value) : undefined;
  if (SCHEMA_OR_BOOLEAN.includes(name)) return typeof value === "boolean" ? value : repair(value);
  if (SCHEMA_LIST.includes(name)) return list?.map(repair);
  if (SCHEMA_MAP.includes(name)) {
    if (!isObject(value)) return undefined;
    return Object.fromEntries(
      Object.entries(value).flatMap(([key, inner]) => (inner === false ? [] : [[key, repair(inner)]])),
    );
  }
  if (TEXT.includes(name)) return typeof value === "string" ? value : undefined;
  if (NUMBER.test(name)) return typeof value === "number" ? value : undefined;
  switch (name) {
    case "items":
      return Array.isArray(value) ? value.map(repair) : isObject(value) ? repair(value) : undefined;
    case "type":
      return (list ?? [value]).every((type) => TYPES.has(type)) ? value : undefined;
    case "required":
      return Array.isArray(value) ? [...new Set(value.filter((field) => typeof field === "string"))] : undefined;
    case "enum":
    case "examples":
      return list;
    case "pattern":
      return isPortablePattern(value) ? value : undefined;
    case "$ref":
      return typeof value === "string" ? mapRef(value) : undefined;
    case "$schema":
      return /draft-07|2020-12/.test(String(value)) ? value : undefined;
    // An id would change what the references below it point to.
    case "id":
    case "$id":
      return undefined;
    default:
      return value;
  }
}

/** Providers compile patterns with engines that lack JavaScript's Unicode properties and named groups. */
function isPortablePattern(pattern: unknown): boolean {
  try {
    return typeof pattern === "string" && !/\\p\{|\(\?<\w/i.test(new RegExp(pattern).source);
  } catch {
    return false;
  }
}

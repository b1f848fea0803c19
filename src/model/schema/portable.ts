// Rewrites a tool's JSON Schema into one that Anthropic, OpenAI and Google all accept. All three need a plain object
// at the root. A schema that they accept already comes out as it went in.
import { dig, isRecord, sameJson } from "../../protocol/json.ts";
import { safeName } from "../../protocol/tool-names.ts";
import { asJson, asString } from "../values.ts";
import { anyOf, isObject, repairKeywords, type Schema } from "./keywords.ts";

export interface PortableSchema {
  schema: Schema;
  isRewritten: boolean;
  /** The tool takes something other than an object, which the model gives as the `WRAPPER_FIELD` of one. */
  isWrapped: boolean;
}

export const WRAPPER_FIELD = "input";
/** Unions that refer to each other can have exponentially many members, so only this many are read. */
const MAX_MEMBERS = 500;

const known = new WeakMap<object, PortableSchema>();

export function portableSchema(given: object): PortableSchema {
  if (!isRecord(given)) return rewrite({});
  const portable = known.get(given) ?? rewrite(asJson(given));
  known.set(given, portable);
  return portable;
}

function rewrite(original: unknown): PortableSchema {
  const repaired = withRepairs(wellFormed(original));
  const object = new ObjectMerger(repaired).merge(repaired);
  const schema = object ?? wrapped(repaired);
  return { schema, isRewritten: !sameJson(schema, original), isWrapped: !object };
}

/** Providers refuse a request that holds half of a surrogate pair. */
function wellFormed(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value ?? {}), (_, inner: unknown) =>
    typeof inner === "string" ? inner.toWellFormed() : inner,
  );
}

/** Providers follow a reference only to the root or one of its definitions. Any other target becomes a definition. */
function withRepairs(root: unknown): Schema {
  const added = new Map<string, Schema>();
  const targets = new Map<string, Schema>();
  const mapRef = (ref: string): string | undefined => {
    const target = resolve(root, ref);
    if (!target) return undefined;
    const staysValid = ref === "#" ? target.type === "object" : /^#\/(\$defs|definitions)\/[^/]+$/.test(ref);
    if (staysValid) return ref;
    const name = safeName(ref);
    const { $defs: _defs, definitions: _definitions, $schema: _draft, ...own } = target;
    targets.set(name, own);
    return `#/$defs/${name}`;
  };
  const schema = repairKeywords(root, mapRef);
  // A target may refer to further ones, which this loop then also visits.
  for (const [name, target] of targets) added.set(name, repairKeywords(target, mapRef));
  return added.size ? { ...schema, $defs: { ...(schema.$defs as Schema), ...Object.fromEntries(added) } } : schema;
}

function resolve(root: unknown, ref: string): Schema | undefined {
  try {
    const [start, ...path] = decodeURIComponent(ref).split("/");
    const target = dig(root, ...path.map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~")));
    return start === "#" && isObject(target) ? target : undefined;
  } catch {
    return undefined;
  }
}

function wrapped({ $defs, definitions, $schema, ...schema }: Schema): Schema {
  const properties = { [WRAPPER_FIELD]: schema };
  return {
    type: "object",
    properties,
    required: [WRAPPER_FIELD],
    additionalProperties: false,
    $defs,
    definitions,
    $schema,
  };
}

/** Merges the references, intersections and unions at a schema's root into one object. */
class ObjectMerger {
  readonly #root: Schema;
  /** The schemas that are being merged, so that a reference back to one ends there. */
  readonly #open = new Set<Schema>();
  #membersLeft = MAX_MEMBERS;

  constructor(root: Schema) {
    this.#root = root;
  }

  /** Nothing, if the schema accepts no object. */
  merge(schema: Schema): Schema | undefined {
    if (this.#open.has(schema) || this.#membersLeft-- <= 0) return { type: "object", properties: {} };
    this.#open.add(schema);
    const merged = this.#mergeMembers(schema);
    this.#open.delete(schema);
    return merged;
  }

  #mergeMembers(schema: Schema): Schema | undefined {
    const { $ref, allOf = [], anyOf: any, oneOf: one, enum: values, const: value, ...rest } = schema;
    const { not: _not, if: _if, then: _then, else: _else, ...own } = rest;
    if (![own.type ?? "object"].flat().includes("object")) return undefined;
    if (!((values ?? [value ?? {}]) as unknown[]).some(isObject)) return undefined;

    const referred = typeof $ref === "string" ? [resolve(this.#root, $ref) ?? {}] : [];
    const members = [
      ...[...referred, ...(allOf as Schema[])].map((member) => this.merge(member)),
      ...[any, one].flatMap((union) => (union ? [this.#mergeUnion(union as Schema[])] : [])),
    ];
    if (!members.every(isObject)) return undefined;
    if (!members.length) return { ...own, type: "object", properties: own.properties ?? {} };
    const all = [own, ...members];
    const description = all.flatMap((member) => asString(member.description) ?? []).join(" ") || undefined;
    const required = [...new Set(all.flatMap(requiredOf))];
    const properties = mergedProperties(all, (schemas) => Object.assign({}, ...schemas) as Schema);
    const additionalProperties =
      own.additionalProperties ??
      (members.length === 1 && !own.properties ? members[0]?.additionalProperties : undefined);
    return { ...own, type: "object", description, properties, required, additionalProperties };
  }

  /** Every member's fields, of which those are required that all require. The description says which go together. */
  #mergeUnion(union: Schema[]): Schema | undefined {
    const members = union.map((member) => this.merge(member)).filter(isObject);
    if (members.length < 2) return members[0];
    const required = requiredOf(members[0] ?? {}).filter((name) =>
      members.every((each) => requiredOf(each).includes(name)),
    );
    const description = `Give the fields of one of these forms, where ? marks an optional field: ${members.map(outlineOf).join(" or ")}.`;
    return { type: "object", description, properties: mergedProperties(members, anyOf), required };
  }
}

function requiredOf(schema: Schema): string[] {
  return (schema.required ?? []) as string[];
}

function propertiesOf(schema: Schema): [string, Schema][] {
  return Object.entries((schema.properties ?? {}) as Record<string, Schema>);
}

function mergedProperties(members: Schema[], combine: (schemas: Schema[]) => Schema): Schema {
  const byName = Map.groupBy(members.flatMap(propertiesOf), ([name]) => name);
  return Object.fromEntries([...byName].map(([name, found]) => [name, combine(found.map(([, schema]) => schema))]));
}

/** Such as `{ kind: "circle", radius, label? }`. */
function outlineOf(member: Schema): string {
  const required = requiredOf(member);
  const properties = new Map([...required.map((name): [string, Schema] => [name, {}]), ...propertiesOf(member)]);
  const fields = [...properties].map(([name, schema]) => {
    const values = (schema.enum ?? [schema.const]) as unknown[];
    const fixed = values.length === 1 && values[0] !== undefined ? `: ${JSON.stringify(values[0])}` : "";
    return `${name}${required.includes(name) ? "" : "?"}${fixed}`;
  });
  return `{ ${fields.join(", ")} }${typeof member.description === "string" ? ` (${member.description})` : ""}`;
}

// JSON Schema as people write it, for a validator that knows only 2020-12 and JavaScript's Unicode regexes.
import { dereference, type Schema, validate } from "@cfworker/json-schema";
import type { Json } from "../protocol/json.ts";

/** Gives what is wrong with an input, or "" for none. A rule that cannot be judged refuses nothing, and the others still hold. */
export function createValidator(given: object, rootName = "input"): (input: Json) => string {
  const { root, lookup } = dereferenceCopy(given);
  const parts = [...new Set(Object.values(lookup))].filter((part) => typeof part === "object");
  for (const part of parts) modernise(part, lookup);
  if (parts.some((part) => part.unjudged)) parts.forEach(loosen);
  parts.forEach(allowNull);
  return (input) =>
    validate(input, root, "2020-12", lookup, false)
      .errors.map(({ instanceLocation, error }) => `${instanceLocation.slice(2) || rootName}: ${error}`)
      .join(" ");
}

/** The validator marks the schema that it is given, so it gets a copy. */
function dereferenceCopy(given: object): { root: Schema; lookup: ReturnType<typeof dereference> } {
  const index = (keep?: (key: string, value: unknown) => unknown): ReturnType<typeof dereferenceCopy> => {
    const root = JSON.parse(JSON.stringify(given), keep) as Schema;
    return { root, lookup: dereference(root) };
  };
  try {
    return index();
  } catch {
    // It refuses an id that comes twice, as in a part inlined twice, and takes one in an `example` for a schema's.
    return index((key, value) => (/^\$?id$/.test(key) && typeof value !== "object" ? undefined : value));
  }
}

function modernise(part: Schema, lookup: object): void {
  const giveUp = (...keywords: string[]): void => {
    for (const keyword of keywords) delete part[keyword];
    part.unjudged = true;
  };
  // Draft 4 has a flag beside the bound.
  if (typeof part.exclusiveMinimum === "boolean")
    part.exclusiveMinimum = part.exclusiveMinimum ? part.minimum : undefined;
  if (typeof part.exclusiveMaximum === "boolean")
    part.exclusiveMaximum = part.exclusiveMaximum ? part.maximum : undefined;
  if (typeof part.required === "boolean") giveUp("required");
  if (typeof part.$ref === "string" && !(part["__absolute_ref__"]! in lookup)) giveUp("$ref");
  if (typeof part.pattern === "string") {
    part.pattern = compilablePattern(part.pattern);
    if (part.pattern === undefined) giveUp();
  }
  const byPattern = part.patternProperties ?? {};
  for (const [pattern, rule] of Object.entries(byPattern)) {
    const source = compilablePattern(pattern);
    delete byPattern[pattern];
    if (source === undefined) giveUp("additionalProperties", "unevaluatedProperties");
    else byPattern[source] = rule;
  }
}

/** Under `not`, `if`, `maxContains` and `oneOf`, skipping a rule could refuse valid input, so those are relaxed too. */
function loosen(part: Schema): void {
  const inDoubt = (rule: unknown): boolean => /"(unjudged|\$ref)":/.test(JSON.stringify(rule ?? null));
  if (inDoubt(part.not)) delete part.not;
  if (inDoubt(part.if)) delete part.if;
  if (inDoubt(part.contains)) delete part.maxContains;
  if (!inDoubt(part.oneOf)) return;
  (part.allOf ??= []).push({ anyOf: part.oneOf });
  delete part.oneOf;
}

/** OpenAPI's `nullable`. It changes the part in place, since references lead to it. */
function allowNull(part: Schema): void {
  if (part.nullable !== true) return;
  const otherwise = { ...part, $ref: part.$ref && part["__absolute_ref__"] };
  for (const keyword of Object.keys(part)) delete part[keyword];
  part.anyOf = [otherwise, { type: "null" }];
}

/** The pattern in a form that compiles with the `u` flag, if it has one. */
function compilablePattern(pattern: string): string | undefined {
  // POSIX's classes, and a `]` that opens a class, would compile to something else.
  const foreign = /\[:\^?[a-z]+:\]|(?<!\\)\[\^?\]/.test(pattern);
  return (foreign ? [pattern] : [pattern, translatePattern(pattern)]).find((source) => {
    try {
      return new RegExp(source, "u");
    } catch {
      return false;
    }
  });
}

/** Rewrites what JavaScript allows only without the `u` flag, and Python's groups, flags and anchors. */
function translatePattern(pattern: string): string {
  return (
    pattern
      // First, so that every bracket and backslash that is left is syntax.
      .replace(/\\([^a-zA-Z\d])/gu, (_, literal: string) => `\\u{${literal.codePointAt(0)!.toString(16)}}`)
      .replace(/\[[^\]]*\]|\\[pPu]\{[^}]*\}|\{(?:\d+,?\d*|,\d+)\}|[{}\]]/g, (token) =>
        token.length === 1 ? `\\${token}` : token.replace(/(?<=\\[dws]|\\p\{[^}]*\})-|-(?=\\[dwsp])/gi, "\\-"),
      )
      .replace(/\(\?P</g, "(?<")
      .replace(/\(\?P=(\w+)\)/g, "\\k<$1>")
      .replace(/\\A/g, "^")
      .replace(/\\z/gi, "$")
      .replace(/^\(\?([ims]+)\)(.*)/s, "(?$1:$2)")
  );
}

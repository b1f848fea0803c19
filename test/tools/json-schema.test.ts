import { expect, test } from "vitest";
import type { Json } from "../../src/protocol/json.ts";
import { parseInput } from "../../src/tools/definition.ts";

const text = (pattern: string) => ({ type: "string", pattern });
const POSSESSIVE = "^a++$";

test.for<[string, object, Json[], Json[]]>([
  ["an escaped hyphen", text("^[A-Z]+\\-\\d+$"), ["AB-1"], ["AB1"]],
  ["a hyphen beside a class", text("^[\\w-.]+[+-\\d]$"), ["a-b.c-"], ["a b1", "a,"]],
  ["escaped punctuation", text("^[a-c\\_\\-]+\\@\\\\w\\]$"), ["a_-@\\w]"], ["d@\\w]", "a@\\x]"]],
  ["bare braces", text("^{\\d{2}}]$"), ["{12}]"], ["{1}]"]],
  ["Unicode properties", text("^\\p{L}+\\-[\\p{N}-.]$"), ["é-1", "é--"], ["1-1"]],
  ["Python's groups and anchors", text("\\A(?P<x>\\d+)-(?P=x)\\Z"), ["1-1"], ["1-2", "a1-1"]],
  ["a leading flag", text("(?i)^ab$"), ["AB"], ["AC"]],
  ["patterns for names", { patternProperties: { "^x\\-": { type: "number" } } }, [{ "x-a": 1 }], [{ "x-a": "" }]],
  ["nullable", { ...text("^a\\_$"), nullable: true }, [null, "a_"], [1, "b"]],
  ["a nullable reference", { $ref: "#/$defs/code", nullable: true }, [null, "a-"], ["b"]],
  ["draft 4's open bounds", { minimum: 0, exclusiveMinimum: true, maximum: 9, exclusiveMaximum: true }, [1, 8], [0, 9]],
  ["draft 4's closed bounds", { minimum: -1, exclusiveMinimum: false, exclusiveMaximum: false }, [-1, 5], [-2]],
  ["a constant that looks like a schema", { const: { nullable: true } }, [{ nullable: true }], [null]],
  ["a pattern that cannot be judged", { ...text(POSSESSIVE), maxLength: 2 }, ["aa"], ["aaa", 1]],
  ["a POSIX class", text("^[[:alpha:]]+$"), ["ab"], [1]],
  ["such a pattern, negated", { type: "string", not: { pattern: POSSESSIVE } }, ["b"], [1]],
  ["such a pattern among choices", { oneOf: [text(POSSESSIVE), text("^b$")] }, ["a", "b"], [1]],
  [
    "such a pattern for names",
    { type: "object", patternProperties: { [POSSESSIVE]: {} }, additionalProperties: false },
    [{ a: 1 }],
    [1],
  ],
  ["an id that comes twice", { items: [1, 2].map(() => ({ $id: "part", type: "string" })) }, [["a", "b"]], [["a", 1]]],
  ["ids in its examples", { type: "object", example: { id: 1 }, "x-sample": { id: 1 } }, [{}], [1]],
  ["a reference to another document", { type: "string", $ref: "other.json" }, ["a"], [1]],
])("a JSON Schema with %s", async ([, value, valid, invalid]) => {
  const inputSchema = { type: "object", properties: { value }, $defs: { code: text("^a\\-$") } } as const;
  const before = JSON.stringify(inputSchema);
  for (const each of valid) expect(await parseInput({ inputSchema }, { value: each })).toEqual({ value: each });
  for (const each of invalid) await expect(parseInput({ inputSchema }, { value: each })).rejects.toThrow(/value\S*: /);
  expect(JSON.stringify(inputSchema)).toBe(before);
});

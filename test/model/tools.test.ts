import { describe, expect, test } from "vitest";
import * as z from "zod";
import { tool } from "../../src/index.ts";
import { portableSchema } from "../../src/model/schema/portable.ts";
import { anthropic } from "./dialects/anthropic.ts";
import { openaiChat } from "./dialects/chat.ts";
import { google } from "./dialects/google.ts";
import { responses } from "./dialects/responses.ts";
import { startOn } from "./setup.ts";

const Shape = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("circle"), radius: z.number() }),
  z.object({ kind: z.literal("square"), side: z.number(), label: z.string().optional() }),
]);
const echo = (inputSchema: object, more = {}) =>
  tool({ description: "Echoes", inputSchema: inputSchema as never, execute: (input) => input, ...more });
const object = (properties: object, more = {}) => ({ type: "object", properties, ...more });

/** The last tool of a request, in any provider's format. */
function offered(json: string) {
  const { tools } = JSON.parse(json);
  const last = (tools[0].functionDeclarations ?? tools).at(-1);
  const { name, strict, input_schema, parameters, parametersJsonSchema } = last.function ?? last;
  return { name, strict, schema: input_schema ?? parameters ?? parametersJsonSchema };
}

describe.each([anthropic, openaiChat, responses, google])("$name", (dialect) => {
  test("is offered a union as one object, and input is checked against the union", async () => {
    const { wire, turn } = startOn(dialect, { tools: { draw: echo(Shape) } });
    const args = ['{"kind":"circle","side":1}', '{"kind":"square","side":1}'];
    wire.say(...args.map((each) => ({ call: "draw", args: each }))).say({ text: "Done" });
    expect((await turn()).rounds[0]?.calls.map(({ status }) => status)).toEqual(["failed", "completed"]);
    const { schema } = offered(wire.last);
    expect(schema).toMatchObject({ type: "object", required: ["kind"], properties: { radius: {}, side: {} } });
    expect(schema.anyOf ?? schema.oneOf).toBeUndefined();
    expect(schema.description).toContain('{ kind: "circle", radius } or { kind: "square", side, label? }');
  });

  test("can call a tool with an odd name, whose input is not an object", async () => {
    const name = "1. größe / list";
    const { wire, turn, goOn } = startOn(dialect, { tools: { [name]: echo(z.array(z.number())) } });
    const alias = offered(await goOn()).name;
    expect(alias).toMatch(/^[A-Za-z_][\w-]{0,63}$/);
    wire.say({ call: alias, args: '{"input":[1,2]}' }).say({ text: "Done" });
    expect((await turn()).rounds[0]?.calls).toMatchObject([{ tool: name, input: [1, 2], output: [1, 2] }]);
    expect(wire.last).not.toContain(name);
    expect(wire.last.replaceAll("\\", "")).toContain('{"input":[1,2]}');
  });
});

test("a call that was refused for its input keeps the name that the model can call", async () => {
  const { wire, turn, goOn } = startOn(anthropic, { tools: { "shapes.draw": echo(Shape) } });
  const alias = offered(await goOn()).name;
  wire.say({ call: alias, args: "{}" }).say({ text: "Sorry" });
  await turn();
  expect(JSON.parse(wire.last).messages.at(-2).content[0].name).toBe(alias);
});

test("Anthropic gets another name for an argument that it would refuse", async () => {
  const list = echo(object({ $top: { type: "number" } }, { required: ["$top"] }));
  const { wire, turn, goOn } = startOn(anthropic, { tools: { list } });
  const [alias] = offered(await goOn()).schema.required;
  wire.say({ call: "list", args: JSON.stringify({ [alias]: 3 }) }).say({ text: "Done" });
  expect((await turn()).rounds[0]?.calls).toMatchObject([{ status: "completed", input: { $top: 3 } }]);
  expect(JSON.parse(wire.last).messages.at(-2).content[0].input).toEqual({ [alias]: 3 });
  expect(alias).toMatch(/^[\w.-]+$/);
});

test.each([
  [z.object({ a: z.string() }), true],
  [z.object({ a: z.string().optional() }), false],
  [Shape, false],
])("OpenAI is asked for strict mode only where the schema allows it (%#)", async (schema, strict) => {
  const { goOn } = startOn(openaiChat, { tools: { odd: echo(schema, { strict: true }) } });
  expect(offered(await goOn()).strict).toBe(strict);
});

describe("a portable schema", () => {
  const cycle: Record<string, unknown> = { type: "object" };
  cycle.properties = { cycle };

  test.each<[string, unknown, unknown]>([
    ["an array with no items", { type: ["array", "null"] }, { type: ["array", "null"], items: {} }],
    ["a tuple", { items: [{ const: 1 }, true], additionalItems: false }, { items: { anyOf: [{ const: 1 }, {}] } }],
    ["older drafts", { id: "a", required: true, minimum: 1, exclusiveMinimum: true }, { minimum: 1 }],
    ["malformed keywords", { type: "int", enum: [], description: null, pattern: "(", anyOf: {} }, {}],
    ["an open-ended pattern", { description: "Id", pattern: "^a" }, { description: "Id\nMust match /^a/." }],
    ["nothing of an anchored pattern", { pattern: "^a+$" }, { pattern: "^a+$" }],
    ["a reference to nowhere", { $ref: "#/$defs/missing", title: "A" }, { title: "A" }],
    ["an undescribed field", object({}, { required: ["b", "b"] }), object({ b: {} }, { required: ["b"] })],
    ["a lone surrogate", { description: "\ud800" }, { description: "\ufffd" }],
  ])("repairs %s in a field", (_, given, expected) => {
    expect(portableSchema(object({ a: given })).schema).toEqual(object({ a: expected }));
  });

  test.each<[string, object, object]>([
    ["nothing", {}, object({})],
    ["a cycle", cycle, object({})],
    ["an intersection", { allOf: [object({ a: {} }), object({ b: {} })] }, object({ a: {}, b: {} })],
    ["a reference", { $ref: "#/$defs/A", $defs: { A: object({ a: {} }) } }, object({ a: {} })],
    ["a nullable object", { anyOf: [object({ a: {} }), { type: "null" }] }, object({ a: {} })],
    ["a union of itself", { type: "object", anyOf: [{ $ref: "#" }, { $ref: "#" }] }, object({})],
  ])("makes an object of %s at the root", (_, given, expected) => {
    const { schema } = portableSchema(given);
    expect(schema).toMatchObject(expected);
    expect(schema.anyOf ?? schema.allOf ?? schema.$ref).toBeUndefined();
    expect(JSON.stringify(schema).length).toBeLessThan(2000);
  });

  test("turns a reference into a union's member into a definition", () => {
    const second = object({ b: { $ref: "#/anyOf/0/properties/a" } });
    const { schema } = portableSchema({ anyOf: [object({ a: { type: "string" } }), second] }) as { schema: any };
    expect(schema.$defs[schema.properties.b.$ref.slice("#/$defs/".length)]).toEqual({ type: "string" });
  });

  test("is the original, byte for byte, where that is accepted", () => {
    const Tree = z.object({
      id: z.email(),
      items: z.record(z.string(), z.union([z.number().int(), z.null()])),
      get children() {
        return z.array(Tree).default([]);
      },
    });
    const given = z.toJSONSchema(Tree, { target: "draft-7" });
    expect(JSON.stringify(portableSchema(given).schema)).toBe(JSON.stringify(given));
  });
});

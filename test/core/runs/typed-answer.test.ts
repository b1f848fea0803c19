import { expect, test } from "vitest";
import * as z from "zod";
import { subAgent } from "../../../src/index.ts";
import { manualTool, start, TRANSPORTS } from "../../support/index.ts";
import { delegate } from "../sub-agents/delegate.ts";

const outputSchema = { type: "object", properties: { parcels: { type: "integer" } }, required: ["parcels"] };

test.each(TRANSPORTS)("over %s, an answer may follow calls, and is asked for again if it does not fit", async (via) => {
  const lookup = manualTool({ execute: () => 3 });
  const { session, model } = start({ tools: { lookup } }, { via });
  const run = await session.send("Count", { outputSchema });
  const first = (await model.next()).call("lookup");
  expect(first.request.responseFormat).toEqual({ type: "json", schema: outputSchema });
  expect(JSON.stringify(first.prompt.at(-1))).toMatch(/app_note.*integer/);
  (await model.next()).say('{"parcels":"three"}');
  expect(JSON.stringify((await model.next()).say('{"parcels":3}').prompt.at(-1))).toMatch(/app_note.*parcels/);
  expect(await session.result(run)).toMatchObject({ output: { parcels: 3 }, rounds: { length: 3 } });
  expect((await (await session.withToken()).result(run)).output).toEqual({ parcels: 3 });

  const plain = await session.send();
  expect((await model.next()).say("3").request.responseFormat).toBeUndefined();
  expect(await session.result(plain)).not.toHaveProperty("output");
});

test("three answers that do not fit end the run, also across a restart", async () => {
  const { session, model } = start();
  const run = await session.send("Count", { outputSchema });
  (await model.next()).say("Three.");
  await model.next();
  await session.restart();
  await session.getSession();
  (await model.next()).finish();
  (await model.next()).say('{"parcels":3.5}');
  const result = await session.result(run);
  expect(result).toMatchObject({ stopReason: "error", text: "", error: { code: "invalid_output" } });
  expect([result.output, result.error?.message]).toEqual([undefined, expect.stringContaining("parcels")]);
});

test.each([
  ["null", null],
  ["false", false],
  [' \n"text"\n', "text"],
  ["```json\n[1]\n```", [1]],
  ["```json[1]```", [1]],
  ["```\r\ntrue\r\n```\n", true],
])("the reply %j is the output %j", async (reply, output) => {
  const { session, model } = start();
  const run = await session.send("Answer", { outputSchema: {} });
  (await model.next()).say(reply);
  expect((await session.result(run)).output).toEqual(output);
});

test("a provider that refuses responseFormat is asked again with the note alone", async () => {
  const { session, model } = start();
  const run = await session.send("Count", { outputSchema });
  const refused = (await model.next()).refuse(400, "response_format is not supported");
  const again = (await model.next()).say('{"parcels":3}');
  expect([again.request.responseFormat, again.prompt]).toEqual([undefined, refused.prompt]);
  expect((await session.result(run)).output).toEqual({ parcels: 3 });
});

test("a stop that waits for the round asks for no correction", async () => {
  const { session, model } = start();
  const run = await session.send("Count", { outputSchema });
  const reply = await model.next();
  await session.abort({ when: "after_round" });
  reply.say("Three.");
  expect((await session.result(run)).stopReason).toBe("cancelled");
  await session.send("Thanks");
  expect((await model.next()).json).not.toContain("Reply again");
});

test("a run that is handed to a person leaves no demand for JSON in later prompts", async () => {
  const { session, model } = start();
  await session.handOff();
  await session.send("Count", { outputSchema });
  await session.endHandoff();
  await session.send("Thanks");
  expect((await model.next()).json).not.toContain("JSON");
});

test.each([
  ["object", "outputSchema"],
  [[], "outputSchema"],
  [{ type: "obj" }, "outputSchema.type"],
  [{ required: "a" }, "outputSchema.required"],
  [{ properties: { a: "string" } }, "outputSchema.properties.a"],
  [{ properties: { a: { items: { type: "int" } } } }, "outputSchema.properties.a.items.type"],
  [{ anyOf: [{ enum: "a" }] }, "outputSchema.anyOf.0.enum"],
  [{ $defs: { a: { minimum: "1" } } }, "outputSchema.$defs.a.minimum"],
  [{ $ref: "#/$defs/missing" }, "outputSchema"],
  [{ items: { $ref: "other.json" } }, "outputSchema"],
])("the schema %j is a 400 that names %s", async (schema, field) => {
  const { session } = start();
  await expect(session.send("Count", { outputSchema: schema as never })).rejects.toMatchObject({
    status: 400,
    message: expect.stringContaining(`${field}: `),
  });
  expect(await session.stored()).toBe("[]");
});

test.each(["draft-4", "draft-7", "draft-2020-12", "openapi-3.0"] as const)("a schema in %s holds", async (target) => {
  const Tree = z.object({
    size: z.tuple([z.number().positive()]).nullable(),
    get parts() {
      return z.array(Tree);
    },
  });
  const { session, model } = start();
  const run = await session.send("Draw", { outputSchema: z.toJSONSchema(z.array(Tree), { target }) as never });
  (await model.next()).say('[{"size":[1],"parts":[{"size":[0],"parts":[]}]}]');
  (await model.next()).say('[{"size":null,"parts":[]}]');
  expect((await session.result(run)).output).toEqual([{ size: null, parts: [] }]);
});

test("a schema that only refers to itself fits nothing, and its replies are still recorded", async () => {
  const { session, model } = start();
  const run = await session.send("Count", { outputSchema: { $ref: "#" } });
  for (let tries = 0; tries < 3; tries++) (await model.next()).say("3");
  expect(await session.result(run)).toMatchObject({ error: { code: "invalid_output" }, rounds: { length: 3 } });
});

test("a sub-agent's call has the parsed answer as its output", async () => {
  const { session, child, run } = await delegate({ outputSchema: z.object({ parcels: z.int() }) });
  expect((await child.next()).say("A few.").request.responseFormat).toMatchObject({ schema: outputSchema });
  (await child.next()).say('{"parcels":3}');
  expect((await session.call(run, "helper", "completed")).output).toEqual({ parcels: 3 });
});

test("a sub-agent whose answers never fit fails its call, and a bad schema is refused at once", async () => {
  const { session, child, run } = await delegate({ outputSchema: outputSchema as never });
  for (let tries = 0; tries < 3; tries++) (await child.next()).say("A few.");
  expect((await session.call(run, "helper", "failed")).error).toContain("invalid_output");
  expect(() => subAgent({ description: "Counts", outputSchema: { type: "obj" as never } })).toThrow(
    "outputSchema.type",
  );
});

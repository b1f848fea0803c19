import { readFileSync } from "node:fs";
import { Validator } from "@cfworker/json-schema";
import { Hono } from "hono";
import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/protocol/limits.ts";
import { createWorker } from "../../src/worker/worker.ts";

const worker = createWorker();
const text = await (await worker.request("/v1/openapi.json")).text();
const api = JSON.parse(text);

test("the API is as it was: after a change that is meant, run this file with --update", async () => {
  await expect(`${JSON.stringify(api, null, 2)}\n`).toMatchFileSnapshot("openapi.json.snap");
});

test("every route is described, and every reference resolves", () => {
  const served = worker.routes.filter(({ method, path }) => method !== "ALL" && !/\/$|openapi/.test(path));
  const described = Object.entries(api.paths).flatMap(([path, methods]) =>
    Object.keys(methods as object).map((method) => `${method.toUpperCase()} ${path.replace(/{(\w+)}/g, ":$1")}`),
  );
  expect(described.toSorted()).toEqual(served.map(({ method, path }) => `${method} ${path}`).toSorted());
  for (const [, reference] of text.matchAll(/"\$ref":"#\/([^"]*)"/g)) {
    expect(
      reference!.split("/").reduce((parent, key) => parent?.[key], api),
      reference,
    ).toBeDefined();
  }
});

test.each([
  [{ input: "Hi", runId: "ünï 🧗" }, true],
  [{ input: [{ type: "file", data: "aGk=", mediaType: "text/plain" }], caller: { id: "ada" } }, true],
  [{ input: "Hi", runid: "a" }, false],
  [{ input: "Hi", runId: "a/b" }, false],
  [{}, false],
])("a validator given the document says of %j: %j", (body, valid) => {
  const schema = { $ref: "#/components/schemas/SendRequest", components: api.components };
  expect(new Validator(schema, "2020-12").validate(body).valid).toBe(valid);
});

test("the server is wherever the Worker is mounted", async () => {
  const response = await new Hono().route("/agents", worker).request("/agents/v1/openapi.json");
  expect(await response.json()).toMatchObject({ servers: [{ url: "/agents" }] });
});

test("the manual gives each limit's default", () => {
  const section = readFileSync("docs/options.md", "utf8")
    .split("\n## ")
    .find((text) => text.startsWith("Limits"))!;
  const rows = section.matchAll(/^\| `(\w+)` +\| ([\d,]+)( MiB)? +\|/gm);
  const limits = Array.from(rows, ([, name, count, mib]) => [
    name,
    Number(count!.replace(",", "")) * (mib ? 2 ** 20 : 1),
  ]);
  expect(Object.fromEntries(limits)).toEqual(DEFAULT_LIMITS);
});

import { expect, test } from "vitest";
import { type McpQuestion, readAnswer } from "../../../src/tools/mcp/questions.ts";

function formOf(types: Record<string, "string" | "number" | "boolean">): McpQuestion {
  const properties = Object.fromEntries(
    Object.entries(types).map(([name, type]) => [name, { type } as { type: "string" }]),
  );
  return { message: "Well?", requestedSchema: { type: "object", properties, required: Object.keys(types) } };
}

const page: McpQuestion = { mode: "url", message: "Sign in", url: "https://shop.example/login", elicitationId: "1" };
const accepted = (content?: object) => ({ reply: { action: "accept", content } });

test.for([
  ["text for a number", formOf({ count: "number" }), " 12 ", accepted({ count: 12 })],
  ["text for a boolean", formOf({ sure: "boolean" }), "No", accepted({ sure: false })],
  ["digits for a string", formOf({ zip: "string" }), "0150", accepted({ zip: "0150" })],
  ["a field named action", formOf({ action: "string" }), { action: "refund" }, accepted({ action: "refund" })],
  ["a visit to a page", page, { action: "accept" }, accepted()],
  [
    "a refusal",
    formOf({ zip: "string" }),
    { action: "cancel", content: { zip: "1" } },
    { reply: { action: "cancel" } },
  ],
] as const)("an answer may be %s", ([, question, answer, expected]) => {
  expect(readAnswer({ key: "q", question }, answer)).toEqual(expected);
});

test.for([
  ["an unclear word for a boolean", formOf({ sure: "boolean" }), "maybe"],
  ["nothing for a number", formOf({ count: "number" }), ""],
  ["one value for two fields", formOf({ a: "string", b: "string" }), "x"],
  ["a missing field", formOf({ a: "string", b: "string" }), { a: "x" }],
  ["an unknown action", page, { action: "later" }],
  ["null", formOf({ a: "string" }), null],
] as const)("the question is asked again after %s", ([, question, answer]) => {
  const again = { key: "q", question: { ...question, error: expect.any(String) } };
  expect(readAnswer({ key: "q", question }, answer)).toEqual({ again });
});

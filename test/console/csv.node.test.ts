import { expect, test } from "vitest";
import { toCsv } from "../../src/console/page/usage/csv.ts";

const usage = { inputTokens: 10, outputTokens: 2, cost: 1e-6, complete: true };
const rowOf = (key: string) => toCsv("owner", [{ key, usage }]).split("\r\n")[1];

test.each(["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t1", "＝1", "007", "1e5", "12/3", "TRUE"])(
  "%j stays text",
  (key) => {
    expect(rowOf(key)).toBe(`"'${key}",10,0,0,2,0,0.000001,true`);
  },
);

test("other text is only quoted", () => {
  expect(rowOf('a "b", =c')).toBe('"a ""b"", =c",10,0,0,2,0,0.000001,true');
  expect(rowOf("4f2a-b")).toMatch(/^"4f2a-b",/);
});

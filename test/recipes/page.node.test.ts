import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

const read = (path: string) => readFileSync(new URL(path, import.meta.url), "utf8");

test("the page of recipes shows exactly the code that is tested", () => {
  const shown = Array.from(read("../../docs/recipes.md").matchAll(/^```ts.*?\n(.*?)^```/gms), ([, code]) => code);
  expect(shown).toEqual(["input-guard", "output-guard", "memory", "model-choice"].map((name) => read(`${name}.ts`)));
});

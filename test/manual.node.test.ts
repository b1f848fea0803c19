import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const read = (file: string) => readFileSync(file, "utf8");
const proseOf = (page: string) => read(page).replace(/^ *```[^]*?^ *```/gm, "");

/** The anchors that GitHub gives to a page's headings. */
function anchorsOf(page: string): string[] {
  return [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading!
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, "")
      .replaceAll(" ", "-"),
  );
}

test("every relative link and anchor in the manual resolves", () => {
  const broken = globSync(["README.md", "CONTRIBUTING.md", "docs/**/*.md"]).flatMap((page: string) =>
    [
      ...proseOf(page)
        .replace(/`[^`\n]*`/g, "")
        .matchAll(/\]\((?![a-z]+:)([^)#]*)(?:#([^)]*))?\)/g),
    ]
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test("the manual's index links to every page", () => {
  const index = read("docs/README.md");
  const pages = globSync("*.md", { cwd: "docs" }).filter((page: string) => page !== "README.md");
  expect(pages).toContain("options.md");
  expect(pages.filter((page: string) => !index.includes(`](${page})`))).toEqual([]);
});

test("the page of options names every option in the source's rule tables", () => {
  const page = read("docs/options.md");
  const options = globSync("src/**/*.ts")
    .filter((file: string) => !file.startsWith(join("src", "testing")))
    .flatMap((file: string) => [...read(file).matchAll(/const \w+: Rules<.*= \{\n([^]*?)^\}/gm)])
    .flatMap(([, table]: RegExpMatchArray) => table!.match(/(?<=^ {2})\w+(?=:)/gm) ?? []);
  expect(options).toContain("maxRounds");
  expect(options.filter((name: string) => !RegExp(`[\`.]${name}[\`.]`).test(page))).toEqual([]);
});

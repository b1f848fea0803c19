// Type-checks each ```ts block of the manual as a module of its own, against the packed package. A block marked
// ```ts fragment is left out. The example and the tests in test/types are checked here too, since they must hold for what ships.
import { spawnSync } from "node:child_process";
import { cpSync, globSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { createPackedProject, writeTsconfig } from "./packed-project.mjs";

const FOLDER = ".samples";
// Samples for a page use the DOM, which cannot be declared beside the Workers runtime.
const USES_DOM = /\b(document|window|localStorage|sessionStorage|navigator|location)\./;
const PLACES = {
  worker: {},
  page: { lib: ["es2024", "dom", "dom.iterable"], types: [] },
};

const origins = new Map();
createPackedProject(FOLDER);
for (const [place, options] of Object.entries(PLACES)) {
  writeTsconfig(join(FOLDER, place), { moduleDetection: "force", verbatimModuleSyntax: true, ...options });
  writeFileSync(join(FOLDER, place, "empty.ts"), "");
}
for (const page of globSync(["*.md", "docs/**/*.md"])) {
  const text = readFileSync(page, "utf8");
  for (const { 2: code, index } of text.matchAll(/^( *)```(?:ts|typescript) *\n(.*?)^\1```/gms)) {
    const file = `${FOLDER}/${USES_DOM.test(code) ? "page" : "worker"}/sample-${origins.size}.ts`;
    origins.set(file, { page, line: text.slice(0, index).split("\n").length });
    writeFileSync(file, code);
  }
}
const sampleCount = origins.size;
for (const test of globSync("test/types/*.ts")) {
  const file = `${FOLDER}/worker/${basename(test)}`;
  origins.set(file, { page: test, line: 0 });
  writeFileSync(file, readFileSync(test));
}

cpSync("examples/react", join(FOLDER, "react"), { recursive: true });

let failed = false;
for (const place of [...Object.keys(PLACES), "react"]) {
  const tsc = ["node_modules/typescript/bin/tsc", "--pretty", "false", "-p", join(FOLDER, place)];
  const { status, stdout, stderr } = spawnSync(process.execPath, tsc, { encoding: "utf8" });
  failed ||= status !== 0;
  const inManual = (whole, file, line) => {
    const origin = origins.get(file);
    return origin ? `${origin.page}:${origin.line + Number(line)}` : whole;
  };
  process.stderr.write(stdout.replace(/^(\S+)\((\d+),\d+\)/gm, inManual) + stderr);
}
if (failed) process.exit(1);
console.log(`${sampleCount} samples type-check against the packed package.`);

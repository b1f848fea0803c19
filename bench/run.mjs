import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { FIGURES } from "./figures/index.mjs";
import { Bench } from "./lib/measure.mjs";
import { startMock } from "./lib/mock.mjs";
import { describeSetup, installPeers } from "./lib/setup.mjs";
import { writePage } from "./report/page.mjs";
import { missedTargets, rowsOf } from "./report/rows.mjs";
import { table } from "./report/tables.mjs";
import { SIDES } from "./sides.mjs";

const EVERY_SIDE = Object.keys(SIDES);
const RESULTS = join(import.meta.dirname, "results.json");
const USAGE = `npm run bench -- [FIGURE...] [options]

With no arguments it measures everything, and rewrites bench/results.json, docs/benchmarks.md and the chart.
Figures: ${Object.keys(FIGURES).join(", ")}

  --sides A,B     Only these: ${EVERY_SIDE.join(", ")}
  --rounds N      In place of each figure's own number
  --quick         Far smaller sessions and crowds than the labels say, to try the harness
  --profile DIR   Write a CPU profile of Belay's rounds, one for each figure
  --out FILE      Write the results as JSON
  --save          Put the named figures into bench/results.json and the page
  --page          Measure nothing, and rewrite the page from bench/results.json`;

const { names, options } = readArguments();
if (options.page) writePage(readResults());
else await run();
process.exit();

async function run() {
  installPeers();
  if (options.profile) mkdirSync(options.profile, { recursive: true });
  const bench = new Bench(await startMock(), options);
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => bench.close().finally(() => process.exit(1)));

  const results = { ...describeSetup(), figures: {} };
  try {
    for (const name of names) {
      const start = performance.now();
      results.figures[name] = await bench.measure(name, FIGURES[name]);
      const seconds = Math.round((performance.now() - start) / 1000);
      console.log(`${name} (${seconds} s)\n${table(rowsOf(results, [name]))}\n`);
    }
  } finally {
    await bench.close();
  }

  console.log(`That took ${(performance.now() / 60_000).toFixed(1)} minutes.`);
  for (const { label } of missedTargets(results)) console.log(`Belay misses its target: ${label}`);
  if (options.out) writeFileSync(options.out, JSON.stringify(results));
  if (options.save) {
    if (names.length < Object.keys(FIGURES).length) results.figures = { ...readResults().figures, ...results.figures };
    writeFileSync(RESULTS, JSON.stringify(results));
    writePage(results);
  }
  const failed = Object.values(results.figures).some((sides) => Object.values(sides).some(({ error }) => error));
  process.exitCode = failed ? 1 : 0;
}

function readResults() {
  return JSON.parse(readFileSync(RESULTS, "utf8"));
}

function readArguments() {
  const [text, flag] = [{ type: "string" }, { type: "boolean" }];
  const known = {
    sides: text,
    rounds: text,
    profile: text,
    out: text,
    quick: flag,
    save: flag,
    page: flag,
    help: flag,
  };
  try {
    const { values, positionals } = parseArgs({ options: known, allowPositionals: true });
    if (values.help) {
      console.log(USAGE);
      process.exit();
    }
    const sides = values.sides?.split(",") ?? EVERY_SIDE;
    for (const side of sides) if (!EVERY_SIDE.includes(side)) throw new Error(`There is no side "${side}".`);
    for (const name of positionals) if (!Object.hasOwn(FIGURES, name)) throw new Error(`There is no figure "${name}".`);
    if (!/^[1-9]\d{0,2}$/.test(values.rounds ?? "1")) throw new Error("--rounds takes a number from 1 to 999.");
    if (values.save && (values.sides || values.quick || values.profile)) {
      throw new Error("--save needs every side, at full size and with no profiler.");
    }
    const save = values.save || process.argv.length === 2;
    return {
      names: Object.keys(FIGURES).filter((name) => !positionals.length || positionals.includes(name)),
      options: { ...values, sides, save, rounds: values.rounds && Number(values.rounds) },
    };
  } catch (error) {
    console.error(`${error.message}\n\n${USAGE}`);
    process.exit(2);
  }
}

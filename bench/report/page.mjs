// Rewrites what stands between `<!-- bench:NAME -->` and `<!-- /bench -->` in the docs, and draws the chart.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../lib/worker.mjs";
import { chart } from "./chart.mjs";
import { conversationCostRows, costRows, priceList } from "./cost.mjs";
import { rowsOf } from "./rows.mjs";
import { againstBestPeer, table, whereAPeerWins } from "./tables.mjs";

const PAGES = ["docs/benchmarks.md", "README.md"];
const CHARTED = [
  "firstToken",
  "deltas",
  "stop",
  "history",
  "shortRows",
  "cost",
  "wholeCost",
  "chatStored",
  "bundle",
  "resume",
];

export function writePage(results) {
  const of = (...figures) => rowsOf(results, figures);
  const costs = costRows(results);
  const conversationCosts = conversationCostRows(results);
  const all = [...rowsOf(results), costs.at(-1), conversationCosts.at(-1)];
  const charted = CHARTED.map((key) => all.find((row) => row.key === key));
  const versions = Object.entries(results.versions).map(([name, version]) => `\`${name}\` ${version}`);
  const blocks = {
    setup: `Measured on ${results.date}: ${results.machine}.\nVersions: ${versions.join(", ")}.`,
    headline: againstBestPeer(charted),
    speed: table(of("first-token", "deltas", "frames", "stop", "history")),
    trouble: table(of("stubborn", "resume")),
    footprint: table(of("rows", "poll", "bundle").filter(({ key }) => key !== "longSeconds")),
    prices: priceList(),
    cost: table([...of("bill"), ...costs]),
    conversation: table([...of("conversation"), ...conversationCosts]),
    wins: whereAPeerWins(all.filter(({ isDetail }) => !isDetail)),
    "fan-out": table(of("readers", "calls")),
    "long-sessions": table(of("wake", "heap")),
    "long-run": table(of("long-run")),
    branches: table(of("branches")),
    import: table(of("import")),
    "directory-turn": table(of("directory-first-token", "directory-turn")),
    "directory-pages": table(of("directory-pages")),
    "directory-load": table(of("directory-throughput", "directory-race", "directory-halt")),
    crowd: table(of("crowd-50", "crowd-500")),
  };

  mkdirSync(join(ROOT, "docs/images"), { recursive: true });
  writeFileSync(join(ROOT, "docs/images/benchmarks.svg"), chart(charted));
  const filled = PAGES.filter((page) => fill(join(ROOT, page), blocks));
  const formatter = join(ROOT, "node_modules/oxfmt/bin/oxfmt");
  execFileSync(process.execPath, [formatter, "bench/results.json", ...filled], { cwd: ROOT });
  console.log(`Wrote ${filled.join(", ")} and docs/images/benchmarks.svg.`);
}

function fill(path, blocks) {
  const text = existsSync(path) ? readFileSync(path, "utf8") : "";
  if (!text.includes("<!-- bench:")) return false;
  const filled = text.replaceAll(/<!-- bench:([\w-]+) -->.*?<!-- \/bench -->/gs, (_, name) => {
    if (!blocks[name]) throw new Error(`${path} asks for the block "${name}", and there is none.`);
    return `<!-- bench:${name} -->\n\n${blocks[name]}\n\n<!-- /bench -->`;
  });
  writeFileSync(path, filled);
  return true;
}

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Soak } from "./soak.ts";

const MAX_KILLS = 2000;
const USAGE = `Usage: npm run soak -- [SEED] [KILLS]   kills workerd KILLS times (20, at most ${MAX_KILLS}), with the traffic of SEED (1)`;
const REPORT_EVERY_MS = 10_000;
const SHOWN = { faults: 20, chars: 800 };

function whole(text: string, most: number) {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= most) return Number(text);
  console.error(`Expected a whole number from 1 to ${most}, and got "${text}".\n${USAGE}`);
  return process.exit(2);
}

const [seedText = "1", killsText = "20", ...rest] = process.argv.slice(2);
const seed = whole(seedText, 999_999_999);
const kills = whole([killsText, ...rest].join(" "), MAX_KILLS);
const folder = mkdtempSync(join(tmpdir(), "belay-soak-"));
const soak = new Soak(seed, folder);
const report = () => console.log(`${Math.round(performance.now() / 1000)} s: ${soak.progress}`);

function finish(error?: unknown): never {
  if (error) soak.findings.add([`The soak could not go on: ${(error as Error).stack}`]);
  const faults = [...soak.findings.faults];
  report();
  console.log(soak.findings.summary().join("\n"));
  if (!faults.length) {
    rmSync(folder, { recursive: true });
    console.log("Every rule holds.");
    process.exit(0);
  }
  soak.save();
  console.error(`\nFaults: ${faults.length}`);
  for (const fault of faults.slice(0, SHOWN.faults)) console.error(`- ${fault.slice(0, SHOWN.chars)}`);
  console.error(`\nAll the faults, each session's record, the log and the stored state are in ${folder}.`);
  console.error(`To repeat it: npm run soak -- ${seed} ${kills}`);
  console.error("The seed fixes the choices but not the timing, so a rare fault can take several runs.");
  process.exit(1);
}

setInterval(report, REPORT_EVERY_MS);
setTimeout(() => finish(new Error("It ran out of time.")), 600_000 + kills * 5000);
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => finish(new Error(`It was sent ${signal}.`)));
process.on("uncaughtException", finish);
await soak.run(kills).then(() => finish(), finish);

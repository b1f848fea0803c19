// Bundles the first release from git. The bundle is committed, since a tarball or a shallow clone has no history.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";

const folder = mkdtempSync(join(tmpdir(), "belay-release-"));
const root = join(import.meta.dirname, "../..");
const archive = execFileSync("git", ["archive", "f47ea47", "src"], { cwd: root, maxBuffer: 2 ** 26 });
execFileSync("tar", ["-x", "-C", folder], { input: archive });
const { outputFiles } = buildSync({
  stdin: { contents: 'export * from "./src/index.ts"; export * from "./src/work/live/index.ts";', resolveDir: folder },
  absWorkingDir: folder,
  bundle: true,
  write: false,
  format: "esm",
  packages: "external",
});
writeFileSync(join(import.meta.dirname, "first-release.js.gz"), gzipSync(outputFiles[0]!.text));
rmSync(folder, { recursive: true });

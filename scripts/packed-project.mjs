// A project that has the packed package installed, so that checks read the declarations that ship and not the source.
import { execSync } from "node:child_process";
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

/**
 * Builds and packs the package, and unpacks it into `folder/node_modules`. The folder is inside this checkout, so the
 * package's dependencies resolve with no install. It is removed when the process exits.
 */
export function createPackedProject(folder) {
  const remove = () => rmSync(folder, { recursive: true, force: true });
  remove();
  process.on("exit", remove);
  const installed = join(folder, "node_modules/belay-agents");
  mkdirSync(installed, { recursive: true });
  // Without a package.json of its own, the project would be part of this package, and import the checkout.
  writeFileSync(join(folder, "package.json"), JSON.stringify({ type: "module" }));
  execSync(`npm pack --silent --pack-destination ${folder}`, { encoding: "utf8" });
  const tarball = readdirSync(folder).find((name) => name.endsWith(".tgz"));
  execSync(`tar -xzf ${join(folder, tarball)} -C ${installed} --strip-components 1`);
  return { installed: resolve(installed) };
}

/** Writes the tsconfig.json that `init` gives a project, with these changes. */
export function writeTsconfig(folder, changes = {}) {
  const compilerOptions = { types: ["@cloudflare/workers-types"], noUncheckedIndexedAccess: true, ...changes };
  const config = { extends: resolve("bin/template/tsconfig.json"), compilerOptions, include: ["*.ts"] };
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config));
}

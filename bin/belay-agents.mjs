#!/usr/bin/env node
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname } from "node:path";

const readOwn = (path) => readFileSync(new URL(path, import.meta.url), "utf8");
const TEMPLATES = [
  "wrangler.toml",
  "tsconfig.json",
  "vitest.config.ts",
  "src/agent.ts",
  "src/index.ts",
  "test/agent.test.ts",
];
const DEV_TOOLS = ["@cloudflare/vitest-plugin", "@cloudflare/workers-types", "typescript", "vitest", "wrangler"];
const SCRIPTS = { start: "wrangler dev", test: "vitest run", typecheck: "tsc", deploy: "wrangler deploy" };

function fail(message) {
  console.error(message);
  process.exit(1);
}

function init() {
  const project = readProject();
  // A Worker's name is part of its address.
  const name =
    basename(process.cwd())
      .toLowerCase()
      .match(/[a-z0-9]+/g)
      ?.join("-") ?? "agent";
  const files = Object.fromEntries(
    TEMPLATES.map((path) => [path, readOwn(`template/${path}`).replace("my-agent", name)]),
  );
  const taken = TEMPLATES.filter((path) => existsSync(path));
  if (taken.length) fail(`Nothing was written, because this folder already has ${taken.join(", ")}.`);

  files["package.json"] = `${JSON.stringify(withTools(project), null, 2)}\n`;
  files[".dev.vars"] = withLines(".dev.vars", ["BELAY_API_KEY=dev"]);
  files[".gitignore"] = withLines(".gitignore", ["node_modules/", ".wrangler/", ".dev.vars"]);
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
  console.log(`Wrote ${Object.keys(files).join(", ")}.

Next, on Node 22.19 or newer:

  npm install
  npm test
  npm start

Then start a run, and stop it:

  curl -H "Authorization: Bearer dev" localhost:8787/v1/sessions/first/runs -d '{"input": "Wait a minute"}'
  curl -H "Authorization: Bearer dev" -X POST localhost:8787/v1/sessions/first/abort

See it in the console at http://localhost:8787/console, where you sign in with the same key.`);
}

function readProject() {
  let project = {};
  try {
    if (existsSync("package.json")) project = JSON.parse(readFileSync("package.json", "utf8"));
  } catch (error) {
    fail(`Could not read package.json: ${error.message}`);
  }
  if (project.dependencies?.["belay-agents"] ?? project.devDependencies?.["belay-agents"]) return project;
  fail("Install belay-agents in this folder first: npm init -y && npm install TARBALL_OR_GIT_URL");
}

/** Keeps what the project has, but for the test script of `npm init`, which only fails. */
function withTools({ scripts = {}, ...project }) {
  const own = JSON.parse(readOwn("../package.json"));
  const versions = { ...own.dependencies, ...own.devDependencies };
  const missing = (names) =>
    Object.fromEntries(
      names
        .filter((name) => !project.dependencies?.[name] && !project.devDependencies?.[name])
        .map((name) => [name, versions[name]]),
    );
  if (scripts.test?.includes("no test specified")) delete scripts.test;
  return {
    ...project,
    type: "module",
    scripts: { ...SCRIPTS, ...scripts },
    dependencies: { ...project.dependencies, ...missing(["hono", "zod"]) },
    devDependencies: { ...project.devDependencies, ...missing(DEV_TOOLS) },
  };
}

/** The file's text, with each of these lines that it lacks. A setting counts as present whatever its value. */
function withLines(path, lines) {
  const present = existsSync(path) ? readFileSync(path, "utf8").trimEnd().split(/\r?\n/) : [];
  const keyOf = (line) => line.split("=")[0].trim();
  const added = lines.filter((line) => !present.some((other) => keyOf(other) === keyOf(line)));
  return `${[...present, ...added].join("\n")}\n`;
}

const USAGE = "Usage: belay-agents init\n\nWrites a Worker with one agent and one test into the current folder.";
const args = process.argv.slice(2).join(" ");
if (args === "init") init();
else if (/(^| )(--help|-h)$/.test(args)) console.log(USAGE);
else fail(USAGE);

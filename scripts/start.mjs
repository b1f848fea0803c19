// Serves the demo on this machine, and says what to try. Arguments go to `wrangler dev`.
import { spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { parseEnv } from "node:util";

const ownKey = existsSync(".dev.vars") && parseEnv(readFileSync(".dev.vars", "utf8")).BELAY_API_KEY;
const given = process.argv.slice(2);
const port = given.some((arg) => arg.startsWith("--port")) ? [] : ["--port", "8787"];
// The key is given here and not in wrangler.toml, so that no deploy can carry it.
const key = ownKey ? [] : ["--var", "BELAY_API_KEY:dev"];
const args = ["dev", "--local", "--env=", "--ip", "127.0.0.1", "--show-interactive-dev-session=false"];

const wrangler = spawn(
  process.execPath,
  ["node_modules/wrangler/bin/wrangler.js", ...args, ...port, ...key, ...given],
  {
    stdio: ["inherit", "inherit", "inherit", "ipc"],
  },
);
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => wrangler.kill(signal));
wrangler.on("exit", (code) => process.exit(code ?? 1));
wrangler.on("message", (message) => {
  const { event, port } = JSON.parse(message);
  if (event === "DEV_SERVER_READY") welcome(`http://127.0.0.1:${port}`);
});

function welcome(origin) {
  const curl = `curl -H "Authorization: Bearer ${ownKey ? "$BELAY_API_KEY" : "dev"}"`;
  const session = `${origin}/v1/sessions/demo`;
  console.log(`
The demo is at ${origin}, and the staff console at ${origin}/console.
Sign in there with ${ownKey ? "the BELAY_API_KEY of .dev.vars" : 'the API key "dev"'}.

From another terminal, start a 30-second task:

  ${curl} ${session}/runs -d '{"input": "Export my orders"}'

Then stop it. The answer is the cancelled result:

  ${curl} -X POST ${session}/abort
`);
}

// The client for @modelcontextprotocol/conformance: a session in workerd that calls each tool of the given server.
import { startWorker } from "../../../support/node.ts";

const url = process.argv.at(-1)!.replace("localhost", "127.0.0.1");
const worker = await startWorker({ entry: "test/tools/mcp/support/agent.ts" });
try {
  const session = worker.session();
  await session.setContext({ sources: [{ id: "suite", url, defaults: { needsApproval: false } }] });
  const run = async (calls: unknown[]) => session.result(await session.send(JSON.stringify(calls)));
  const { tools }: { tools: { name: string }[] } = JSON.parse((await run([])).text);
  const { rounds } = await run(tools.map(({ name }) => [name, name.endsWith("add_numbers") ? { a: 2, b: 3 } : {}]));
  const calls = rounds.flatMap((round) => round.calls);
  console.log(JSON.stringify(calls), worker.output);
  if (calls.some((call) => call.status !== "completed")) process.exitCode = 1;
} finally {
  await worker.dispose();
}

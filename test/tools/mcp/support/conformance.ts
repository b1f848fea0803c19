// The client for @modelcontextprotocol/conformance: a session in workerd that calls the given server's tools, and an
// owner who logs in or says yes whenever a call asks.
import { isLoginQuestion } from "../../../../src/protocol/login-question.ts";
import { until } from "../../../support/node.ts";
import { ownerOn, startLoginWorker } from "./logins.ts";

interface Tool {
  name: string;
  inputSchema: unknown;
}

/** The suite expects this client id. Nothing fetches it. */
const clientMetadataUrl = "https://conformance-test.local/client-metadata.json";

const url = process.argv.at(-1)!;
const scenario = process.env.MCP_CONFORMANCE_SCENARIO ?? "";
const given = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const client = given.client_id && { id: given.client_id, secret: given.client_secret, issuer: given.issuer };
const oauth = scenario.startsWith("auth/") && { clientMetadataUrl, client };

function callsFor(tools: Tool[]) {
  // This scenario's server only lists its tool.
  if (scenario === "json-schema-ref-no-deref") return [];
  if (scenario === "json-schema-2020-12-preservation") {
    const schema = tools.find(({ name }) => name === "suite__json_schema_2020_12_tool")?.inputSchema;
    return [["suite__json_schema_echo", { schema }]];
  }
  const asked: { name: string; arguments: unknown }[] | undefined = given.toolCalls;
  if (asked) return asked.map((call) => [`suite__${call.name}`, call.arguments]);
  return tools.map(({ name }) => [name, name.endsWith("add_numbers") ? { a: 2, b: 3 } : {}]);
}

const worker = await startLoginWorker();
try {
  const user = await ownerOn(worker);
  const session = await user.session({ sources: [{ id: "suite", url, oauth, defaults: { needsApproval: false } }] });

  async function run(calls: unknown[]) {
    const sent = await session.send(JSON.stringify(calls));
    const { text, rounds } = await until(async () => {
      const { result, calls: open } = await session.getRun(sent);
      const asking = open.find(({ question }) => question);
      if (!asking) return result;
      const seq = (await session.getSession()).seq;
      if (isLoginQuestion(asking.question)) {
        const page = await user.logIn(asking);
        if (page.status !== 200) throw new Error(page.text);
      } else await session.request("POST", `/calls/${asking.id}/answer`, { answer: true });
      await until(async () => (await session.getSession()).seq > seq);
      return undefined;
    });
    return { tools: (JSON.parse(text) as { tools: Tool[] }).tools, calls: rounds.flatMap((round) => round.calls) };
  }

  const { tools } = await run(oauth ? [["connect_suite", {}]] : []);
  const { calls } = await run(callsFor(tools));
  console.log(JSON.stringify(calls), worker.output);
  if (calls.some((call) => call.status !== "completed")) process.exitCode = 1;
} finally {
  await worker.dispose();
}

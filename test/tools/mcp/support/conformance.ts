// The client for @modelcontextprotocol/conformance: a session in workerd that calls each tool of the given server, and
// an owner who logs in whenever a call asks.
import { isLoginQuestion } from "../../../../src/protocol/login-question.ts";
import { until } from "../../../support/node.ts";
import { ownerOn, startLoginWorker } from "./logins.ts";

/** The suite expects this client id. Nothing fetches it. */
const clientMetadataUrl = "https://conformance-test.local/client-metadata.json";

const url = process.argv.at(-1)!;
const given = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}") as Record<string, string>;
const client = given.client_id && { id: given.client_id, secret: given.client_secret, issuer: given.issuer };
const oauth = !!process.env.MCP_CONFORMANCE_SCENARIO?.startsWith("auth/") && { clientMetadataUrl, client };

const worker = await startLoginWorker();
try {
  const user = await ownerOn(worker);
  const session = await user.session({ sources: [{ id: "suite", url, oauth, defaults: { needsApproval: false } }] });

  async function run(calls: unknown[]) {
    const sent = await session.send(JSON.stringify(calls));
    const { text, rounds } = await until(async () => {
      const { result, calls: open } = await session.getRun(sent);
      const asking = open.find(({ question }) => isLoginQuestion(question));
      if (!asking) return result;
      const seq = (await session.getSession()).seq;
      const page = await user.logIn(asking);
      if (page.status !== 200) throw new Error(page.text);
      await until(async () => (await session.getSession()).seq > seq);
      return undefined;
    });
    const names = (JSON.parse(text) as { tools: { name: string }[] }).tools.map(({ name }) => name);
    return { names, calls: rounds.flatMap((round) => round.calls) };
  }

  const { names } = await run(oauth ? [["connect_suite", {}]] : []);
  const { calls } = await run(names.map((name) => [name, name.endsWith("add_numbers") ? { a: 2, b: 3 } : {}]));
  console.log(JSON.stringify(calls), worker.output);
  if (calls.some((call) => call.status !== "completed")) process.exitCode = 1;
} finally {
  await worker.dispose();
}

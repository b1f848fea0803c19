import { onTestFinished } from "vitest";
import { signToken } from "../../../src/access/tokens.ts";
import type { AgentOptions } from "../../../src/index.ts";
import { API_KEY, manualTool, type MockReply, type SessionClient, type Setup, start } from "../../support/index.ts";

export const AT_ONCE = { background: { afterMs: 0 } };

/** The marked words of a prompt, in order. */
export const wordsIn = (reply: MockReply) => reply.json.match(/[A-Z]+-\d/g)?.join(" ");

/** The session as the caller "ann", whose token has a budget, as a guest's does. */
export async function asAnn(session: SessionClient, tokens: number) {
  const grant = { binding: "SESSION", sessionId: session.id, caller: { id: "ann", claims: {} }, budget: { tokens } };
  return session.as(
    await signToken({ ...grant, scopes: ["send", "operate"], expiresAt: Date.now() + 60_000 }, API_KEY),
  );
}

export const followUps = async (session: SessionClient) => (await session.listRuns()).filter((run) => run.trigger);

/** A session whose first run has ended, and has left a call to `job` open. */
export async function leftOpen<Job extends NonNullable<AgentOptions["tools"]>[string]>(
  job: Job,
  agent: Partial<AgentOptions> = {},
  setup?: Setup,
) {
  const { session, model } = start({ ...agent, tools: { job, ...agent.tools } }, setup);
  onTestFinished(async () => {
    await session.abort();
  });
  const run = await session.send("ASK-1");
  (await model.next()).call("job");
  const second = (await model.next()).say("SAY-1");
  await session.result(run);
  return { session, model, job, run, second, call: (await session.getRun(run)).calls[0]! };
}

/** The same, with a handler that the test holds. */
export async function leftRunning(
  options?: Parameters<typeof manualTool>[0],
  agent?: Partial<AgentOptions>,
  setup?: Setup,
) {
  const open = await leftOpen(manualTool({ ...AT_ONCE, ...options }), agent, setup);
  return { ...open, handler: await open.job.execute.next() };
}

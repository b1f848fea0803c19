import { afterAll, beforeAll } from "vitest";
import type { Run } from "../../../../src/protocol/shapes/run.ts";
import type { McpSourceOptions } from "../../../../src/tools/mcp/index.ts";
import { type SessionClient, startWorker, type WorkerProcess } from "../../../support/node.ts";
import { type Backend, Wire } from "./wire.ts";

export const TOKENS = { acme: "acme-token-5f1d9c", globex: "globex-token-77ab02" };

type SourceOptions = Partial<McpSourceOptions>;

/** One Worker for the whole file, and a session and a wire for each test. */
export function mcpFixture() {
  let worker: WorkerProcess;
  const cleanUps: (() => void)[] = [];
  beforeAll(async () => {
    worker = await startWorker({ entry: "test/tools/mcp/support/agent.ts", bindings: { TOKENS } });
  });
  afterAll(async () => {
    for (const cleanUp of cleanUps) cleanUp();
    await worker.dispose();
  });

  async function wireTo(backend: Backend) {
    const wire = new Wire(backend);
    cleanUps.push(await wire.listen());
    return wire;
  }

  /** Unless a source says otherwise, its id is "shop" and its calls need no approval. */
  async function sessionWith(sources: SourceOptions[], tenant?: string) {
    const session = worker.session();
    cleanUps.push(() => session.disconnect());
    const filled = sources.map((source) => ({ id: "shop", defaults: { needsApproval: false }, ...source }));
    await session.setContext({ sources: filled, tenant });
    return session;
  }

  async function connect(backend: Backend, source: SourceOptions = {}, tenant?: string) {
    const wire = await wireTo(backend);
    return { wire, session: await sessionWith([{ url: wire.url, ...source }], tenant) };
  }

  return { connect, wireTo, sessionWith, worker: () => worker };
}

/** Starts a run in which the model makes these calls, each a name or `[name, input]`. */
export function calling(session: SessionClient, ...calls: (string | [string, unknown])[]) {
  return session.send(JSON.stringify(calls.map((call) => (typeof call === "string" ? [call, {}] : call))));
}

/** Waits for the run to complete. `read` is what the model read of each call so far, and `tools` what it was offered. */
export async function outcome(session: SessionClient, run: Run | Promise<Run>) {
  const result = await session.result(await run);
  if (result.stopReason !== "completed") throw new Error(`The run did not complete: ${JSON.stringify(result)}`);
  const seen = JSON.parse(result.text) as {
    tools: { name: string }[];
    read: unknown[];
    system?: string;
    notes: string[];
  };
  const calls = result.rounds.flatMap((round) => round.calls);
  return { calls, call: calls[0]!, ...seen, names: seen.tools.map(({ name }) => name) };
}

export function answer(session: SessionClient, call: { id: string }, value: unknown) {
  return session.request("POST", `/calls/${call.id}/answer`, { answer: value });
}

import type { StoredObject } from "../../../releases/worker.ts";
import type { SessionClient } from "../../../support/node.ts";

/** Stored sessions, by their ids. */
export type Fixture = Record<string, StoredSession>;

export interface StoredSession {
  /** The session's object and its sub-agents', by name. */
  objects: Record<string, StoredObject>;
  /** What the release that stored the session answered. */
  read?: Awaited<ReturnType<typeof readAll>>;
  /** What that release sent its model for the message "Show the prompt". */
  nextPrompt?: unknown;
}

/** All that the API key can read of a session. */
export async function readAll(session: SessionClient) {
  const { seq, usage } = await session.getSession();
  const runs = await session.listRuns({ limit: 100 });
  const calls = runs.flatMap((run) => run.calls).flatMap((call) => [call, ...(call.children ?? [])]);
  const wholeCalls = await Promise.all(calls.filter((call) => call.truncated).map((call) => session.getCall(call)));
  const files: Record<string, string> = {};
  for (const path of new Set(JSON.stringify(runs).match(/\/files\/[\w-]+/g))) {
    files[path] = Buffer.from(await (await session.request("GET", path)).arrayBuffer()).toString("base64");
  }
  const reader = await session.events();
  if (runs.length) await reader.until(() => reader.events.some((event) => event.seq >= seq));
  reader.close();
  return { usage, runs, wholeCalls, files, events: reader.events };
}

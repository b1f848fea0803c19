import type { ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { createClient, createToken } from "belay-agents/client";
import type { ScriptStep } from "../../src/testing/model.ts";
import { onTestFinished } from "vitest";
import type { TokenBody } from "../../src/protocol/tokens.ts";
import { API_KEY, Log, serve, startWorker, until } from "../support/node.ts";

interface RequestDetails {
  sessionId: string;
  said?: string;
  answers?: string[];
  input?: unknown;
}

/** A model request or a handler in the Worker, which waits for the test to write its steps. */
class HeldRequest {
  readonly asked: RequestDetails;
  isClosed = false;
  readonly #response: ServerResponse;

  constructor(asked: RequestDetails, response: ServerResponse) {
    this.asked = asked;
    this.#response = response.on("close", () => (this.isClosed = true));
    response.flushHeaders();
  }

  write(...steps: (ScriptStep | { progress: unknown } | { output: unknown } | { error: string } | { endRun: true })[]) {
    for (const step of steps) this.#response.write(`${JSON.stringify(step)}\n`);
    return this;
  }

  end(...steps: Parameters<HeldRequest["write"]>) {
    this.write(...steps).#response.end();
  }

  closed() {
    return until(() => this.isClosed, "the Worker to hang up");
  }
}

const LISTED = {
  SESSION: { className: "ListedSession", useSQLite: true },
  DIRECTORY: { className: "Directory", useSQLite: true },
};

export type Fixture = Awaited<ReturnType<typeof startFixture>>;

/** Starts the test agent in workerd, and the server through which tests direct its model and tools. */
export async function startFixture(bindings: Record<string, unknown> = {}) {
  const logs = new Map<string, Log<HeldRequest>>();
  const log = (path: string, sessionId: string) => {
    if (!logs.has(path + sessionId)) logs.set(path + sessionId, new Log(path));
    return logs.get(path + sessionId)!;
  };
  const controlServer = await serve(async (request, response) => {
    const asked = (await json(request)) as RequestDetails;
    log(request.url!, asked.sessionId).push(new HeldRequest(asked, response));
  });
  const worker = await startWorker({
    entry: "test/client/agent.ts",
    bindings: { CONTROL_URL: controlServer.origin, ...bindings },
    miniflare: bindings.WITH_DIRECTORY ? { durableObjects: LISTED } : {},
  });
  const url = `${worker.origin}/agent`;

  function session(sessionId: string = crypto.randomUUID()) {
    const admin = createClient({ url, sessionId, token: API_KEY });
    onTestFinished(() => void admin.abort().catch(() => {}));
    return {
      url,
      sessionId,
      admin,
      model: log("/model", sessionId),
      handlers: log("/handler", sessionId),
      token: async (body: Partial<TokenBody> = {}) =>
        (await createToken({ url, apiKey: API_KEY }, { sessionId, ...body })).token,
    };
  }

  async function close() {
    await worker.dispose();
    controlServer.close();
  }

  return { worker, url, session, close };
}

/** A network that delivers every request, and loses the answer to every other one. */
export function lossyFetch() {
  let requests = 0;
  return async (url: string, init: RequestInit) => {
    const response = await fetch(url, init);
    if (++requests % 2) throw new TypeError("Lost");
    return response;
  };
}

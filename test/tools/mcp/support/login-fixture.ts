import { afterAll, beforeAll, onTestFinished } from "vitest";
import { createDirectoryClient, isLoginQuestion } from "belay-agents/client";
import type { McpSourceOptions } from "belay-agents/mcp";
import type { Run } from "../../../../src/protocol/shapes/run.ts";
import type { SessionClient, WorkerProcess } from "../../../support/node.ts";
import { protectedServer } from "./authorization-server.ts";
import { calling, outcome } from "./fixture.ts";
import { ownerOn, startLoginWorker } from "./logins.ts";
import { says, shopServer } from "./shop.ts";
import type { Backend } from "./wire.ts";

export const REPLY: [string, unknown] = ["shop__reply", { with: says("Hello") }];
export const WRITE: [string, unknown] = ["shop__reply", { with: { ...says("Written"), _meta: { needs: "write" } } }];

interface Setup {
  backend?: Backend;
  source?: Partial<McpSourceOptions>;
  server?: Parameters<typeof protectedServer>[1];
}

/** One Worker for the whole file, and servers and an owner for each test. */
export function loginFixture() {
  let worker: WorkerProcess;
  beforeAll(async () => {
    worker = await startLoginWorker();
  });
  afterAll(() => worker.dispose());

  async function setUp({ backend = shopServer(), source, server: options }: Setup = {}) {
    const server = await protectedServer(backend, options);
    onTestFinished(server.close);
    const sources = [{ id: "shop", url: server.wire.url, oauth: true, defaults: { needsApproval: false }, ...source }];
    const user = await ownerOn(worker);
    const client = createDirectoryClient({ url: worker.origin, token: user.token });
    return { server, user, client, sources, session: await user.session({ sources }) };
  }

  /** The owner's first call waits for a login. */
  async function waiting(setup?: Setup) {
    const made = await setUp(setup);
    const run = await calling(made.session, "connect_shop");
    return { ...made, run, call: await asksForLogin(made.session, run, "connect_shop") };
  }

  async function connected(setup?: Setup) {
    const made = await waiting(setup);
    await made.user.logIn(made.call);
    await outcome(made.session, made.run);
    return made;
  }

  return { setUp, waiting, connected, worker: () => worker };
}

export function asksForLogin(session: SessionClient, run: Run, tool = "shop__reply") {
  return session.call(run, tool, ({ question }) => isLoginQuestion(question));
}

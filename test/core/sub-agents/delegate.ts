import { env } from "cloudflare:workers";
import { type AgentOptions, subAgent } from "../../../src/index.ts";
import { scriptedModel } from "../../../src/testing/index.ts";
import { Log, mockModel, type Setup, start } from "../../support/index.ts";

type Own = Partial<Parameters<typeof subAgent>[0]>;

/** A session whose model has given a task to the sub-agent `helper`. `child` is that sub-agent's model. */
export async function delegate(own: Own = {}, parent: Partial<AgentOptions> = {}, setup?: Setup) {
  const child = mockModel({ modelId: "child" });
  const helper = subAgent({ description: "Helps", model: child, ...own });
  const { session, model } = start({ ...parent, tools: { helper } }, setup);
  await session.setContext({ tenant: "acme" });
  const run = await session.send("The user's words", { caller: { id: "ann" } });
  (await model.next()).call(["helper", { task: "Find the parcel" }]);
  return { session, model, child, run };
}

/** A model that stalls in mid-reply. A sub-agent has no readers, so `begun` tells when its generation id has been read. */
export function stalling() {
  const begun = new Log<string>("stalled reply");
  const model = scriptedModel(function* ({ id }) {
    yield* ["It ", "is ", "in"];
    begun.push(id);
    yield { waitMs: 60_000 };
  });
  return { model, begun };
}

/** Bindings whose objects lose the messages to each other that `network.drops` matches, as during a deploy. */
export function faultyNetwork() {
  const network = { drops: undefined as RegExp | undefined, dropped: 0 };
  const get = (id: DurableObjectId) => ({
    fetch(url: string, init: RequestInit) {
      if (!url.endsWith("/peer") || !network.drops?.test(init.body as string)) {
        return env.SESSION.get(id).fetch(url, init);
      }
      network.dropped++;
      throw new Error("Network connection lost.");
    },
  });
  const getByName = (name: string) => get(env.SESSION.idFromName(name));
  const idFromString = (id: string) => env.SESSION.idFromString(id);
  return { network, setup: { env: { SESSION: { get, getByName, idFromString } } } };
}

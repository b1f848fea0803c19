// pi-durable has no wire protocol of its own, so this sends its view of the reply as the floor's frames.
import { createModels, createProvider } from "@earendil-works/pi-ai/models";
import { createRegistry, Harness } from "@earendil-works/pi-durable";
import { obj, str } from "@earendil-works/pi-schema";
import { PiHarness } from "agents/harness/pi";
import { Lifecycle } from "agents/lifecycle";
import { WebSockets } from "agents/websockets";
import { DurableObject } from "cloudflare:workers";
import { api, modelOf } from "model/pi.js";
import { callMock, instructionsOf } from "./shared.js";

export class Session extends DurableObject {
  harness = new PiHarness({ harness: (host) => open(host, this.env), defaults: { model: modelOf(this.env) } });
  webSockets = new WebSockets({ handlers: { onMessage: (_socket, data) => this.#take(JSON.parse(data)) } });
  lifecycle = Lifecycle.install(this).use(this.harness).use(this.webSockets);
  #watching;
  #stopping;
  #reply;

  async #take({ type, runId, input }) {
    const session = this.harness.session();
    if (type === "abort") return void (this.#stopping = session.abort());
    await (this.#watching ??= this.#watch(session));
    // A stop withdraws whatever is queued, so an input has to wait for it.
    await this.#stopping;
    const reply = (this.#reply = { runId, shown: 0 });
    await session.submit(input, { operationId: runId });
    const { text = "" } = await session.wait(runId);
    this.#show(reply, text);
    this.#broadcast({ type: "run.ended", runId });
  }

  async #watch(session) {
    const watch = await session.watch();
    watch.start(async ({ value }) => {
      const parts = value.docs["pi.live"]?.generation?.message?.content;
      if (parts) this.#show(this.#reply, parts.map((part) => part.text ?? "").join(""));
    });
  }

  #show(reply, text) {
    if (!reply || text.length <= reply.shown) return;
    this.#broadcast({ type: "delta", kind: "text", runId: reply.runId, text: text.slice(reply.shown) });
    reply.shown = text.length;
  }

  #broadcast(frame) {
    const json = JSON.stringify(frame);
    for (const socket of this.webSockets.getConnections()) socket.send(json);
  }
}

function open({ storage, context, onWake }, env) {
  const models = createModels();
  const auth = { apiKey: { name: "Mock", resolve: async () => ({ auth: { apiKey: "unused" } }) } };
  const model = modelOf(env);
  models.setProvider(createProvider({ id: model.provider, baseUrl: env.MOCK, auth, models: [model], api: api() }));
  const registry = createRegistry();
  const work = {
    name: "work",
    description: "Do some work",
    parameters: obj({ key: str() }),
    execute: async ({ key }) => ({ output: [{ type: "text", text: await callMock(env, key) }] }),
  };
  registry.install({
    name: "bench",
    sections: [{ key: "preamble", render: () => instructionsOf(env) }],
    tools: [work],
  });
  return Harness.open(storage, { models, registry, onWake, settings: env.SETTINGS }, context);
}

export default {
  fetch: (request, env) => env.SESSION.getByName(new URL(request.url).pathname.slice(1)).fetch(request),
};

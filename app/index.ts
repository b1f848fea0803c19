import { createWorker, defineAgent } from "belay-agents";
import { createConsole } from "belay-agents/console";
import { directory } from "belay-agents/directory";
import { widget } from "belay-agents/widget";
import { Hono } from "hono";
import { supportAgent } from "./agent.ts";
import type { Env } from "./env.ts";
import { chooseModel, offlineModel } from "./model.ts";

export { Directory } from "belay-agents/directory";
export { Books } from "./books.ts";
export class Session extends defineAgent(supportAgent, { directory: directory() }) {}

const sessions = createWorker<Env>({
  directory: directory(),
  // The page's visitors also get `inspect`, because the inspector is there to show everything.
  guests: (env) => env.GUESTS === "on" && { scopes: ["read", "send", "stop", "respond", "inspect"], perHour: 100 },
});

export default new Hono<{ Bindings: Env }>()
  .get("/demo.json", (c) => {
    const model = chooseModel(c.env);
    return c.json({ model: model.modelId, scripted: model === offlineModel, voice: Boolean(c.env.REALTIME_MODEL) });
  })
  .route("/", createConsole())
  .route("/", widget)
  .route("/", sessions);

// A subclass that tries each thing that docs/subclassing.md allows or warns of.
import { createWorker, defineAgent, subAgent, task, type AgentSession } from "belay-agents";
import { scriptedModel } from "belay-agents/testing";
import { Hono } from "hono";
import * as z from "zod";

interface Env {
  SESSION: DurableObjectNamespace;
}

let constructed = 0;

export class Session extends defineAgent(() => ({
  // The user names the tool to call, if any.
  model: scriptedModel(({ said, round }) =>
    round === 1 && ["job", "helper"].includes(said) ? [{ call: said, input: { task: "Hello" } }] : "Done.",
  ),
  tools: {
    helper: subAgent({ description: "Answers" }),
    job: task({
      description: "Finishes at its first poll",
      inputSchema: z.object({}),
      pollIntervalMs: 50,
      start: () => ({ status: "pending" }),
      poll: () => ({ status: "done", output: "finished" }),
    }),
  },
})) {
  #alarms = 0;
  #destroys = 0;
  #swallowsAlarms = false;

  constructor(ctx: DurableObjectState, env: Cloudflare.Env) {
    super(ctx, env);
    constructed++;
    ctx.storage.sql.exec("CREATE TABLE IF NOT EXISTS app_tags (tag TEXT)");
  }

  override send(body: Parameters<AgentSession["send"]>[0]) {
    if (body.input === "forbidden") throw new Error("The subclass refuses this.");
    return super.send(body);
  }

  override destroy() {
    this.#destroys++;
    return super.destroy();
  }

  override alarm() {
    this.#alarms++;
    if (!this.#swallowsAlarms) return super.alarm();
  }

  async ask(input: string) {
    const { id } = await this.send({ input });
    return (await this.getRun(id, { wait: 30 })).result?.text;
  }

  addTag(tag: string) {
    this.ctx.storage.sql.exec("INSERT INTO app_tags VALUES (?)", tag);
  }

  putValue(key: string, value: unknown) {
    this.ctx.storage.kv.put(key, value);
  }

  setOwnAlarm(at: number) {
    return this.ctx.storage.setAlarm(at);
  }

  swallowAlarms() {
    this.#swallowsAlarms = true;
  }

  async inspect() {
    const { storage } = this.ctx;
    return {
      constructed,
      alarms: this.#alarms,
      destroys: this.#destroys,
      alarmAt: await storage.getAlarm(),
      tags: [...storage.sql.exec("SELECT tag FROM app_tags")].map(({ tag }) => tag),
      values: Object.fromEntries(storage.kv.list({ prefix: "app/" })),
    };
  }
}

type Methods = Record<string, (...args: unknown[]) => Promise<unknown>>;

export default new Hono<{ Bindings: Env }>()
  .post("/rpc/:id/:method", async (c) => {
    const stub = c.env.SESSION.getByName(c.req.param("id")) as unknown as Methods;
    const args = await c.req.json<unknown[]>();
    return stub[c.req.param("method")]!(...args).then(
      (value) => Response.json({ value }),
      (error: Error) => Response.json({ error: error.message }),
    );
  })
  .route("/", createWorker());

import { createWorker, defineAgent } from "belay-agents";
import { createToken } from "belay-agents/client";
import { directory } from "belay-agents/directory";
import { Hono } from "hono";
import { getCookie, setCookie } from "hono/cookie";
import { agent } from "./agent.ts";

export { Directory } from "belay-agents/directory";
export class Session extends defineAgent(() => agent, { directory: directory() }) {}

const belay = createWorker({ directory: directory() });

export default new Hono<{ Bindings: { BELAY_API_KEY: string } }>()
  .post("/api/token", async (c) => {
    // Each browser is a customer of its own here. A real app takes the owner from its login.
    const owner = getCookie(c, "customer") ?? crypto.randomUUID();
    setCookie(c, "customer", owner, { httpOnly: true, sameSite: "Strict" });
    const fetch = async (url: string, init: RequestInit) => belay.fetch(new Request(url, init), c.env);
    const endpoint = { url: new URL(c.req.url).origin, apiKey: c.env.BELAY_API_KEY, fetch };
    const { token } = await createToken(endpoint, {
      tenant: "shop",
      owner,
      scopes: ["read", "send", "stop", "respond", "delete"],
    });
    return c.text(token);
  })
  .route("/", belay);

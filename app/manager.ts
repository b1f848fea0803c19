import type { AgentSession } from "belay-agents";
import { Hono } from "hono";
import * as z from "zod";
import type { Env } from "./env.ts";

const Decision = z.object({
  sessionId: z.templateLiteral(["guest-", z.uuid()]),
  callId: z.string(),
  approved: z.boolean(),
});

/**
 * The shop's back office. So that a visitor can play the manager, it asks for no login, and decides only in guest
 * sessions. A real one must check who is asking.
 */
export const manager: Hono<{ Bindings: Env }> = new Hono<{ Bindings: Env }>().post("/decisions", async (c) => {
  if (c.env.GUESTS !== "on") return c.notFound();
  const { data, error } = Decision.safeParse(await c.req.json().catch(() => null));
  if (!data) return c.text(z.prettifyError(error), 400);
  const session = (c.env.SESSION as DurableObjectNamespace<AgentSession>).getByName(data.sessionId);
  try {
    await session.decide(data.callId, { decision: data.approved, by: "manager" });
    return c.body(null, 204);
  } catch (refusal) {
    if (refusal instanceof Error && "code" in refusal) return c.text(refusal.message, 409);
    throw refusal;
  }
});

import { onTestFinished } from "vitest";
import type { SessionClient } from "../support/index.ts";

/** A client with a token, disconnected when the test ends. Until then, its open streams keep an alarm for the expiry. */
export async function tokenClient(session: SessionClient, ...token: Parameters<SessionClient["withToken"]>) {
  const visitor = await session.withToken(...token);
  onTestFinished(() => visitor.disconnect());
  return visitor;
}

import { onTestFinished } from "vitest";
import type { SessionClient } from "../support/index.ts";

/** A token's holder who leaves when the test ends. Until then, their open streams keep an alarm for the expiry. */
export async function tokenClient(session: SessionClient, ...token: Parameters<SessionClient["withToken"]>) {
  const visitor = await session.withToken(...token);
  onTestFinished(() => visitor.disconnect());
  return visitor;
}

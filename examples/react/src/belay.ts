import { createDirectoryClient } from "belay-agents/client";
import type { ChatMessage } from "belay-agents/react";
import type { tools } from "../worker/agent.ts";

export type Message = ChatMessage<typeof tools>;

async function fetchToken(): Promise<string> {
  const response = await fetch("/api/token", { method: "POST" });
  if (!response.ok) throw new Error("Could not sign in.");
  return response.text();
}

let pending: Promise<string> | undefined;

/** One owner's token lists that owner's conversations, and opens each of them. */
export const connection = {
  url: "/",
  // Callers share a request, or a first visit would sign up several customers at once.
  token: () => (pending ??= fetchToken().finally(() => (pending = undefined))),
};

export const directory = createDirectoryClient(connection);

import { type BaseEvent, HttpAgent, type Message, type RunAgentParameters } from "@ag-ui/client";
import { manualTool, type SessionClient, until } from "../support/index.ts";
import { fetchOf } from "./chat.ts";

export const refundTool = () => manualTool({ needsApproval: true, approver: "user", execute: (input) => input });

export const user = (id: string, content = id): Message => ({ id, role: "user", content });

/** AG-UI's own client. */
export function connect(session: SessionClient, initialMessages: Message[] = [], threadId = "t") {
  const headers = { authorization: `Bearer ${session.credential}` };
  const url = `${session.path}/ag-ui`;
  return drive(new HttpAgent({ url, headers, fetch: fetchOf(session), initialMessages, threadId }));
}

export function drive<Agent extends HttpAgent>(agent: Agent) {
  const events: BaseEvent[] = [];
  /** Resolves with the last event. */
  const run = async (parameters?: RunAgentParameters) => {
    await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
    return events.at(-1);
  };
  const say = (content: string, parameters?: RunAgentParameters) => {
    agent.addMessage(user(crypto.randomUUID(), content));
    return run(parameters);
  };
  const lines = () => agent.messages.map(({ role, content = "" }) => `${role}: ${content as string}`);
  const shows = (line: string) => until(() => lines().includes(line), line);
  return { agent, events, run, say, lines, shows };
}

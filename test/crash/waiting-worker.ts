// An agent with background calls, which reports each prompt to a server that outlasts the Worker.
import { createWorker, defineAgent, task, tool } from "belay-agents";
import { scriptedModel } from "belay-agents/testing";
import * as z from "zod";

export class Session extends defineAgent((env: { REMOTE: string }, { sessionId }) => {
  const ask = async (step: string, body: unknown = null) =>
    (await fetch(`${env.REMOTE}/${sessionId}/${step}`, { method: "POST", body: JSON.stringify(body) })).json<never>();
  const shared = { description: "Takes long", inputSchema: z.object({}), background: { afterMs: 100 } };
  return {
    // The first message names the tool to call, if any.
    model: scriptedModel(async function* ({ said, prompt }) {
      if (prompt.length === 1 && (said === "refund" || said === "export")) return yield { call: said };
      await ask("model", prompt);
      yield "Noted.";
    }),
    tools: {
      refund: tool({ ...shared, needsApproval: true, execute: () => ask("execute") }),
      export: task({ ...shared, pollIntervalMs: 200, start: () => ask("start"), poll: () => ask("poll") }),
    },
  };
}) {}

export default createWorker();

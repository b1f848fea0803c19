// An agent whose model and tools all live on a server that outlasts the Worker.
import { createWorker, defineAgent, task, tool, type ToolInvocation } from "belay-agents";
import { scriptedModel } from "belay-agents/testing";
import * as z from "zod";

export class Session extends defineAgent((env: { REMOTE: string }, { sessionId }) => {
  const ask = (step: string, body: object) =>
    fetch(`${env.REMOTE}/${sessionId}/${step}`, { method: "POST", body: JSON.stringify(body) });
  const remote =
    (step: string) =>
    async (argument: unknown, { idempotencyKey }: ToolInvocation) =>
      (await ask(step, { key: idempotencyKey, argument })).json<never>();

  const inputSchema = z.object({});
  const handler = { description: "Acts at once", inputSchema, execute: remote("execute") };
  const steps = { start: remote("start"), poll: remote("poll"), cancel: remote("cancel") };
  const job = { description: "Starts a job", inputSchema, pollIntervalMs: 20, ...steps };
  return {
    // The user names the tool to call, if any.
    model: scriptedModel(async function* ({ said, round, answers }) {
      if (round === 1 && said !== "talk") return yield { call: said };
      const { body } = await ask("model", { answers: answers.map(({ text }) => text) });
      yield* body!.pipeThrough(new TextDecoderStream());
    }),
    tools: {
      charge: tool(handler),
      lookUp: tool({ ...handler, idempotent: true }),
      pay: tool({
        ...handler,
        // Checking the input is all that comes between an `absent` and the new start.
        inputSchema: inputSchema.refine(async () => (await ask("check", {})).json()),
        verify: remote("verify"),
        undo: remote("undo"),
      }),
      export: task(job),
      render: task({ ...job, idempotent: true }),
    },
  };
}) {}

export default createWorker();

// Three levels of sub-agents. The deepest starts a job on the test's server, and leaves a request open there.
import { createWorker, defineAgent, subAgent, task, tool } from "belay-agents";
import { scriptedModel } from "belay-agents/testing";
import * as z from "zod";

export class Session extends defineAgent(({ REMOTE }: { REMOTE: string }) => {
  const ask = async (path: string, signal?: AbortSignal) => (await fetch(`${REMOTE}/${path}`, { signal })).text();
  const calling = (name: string, ...tools: string[]) =>
    scriptedModel(async () => {
      await ask(`model/${name}`);
      return tools.map((call) => ({ call, input: { task: "Dig" } }));
    });
  const plain = { description: "Works elsewhere", inputSchema: z.object({}) };
  const job = task({
    ...plain,
    start: async () => ({ status: "pending", handle: await ask("start") }),
    cancel: (handle, { signal }) => ask(`cancel/${handle}`, signal),
  });
  const hold = tool({ ...plain, execute: (_input, { signal }) => ask("hold", signal) });

  const third = subAgent({ description: "Third", model: calling("third", "job", "hold"), tools: { job, hold } });
  const second = subAgent({ description: "Second", model: calling("second", "third"), tools: { third } });
  const first = subAgent({ description: "First", model: calling("first", "second"), tools: { second } });
  return { model: calling("root", "first"), tools: { first } };
}) {}

export default createWorker();

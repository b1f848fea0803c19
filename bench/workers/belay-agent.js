import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { task, tool } from "belay-agents";
import * as z from "zod";
import { callMock, INSTRUCTIONS } from "./shared.js";

const inputSchema = z.object({ key: z.string() });

export const agent = (env) => ({
  model: createOpenAICompatible({ name: "mock", baseURL: env.MOCK })("mock"),
  instructions: INSTRUCTIONS,
  contextWindow: env.CONTEXT_WINDOW,
  tools: {
    work: tool({ description: "Do some work", inputSchema, execute: ({ key }) => callMock(env, key) }),
    job: task({
      description: "Start a job",
      inputSchema,
      start: ({ key }) => ({ status: "pending", handle: key }),
      poll: async (key) => ({ status: await callMock(env, key) }),
    }),
  },
});

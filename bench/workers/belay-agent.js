import { task, tool } from "belay-agents";
import { modelOf } from "model/ai-sdk.js";
import * as z from "zod";
import { callMock, instructionsOf } from "./shared.js";

const inputSchema = z.object({ key: z.string() });
let sharedModel;

export const agent = (env) => ({
  model: env.SHARES_MODEL ? (sharedModel ??= modelOf(env)) : modelOf(env),
  instructions: instructionsOf(env),
  contextWindow: env.CONTEXT_WINDOW,
  maxRounds: env.MAX_ROUNDS,
  tools: {
    work: tool({ description: "Do some work", inputSchema, execute: ({ key }) => callMock(env, key) }),
    ...(env.HAS_TASK && { job: jobOf(env) }),
  },
});

const jobOf = (env) =>
  task({
    description: "Start a job",
    inputSchema,
    start: ({ key }) => ({ status: "pending", handle: key }),
    poll: async (key) => ({ status: await callMock(env, key) }),
  });

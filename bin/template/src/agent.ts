import { tool, type AgentOptions } from "belay-agents";
import { scriptedModel } from "belay-agents/testing";
import * as z from "zod";

export const agent = {
  // A script, so that this runs with no key. Any AI SDK model goes here, such as createOpenAI({ apiKey })(modelId).
  model: scriptedModel([["I am a scripted model. ", { call: "wait", input: { seconds: 60 } }], "I have waited."]),
  instructions: "You are a patient assistant.",
  tools: {
    wait: tool({
      description: "Wait for a while",
      inputSchema: z.object({ seconds: z.number().min(0).max(60) }),
      execute: async ({ seconds }, { signal }) => {
        await scheduler.wait(seconds * 1000, { signal });
        return "Done";
      },
    }),
  },
} satisfies AgentOptions;

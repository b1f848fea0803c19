// An agent on a local inference server. The session's context names the server and the API.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { createWorker, defineAgent, subAgent, tool } from "belay-agents";
import * as z from "zod";

export type Setup = {
  origin: string;
  api: "openai" | "openai-compatible" | "anthropic";
  maxOutputTokens: number;
  tools?: keyof typeof TOOLS;
};

const stock = tool({
  description: "Count an item",
  inputSchema: z.object({ item: z.enum(["rope", "chalk"]) }),
  execute: ({ item }) => `3 of ${item}`,
});

const order = tool({
  description: "Find an order",
  inputSchema: z.union([z.object({ id: z.string().startsWith("A-") }), z.object({ email: z.email() })]),
  execute: () => "Shipped",
});

const TOOLS = { simple: { stock }, varied: { order, research: subAgent({ description: "Look into a question" }) } };

export class Session extends defineAgent((_env: unknown, { context }) => {
  const { origin, api, maxOutputTokens, tools } = context as Setup;
  const settings = { baseURL: `${origin}/v1`, apiKey: "unused" };
  const providers = {
    openai: createOpenAI(settings).chat,
    "openai-compatible": createOpenAICompatible({ ...settings, name: "local", includeUsage: true }),
    anthropic: createAnthropic(settings),
  };
  return {
    model: providers[api]("tiny"),
    instructions: "You work in a climbing shop.",
    modelSettings: { maxOutputTokens },
    maxRounds: 2,
    tools: tools ? TOOLS[tools] : {},
  };
}) {}

export default createWorker();

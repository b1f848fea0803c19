// An agent that can be made to hold a great deal. A context that is a string is the URL of a provider's server.
import { createOpenAI } from "@ai-sdk/openai";
import { createWorker, defineAgent, tool } from "belay-agents";
import { scriptedModel } from "belay-agents/testing";
import * as z from "zod";

/** A message such as "24 10 fail 100000" asks for 24 rounds of 10 calls, which each throw that many characters. */
const scripted = scriptedModel(({ said, round }) => {
  const [rounds, length, call = "", chars] = said.slice(0, 50).split(" ");
  if (!(round <= Number(rounds))) return ["Done."];
  return Array.from({ length: Number(length) }, () => ({ call, input: { chars: Number(chars) } }));
});

/** A string of its own, as a real tool's would be. */
const textOf = (chars: number) => new TextDecoder().decode(new Uint8Array(chars).fill(120));
const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
const sized = { description: "Works", inputSchema: z.object({ chars: z.number() }) };
const tools = {
  fail: tool({ ...sized, execute: ({ chars }) => Promise.reject(new Error(textOf(chars))) }),
  give: tool({ ...sized, execute: ({ chars }) => textOf(chars) }),
  wait: tool({ ...sized, execute: async (_, call) => (await pause(200), call.callId) }),
};

export class Session extends defineAgent((_env, { context }) => {
  // The chat API costs the most memory, since it makes a data URL of each file.
  const model = typeof context === "string" ? createOpenAI({ baseURL: context, apiKey: "key" }).chat("mock") : scripted;
  return { model, tools, gate: () => ({ verdict: "allow" }) };
}) {}

export default createWorker();

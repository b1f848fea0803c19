import { AIChatAgent } from "@cloudflare/ai-chat";
import { routeAgentRequest } from "agents";
import { convertToModelMessages, stepCountIs, streamText, tool } from "ai";
import { modelOf } from "model/ai-sdk.js";
import * as z from "zod";
import { callMock, instructionsOf } from "./shared.js";

const inputSchema = z.object({ key: z.string() });

export class Session extends AIChatAgent {
  model = modelOf(this.env);
  tools = { work: tool({ description: "Do some work", inputSchema, execute: ({ key }) => callMock(this.env, key) }) };

  async onChatMessage(_onFinish, options) {
    return streamText({
      model: this.model,
      system: instructionsOf(this.env),
      messages: await convertToModelMessages(this.messages),
      tools: this.tools,
      providerOptions: this.env.PROVIDER_OPTIONS,
      stopWhen: stepCountIs(10),
      abortSignal: options?.abortSignal,
    }).toUIMessageStreamResponse();
  }
}

export default { fetch: (request, env) => routeAgentRequest(request, env) };

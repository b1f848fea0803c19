import { Think } from "@cloudflare/think";
import { routeAgentRequest } from "agents";
import { tool } from "ai";
import { modelOf } from "model/ai-sdk.js";
import * as z from "zod";
import { callMock, instructionsOf } from "./shared.js";

const inputSchema = z.object({ key: z.string() });

export class Session extends Think {
  getModel() {
    return modelOf(this.env);
  }

  getSystemPrompt() {
    return instructionsOf(this.env);
  }

  getTools() {
    return { work: tool({ description: "Do some work", inputSchema, execute: ({ key }) => callMock(this.env, key) }) };
  }

  /** Think would also describe its workspace tools in each request, which no other side has to. */
  beforeTurn() {
    return { activeTools: ["work"] };
  }
}

export default { fetch: (request, env) => routeAgentRequest(request, env) };

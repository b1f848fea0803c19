// An agent that can leave every kind of record behind. Its model does what the user's message names.
import { createOpenAI } from "@ai-sdk/openai";
import { APICallError } from "@ai-sdk/provider";
import type { AgentOptions } from "belay-agents";
import { type ScriptRequest, type ScriptStep, scriptedModel } from "../../src/testing/index.ts";
import type * as release from "first-release";
import * as z from "zod";

export type Release = Pick<typeof release, "createWorker" | "defineAgent" | "live" | "subAgent" | "task" | "tool">;

/** The world outside the agent. */
export interface Services {
  /** Services fail or hang. */
  outage: boolean;
  realtimeOrigin: string;
  /** What the agent's code has done, each line starting with its session's id. */
  log: string[];
}

/** A session's context, which turns parts of the agent on. */
export interface Features {
  summarizes?: boolean;
  audits?: boolean;
  hangsIn?: "instructions" | "summary" | "gate" | "retryCall";
}

export const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
export const LONG_TEXT = "The quick brown fox. ".repeat(20);
export const LONG_JSON = { rows: Array.from({ length: 40 }, (_, row) => ({ row })) };

const refusal = (statusCode: number) =>
  new APICallError({ message: "Refused", statusCode, url: "scripted", requestBodyValues: undefined });

/** "Call a, b" calls those tools, and then answers with what they said. */
function* reply({ said, round, prompt, answers }: ScriptRequest, outage: boolean): Generator<ScriptStep> {
  if (said === "Show the prompt") return yield JSON.stringify(prompt);
  if (said === "Stall" && outage) return yield* ["Half a ", { waitMs: 600_000 }];
  if (!said.startsWith("Call ")) return yield `Answer to: ${said}`;
  const tools = said.slice("Call ".length).split(", ");
  if (round > 1) return yield JSON.stringify(answers.slice(-tools.length).map(({ text }) => text));
  yield { reasoning: "Tools will help." };
  yield "On it.";
  yield { type: "source", sourceType: "url", id: "1", url: "https://example.com/", title: "Example" };
  for (const call of tools) yield { call, input: call === "helper" ? { task: "Call text, refund" } : { order: "A-1" } };
}

export function agentOf(belay: Release, services: Services, sessionId: string, features: Features = {}): AgentOptions {
  const log = (line: string) => void services.log.push(`${sessionId}: ${line}`);
  const hang = async (where: string) => {
    log(where);
    if (services.outage) await new Promise((resolve) => setTimeout(resolve, 600_000));
  };
  const hook = async (name: Features["hangsIn"] & string) => features.hangsIn === name && hang(name);
  const reach = (line: string) => {
    if (services.outage) throw new Error("The service is down.");
    log(line);
  };

  const shape = { description: "A tool", inputSchema: z.looseObject({}), timeoutMs: 86_400_000 };
  const returning = (output: unknown, toModelOutput?: () => never) =>
    belay.tool({ ...shape, execute: () => output, toModelOutput });
  const refund = belay.tool({ ...shape, needsApproval: true, execute: ({ order }) => `refunded ${String(order)}` });
  const text = returning(LONG_TEXT);
  const picture = { type: "content", value: [{ type: "image-data", data: PIXEL, mediaType: "image/png" }] };
  const tools = {
    text,
    refund,
    json: returning(LONG_JSON),
    picture: returning("a picture", () => picture as never),
    poison: returning({ temperature: 21 }, () => ({ type: "text", value: { temperature: 21 } }) as never),
    broken: belay.tool({ ...shape, execute: () => Promise.reject(new Error(LONG_TEXT)) }),
    slow: belay.tool({ ...shape, execute: () => hang("slow").then(() => "slow is done") }),
    safe: belay.tool({ ...shape, idempotent: true, execute: () => hang("safe").then(() => "safe is done") }),
    page: belay.tool(shape),
    helper: belay.subAgent({ description: "Helps", tools: { text, refund } }),
    job: belay.task({
      ...shape,
      start: () => ({ status: "pending", handle: "job-1", progress: 0.5, question: "Which colour?" }),
      poll: (handle, { answer }) =>
        answer ? { status: "done", output: [handle, answer] } : { status: "pending", question: "Which colour?" },
      cancel: (handle, { caller, context }) => reach(`cancel ${JSON.stringify([handle, caller.id, context])}`),
    }),
    launch: belay.task({
      ...shape,
      start: () => hang("launch").then(() => ({ status: "pending" as const })),
      cancel: (handle) => reach(`cancel ${JSON.stringify([handle])}`),
    }),
  };

  const summarizer = scriptedModel(() => hook("summary").then(() => "They spoke of foxes."));
  const realtime = createOpenAI({ apiKey: "unused", baseURL: `${services.realtimeOrigin}/v1` });
  return {
    model: scriptedModel((request) => {
      if (request.said === "Be busy" && services.outage) throw refusal(503);
      if (request.said === "Refuse files" && JSON.stringify(request.prompt).includes(PIXEL)) throw refusal(400);
      return reply(request, services.outage);
    }),
    live: belay.live(realtime.experimental_realtime("gpt-realtime-2.1")),
    prices: { scripted: { input: 1, output: 2 } },
    async instructions() {
      await hook("instructions");
      // A real wait lets the first release store a malformed output before it fails to build a prompt from it.
      await new Promise((resolve) => setTimeout(resolve, 10));
      return "Be brief.";
    },
    gate: () => hook("gate").then(() => ({ verdict: "allow", reason: "It is safe.", cost: 0.001 })),
    retryCall: () => hook("retryCall").then(() => false),
    settleUsage: () => (services.outage ? undefined : { inputTokens: 70, outputTokens: 7 }),
    onEvent: features.audits ? ({ seq }, { caller }) => reach(`event ${seq} of ${caller.id}`) : undefined,
    ...(features.summarizes ? { contextWindow: 3000, summarize: summarizer } : { tools }),
  };
}

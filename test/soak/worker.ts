// An agent with one of everything. Its model, tools, hook and collector all live in the soak's own process.
import { APICallError } from "@ai-sdk/provider";
import { type AgentOptions, createWorker, defineAgent, subAgent, task, tool, type ToolInvocation } from "belay-agents";
import { directory } from "belay-agents/directory";
import { mcpSource } from "belay-agents/mcp";
import { otlp } from "belay-agents/otel";
import { scriptedModel } from "belay-agents/testing";
import { EventSourceParserStream } from "eventsource-parser/stream";
import * as z from "zod";
import { type ModelRequest, secretsIn, type ToolRequest } from "./messages.ts";

export { Directory } from "belay-agents/directory";

type Post = (path: string, body: object, signal?: AbortSignal) => Promise<Response>;

/** They are long enough that Belay's estimate of a prompt is never below what the model bills for it. */
const INSTRUCTIONS = "Help the user. ".repeat(140);
const TIMEOUT_MS = 5000;

function modelOf(post: Post, sessionId: string) {
  return scriptedModel(async function* ({ id, prompt, tools = [], headers, responseFormat, abortSignal }) {
    const request: ModelRequest = {
      sessionId,
      runId: headers?.["x-run"],
      at: Date.now(),
      generationId: id,
      tools: tools.map(({ name }) => name),
      secrets: secretsIn(JSON.stringify(prompt)),
      wantsJson: responseFormat?.type === "json",
    };
    const { body } = await post("model", request, abortSignal);
    const events = body!.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
    for await (const { data } of events) yield JSON.parse(data);
  });
}

function toolsOf(post: Post) {
  const remote = (step: string, name: string) => async (input: unknown, call: ToolInvocation) => {
    const { sessionId, runId, callId, signal } = call;
    const [secret] = secretsIn(JSON.stringify(input ?? null));
    const request: ToolRequest = { sessionId, runId, at: Date.now(), tool: name, callId, secret };
    return (await post(step, request, signal)).json<never>();
  };
  const plain = { description: "Acts", inputSchema: z.object({ text: z.string() }), timeoutMs: TIMEOUT_MS };
  const handler = (name: string) => ({ ...plain, execute: remote("execute", name) });
  const job = (name: string) => ({
    ...plain,
    pollIntervalMs: 300,
    start: remote("start", name),
    poll: remote("poll", name),
    cancel: remote("cancel", name),
  });
  const later = () => new Date(Date.now() + 1000).toISOString();
  const background = { afterMs: 100 };
  return {
    charge: tool({ ...handler("charge"), undo: remote("undo", "charge") }),
    ship: tool({ ...handler("ship"), finishOnStop: true, undo: remote("undo", "ship") }),
    lookUp: tool({ ...handler("lookUp"), idempotent: true }),
    pay: tool({ ...handler("pay"), verify: remote("verify", "pay"), undo: remote("undo", "pay") }),
    refund: tool({ ...handler("refund"), needsApproval: true }),
    sign: tool({ ...handler("sign"), needsApproval: true, background }),
    export: task(job("export")),
    render: task({ ...job("render"), idempotent: true, background }),
    locate: tool(plain),
    remind: tool({
      ...plain,
      execute: async ({ text }, call) => (await call.schedule({ input: text, at: later() })).id,
    }),
    escalate: tool({ ...plain, execute: (_input, call) => call.handOff() }),
    quit: tool({ ...plain, execute: (_input, call) => call.cancelRun() }),
  };
}

function agentOf({ WORLD }: { WORLD: string }, { sessionId }: { sessionId: string }): AgentOptions {
  const post: Post = async (path, body, signal) => {
    const url = `${WORLD}/${path}`;
    const response = await fetch(url, { method: "POST", body: JSON.stringify(body), signal });
    if (response.ok) return response;
    throw new APICallError({ message: await response.text(), statusCode: response.status, url, requestBodyValues: {} });
  };
  const common = (isSubAgent: boolean): Partial<AgentOptions> => ({
    instructions: INSTRUCTIONS,
    prepareRound: ({ runId }) => ({ modelSettings: { headers: { "x-run": runId } } }),
    onEvent: async (event) => (await post("event", { sessionId, isSubAgent, event })).text(),
  });
  const tools = toolsOf(post);
  const { charge, pay, refund, export: exportJob } = tools;
  const helper = { ...common(true), description: "Helps", tools: { charge, pay, refund, export: exportJob } };
  return {
    ...common(false),
    model: modelOf(post, sessionId),
    fallbackModels: [{ ...modelOf(post, sessionId), modelId: "fallback" }],
    modelSettings: { maxOutputTokens: 50 },
    contextWindow: 3000,
    summarize: true,
    // In every other session, a call waits for approval until someone decides.
    timeouts: /[13579]$/.test(sessionId) ? { approvalMs: TIMEOUT_MS } : {},
    settleUsage: async (generationId) => (await (await post("usage", { generationId })).json<never>()) ?? undefined,
    tools: { ...tools, helper: subAgent(helper), researcher: subAgent({ ...helper, background: true }) },
    toolSources: [
      mcpSource({
        id: "mcp",
        url: `${WORLD}/mcp`,
        headers: () => ({ "x-session": sessionId, "x-at": String(Date.now()) }),
        defaults: { needsApproval: false, timeoutMs: TIMEOUT_MS },
      }),
    ],
  };
}

export class Session extends defineAgent(agentOf, {
  directory: directory(),
  tracing: otlp((env) => ({ url: `${env.WORLD}/traces` })),
}) {}

export default createWorker({ directory: directory() });

// An agent that can talk. Its settings come in the session's context, and its tools call out to the test.
import { createGoogle } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import type { ToolResultOutput } from "@ai-sdk/provider-utils";
import { createWorker, defineAgent, task, tool, type AgentOptions } from "belay-agents";
import { live, type LiveOptions } from "belay-agents/live";
import { mcpSource } from "belay-agents/mcp";
import { otlp } from "belay-agents/otel";
import { scriptedModel } from "belay-agents/testing";
import * as z from "zod";
import type { OnInput } from "../../src/agent/on-input.ts";
import type { AgentFactory } from "../../src/agent/options.ts";

interface Env {
  OTLP_URL?: string;
}

export interface Setup {
  origin: string;
  provider: "openai" | "google";
  live?: LiveOptions | false;
  agent?: Partial<AgentOptions>;
  noTools?: boolean;
  finishOnStop?: boolean;
  /** Of every tool. */
  background?: { afterMs: number };
  /** The text model's id, since a prompt is fitted to the model that reads it. */
  modelId?: string;
  realtimeId?: string;
  /** The text of every summary. Without it, none is written. */
  summary?: string;
  mcpUrl?: string;
  /** `onInput` asks the test for its verdict. */
  screens?: boolean;
  /** Of every tool. */
  inputSchema?: object;
  /** What `toModelOutput` gives for every output of the tools that call out. */
  forModel?: ToolResultOutput;
}

const tracing = otlp(({ OTLP_URL: url }: Env) => (url ? { url } : undefined));

const agent: AgentFactory<Env> = (_env, { context }) => {
  const { origin, provider, modelId, background, forModel, ...setup } = context as unknown as Setup;
  const settings = { apiKey: "provider-secret", baseURL: `${origin}/v1` };
  const realtime =
    provider === "openai"
      ? createOpenAI(settings).experimental_realtime(setup.realtimeId ?? "gpt-realtime-2.1")
      : createGoogle(settings).experimental_realtime("gemini-live");
  const ask = async (name: string, body: unknown, signal?: AbortSignal) => {
    const response = await fetch(`${origin}/${name}`, { method: "POST", body: JSON.stringify(body), signal });
    if (!response.ok) throw new Error(await response.text());
    return response.json<never>();
  };
  const inputSchema = setup.inputSchema ?? z.object({ note: z.string().optional() });
  const shape = { description: "A tool", background, inputSchema };
  const remote = (name: string, needsApproval = false) =>
    tool({
      ...shape,
      needsApproval,
      finishOnStop: setup.finishOnStop,
      toModelOutput: forModel && (() => forModel),
      execute: async (input, { signal, cancelRun }) => {
        const output: string = await ask(name, input, signal);
        if (output === "hang up") cancelRun();
        return output;
      },
    });

  const tools = {
    lookup: remote("lookup"),
    save: remote("save"),
    refund: remote("refund", true),
    job: task({
      ...shape,
      pollIntervalMs: 20,
      start: () => ({ status: "pending", handle: 7 }),
      poll: (handle, { signal }) => ask("poll", handle, signal),
      cancel: (handle) => ask("cancel", handle),
    }),
    goodbye: tool({
      ...shape,
      execute: (_input, { cancelRun }) => {
        cancelRun("said goodbye");
        return "bye";
      },
    }),
  };
  return {
    // It answers with its own prompt, so that a test can see what a text model would read.
    model: { ...scriptedModel(({ prompt }) => JSON.stringify(prompt)), ...(modelId && { modelId }) },
    instructions: "You are the shop's agent.",
    // JSON cannot carry the `undefined` that an app's condition leaves in an option.
    live: setup.live === false ? undefined : live(realtime, { inputAudioTranscription: undefined, ...setup.live }),
    tools: setup.noTools ? {} : tools,
    toolSources: setup.mcpUrl ? [mcpSource({ id: "shop", url: setup.mcpUrl, defaults: { needsApproval: false } })] : [],
    gate: (call, { cancelRun }) => {
      const { note } = call.input as { note?: string };
      if (note === "hang up") cancelRun("the gate said so");
      return { verdict: note === "forbidden" ? "deny" : "allow" };
    },
    retryCall: (call) => call.error === "flaky",
    summarize: setup.summary !== undefined && scriptedModel(() => setup.summary!),
    ...setup.agent,
  };
};

const onInput: OnInput<Env> = async (input, { context, caller }) => {
  const { origin, screens } = context as unknown as Setup;
  if (!screens) return undefined;
  const response = await fetch(`${origin}/screen`, { method: "POST", body: JSON.stringify({ input, caller }) });
  return response.json<never>();
};

export class Session extends defineAgent(agent, { tracing, onInput }) {}

export default createWorker();

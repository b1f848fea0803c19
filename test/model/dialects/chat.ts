// Chat Completions, as four providers speak it.
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { createOpenRouter } from "@openrouter/ai-sdk-provider";
import { createWorkersAI } from "workers-ai-provider";
import { BASE_URL, signed, streamed, type Dialect, type Script } from "../wire.ts";

interface Body {
  messages: {
    role: string;
    content: unknown;
    tool_call_id?: string;
    tool_calls?: { id: string; function: { name: string; arguments: string } }[];
    reasoning_details?: { signature?: string }[];
  }[];
}

const settings = { baseURL: BASE_URL, apiKey: "key" };
const error = (code: number, message: string) => ({ error: { message, code } });

/** `thought` gives the delta for a piece of reasoning, and with no text for its end. */
function chunks(script: Script, thought: (text?: string) => object) {
  const { id, finish } = script;
  const chunk = (delta: object, finish_reason?: string) => ({ id, choices: [{ index: 0, delta, finish_reason }] });
  let calls = 0;
  const body = streamed(script).flatMap(({ piece, deltas, closed }) => {
    if ("text" in piece) return deltas.map((content) => ({ content }));
    if ("think" in piece) return [...deltas.map(thought), ...(closed ? [thought()] : [])];
    const index = calls++;
    // Some servers start their ids afresh in every reply.
    const opening = { index, id: `call_${index}`, type: "function", function: { name: piece.call, arguments: "" } };
    const rest = deltas.map((text) => ({ index, function: { arguments: text } }));
    return [opening, ...rest].map((call) => ({ tool_calls: [call] }));
  });
  const events = [{ role: "assistant" }, ...body].map((delta) => chunk(delta));
  if (!finish) return events;
  const usage = { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110, cost: 0.25 };
  return [...events, chunk({}, finish === "calls" ? "tool_calls" : finish), { id, choices: [], usage }, "[DONE]"];
}

function fault({ messages }: Body, validId = /^.{1,40}$/) {
  const seen = new Set<string>();
  const open = new Set<string>();
  for (const { role, content, tool_calls: calls = [], tool_call_id: answers } of messages) {
    if (role === "tool" && !open.delete(answers!)) return "a tool message must answer a preceding call";
    if (role !== "tool" && open.size) break;
    if (!content && !calls.length) return "a message needs content or tool_calls";
    for (const { id, function: call } of calls) {
      if (seen.has(id) || !validId.test(id)) return `invalid or repeated call id ${id}`;
      if (!/^[\w-]{1,64}$/.test(call.name) || !/^\{.*\}$/s.test(call.arguments)) return "invalid function call";
      seen.add(id);
      open.add(id);
    }
  }
  return open.size ? "tool_calls must be followed by a tool message for each id" : undefined;
}

/** Mistral's models are the strictest that these servers host. */
function mistralFault(body: Body) {
  const roles = body.messages.map(({ role }) => role).join();
  return roles.includes("tool,user") ? "Unexpected role 'user' after role 'tool'" : fault(body, /^[a-zA-Z0-9]{9}$/);
}

export const openaiChat: Dialect = {
  name: "OpenAI chat",
  model: (fetch) => createOpenAI({ ...settings, fetch }).chat("gpt-4.1"),
  events: (script) => chunks(script, () => ({})),
  error,
  tooLong: "This model's maximum context length is 8192 tokens. However, your messages resulted in 8545 tokens.",
  fault: (body: Body) => fault(body),
  lacks: ["reasoning", "signatures"],
};

export const compatible: Dialect = {
  name: "OpenAI-compatible",
  model: (fetch) => createOpenAICompatible({ ...settings, name: "local", includeUsage: true, fetch })("open-model"),
  events: (script) => chunks(script, (reasoning_content) => ({ reasoning_content })),
  error,
  tooLong: "the request exceeds the available context size, try increasing it",
  fault: mistralFault,
  lacks: ["signatures"],
};

export const openrouter: Dialect = {
  name: "OpenRouter",
  model: (fetch) => createOpenRouter({ ...settings, fetch }).chat("anthropic/claude-sonnet-4.5"),
  events: (script) =>
    chunks(script, (text) => {
      const signature = text === undefined ? signed(script.id) : undefined;
      return { reasoning_details: [{ type: "reasoning.text", format: "anthropic-claude-v1", text, signature }] };
    }),
  error,
  tooLong: "This endpoint's maximum context length is 200000 tokens. However, you requested about 250000 tokens.",
  fault(body: Body, issued) {
    const details = body.messages.flatMap((message) => message.reasoning_details ?? []);
    return details.every(({ signature }) => issued.includes(`"${signature}"`)) ? fault(body) : "Invalid signature";
  },
};

export const workersAi: Dialect = {
  name: "Workers AI",
  model: (fetch) => createWorkersAI({ accountId: "account", apiKey: "key", fetch })("@cf/openai/gpt-oss-120b"),
  events: compatible.events,
  error: (code, message) => ({ success: false, errors: [{ code, message }] }),
  tooLong: "The estimated number of input and maximum output tokens (9000) exceeded this model context window limit.",
  fault: mistralFault,
  lacks: ["signatures", "id", "stream errors"],
};

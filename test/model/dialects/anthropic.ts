import { createAnthropic } from "@ai-sdk/anthropic";
import { BASE_URL, signed, streamed, type Dialect } from "../wire.ts";

interface Block {
  type: string;
  id?: string;
  tool_use_id?: string;
  text?: string;
  signature?: string;
  input?: unknown;
  content?: unknown;
  caller?: { tool_id?: string };
}

interface Body {
  container?: unknown;
  messages: { role: string; content: Block[] }[];
}

const ERRORS: Record<number, string> = {
  400: "invalid_request_error",
  429: "rate_limit_error",
  503: "overloaded_error",
};

export function block(index: number, content_block: object, deltas: object[] = [], closed = true) {
  return [
    { type: "content_block_start", index, content_block },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    ...(closed ? [{ type: "content_block_stop", index }] : []),
  ];
}

/** `ending` is the last delta: a stop reason, and whatever comes with it. */
export function message(id: string, blocks: object[][], ending?: object) {
  const usage = { input_tokens: 60, cache_read_input_tokens: 40, output_tokens: 1 };
  const end = [{ type: "message_delta", delta: ending, usage: { output_tokens: 10 } }, { type: "message_stop" }];
  return [
    { type: "message_start", message: { id, role: "assistant", usage } },
    ...blocks.flat(),
    ...(ending ? end : []),
  ];
}

export const anthropic: Dialect = {
  name: "Anthropic",
  model: (fetch) => createAnthropic({ baseURL: BASE_URL, apiKey: "key", fetch })("claude-sonnet-4-5"),
  countsEarly: true,
  error: (status, text) => ({ type: "error", error: { type: ERRORS[status] ?? "api_error", message: text } }),
  tooLong: "prompt is too long: 213462 tokens > 200000 maximum",

  events(script) {
    const { id, finish } = script;
    const blocks = streamed(script).map(({ piece, index, deltas, closed }) => {
      const as = (type: string, field: string) => deltas.map((delta) => ({ type, [field]: delta }));
      if ("text" in piece) return block(index, { type: "text", text: "" }, as("text_delta", "text"), closed);
      if ("think" in piece) {
        const signature = closed ? [{ type: "signature_delta", signature: signed(id) }] : [];
        return block(
          index,
          { type: "thinking", thinking: "" },
          [...as("thinking_delta", "thinking"), ...signature],
          closed,
        );
      }
      const call = { type: "tool_use", id: `toolu_${id}_${index}`, name: piece.call, input: {} };
      return block(index, call, as("input_json_delta", "partial_json"), closed);
    });
    const reasons = { stop: "end_turn", calls: "tool_use", length: "max_tokens" };
    return message(id, blocks, finish && { stop_reason: reasons[finish] });
  },

  fault({ messages, container }: Body, issued) {
    const seen = new Set<string>();
    const ours = new Set<string>();
    const theirs = new Set<string>();
    for (const { role, content } of messages) {
      if (!content.length) return "all messages must have non-empty content";
      if (content.at(-1)!.type === "thinking") return "the final block in an assistant message cannot be thinking";
      for (const [index, part] of content.entries()) {
        const { type, id = "", tool_use_id: answers = "", text, signature, input, content: inner } = part;
        const isSigned = content.slice(index).some((later) => later.type === "thinking");
        if (type === "text" && !(isSigned ? text : text!.trim()))
          return "text content blocks must contain non-whitespace text";
        if (type === "thinking" && !issued.includes(`"${signature}"`)) return "Invalid signature in thinking block";
        if (role === "user" && type !== "tool_result" && ours.size + theirs.size) return "a tool use has no result";
        if (type.endsWith("tool_use")) {
          if (seen.has(id) || !/^[\w-]+$/.test(id)) return "tool_use ids must be valid and unique";
          if (!JSON.stringify(input).startsWith("{")) return "tool_use.input must be an object";
          seen.add(id);
          (type === "tool_use" ? ours : theirs).add(id);
        } else if (type.endsWith("tool_result")) {
          if (!(type === "tool_result" ? ours : theirs).delete(answers)) return `unexpected tool_use_id in ${type}`;
          if (type === "tool_result" && JSON.stringify(inner).includes('"text":""')) return "an empty text block";
        }
      }
      if (role === "user" && ours.size) break;
    }
    if (ours.size) return "tool_use ids were found without tool_result blocks immediately after";
    const waiting = messages.flatMap(({ content }) => content).some(({ caller }) => theirs.has(caller?.tool_id ?? ""));
    return waiting && !container ? "container_id is required when there are pending tool uses" : undefined;
  },
};

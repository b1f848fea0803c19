// Special cases of OpenAI's Responses API.
import type { LanguageModelV4CallOptions, LanguageModelV4Message, LanguageModelV4Prompt } from "@ai-sdk/provider";

/** OpenAI defines these tools and the agent runs them. Each has its own type of result. */
const TYPED_TOOLS = /^openai\.(local_shell|shell|apply_patch|computer|tool_search)$/;

export function forOpenAi(options: LanguageModelV4CallOptions): LanguageModelV4CallOptions {
  const typed = options.tools?.filter((tool) => tool.type === "provider" && TYPED_TOOLS.test(tool.id));
  if (!typed?.length) return options;
  return { ...options, prompt: withPlainCalls(options.prompt, new Set(typed.map(({ name }) => name))) };
}

/**
 * OpenAI refuses a typed tool's call unless its result has that type, and "the call was stopped" does not.
 * Such a call is renamed, so that it goes as an ordinary function call. So is one that has lost its item id.
 */
function withPlainCalls(prompt: LanguageModelV4Prompt, typed: Set<string>): LanguageModelV4Prompt {
  const answers = prompt.flatMap((message) => (message.role === "tool" ? message.content : []));
  const plain = new Set(
    answers.flatMap((part) =>
      part.type === "tool-result" && typed.has(part.toolName) && (part.output.type !== "json" || !part.providerOptions)
        ? part.toolCallId
        : [],
    ),
  );
  return prompt.map((message) => {
    if (message.role === "system" || message.role === "user") return message;
    const content = message.content.map((part) =>
      "toolCallId" in part && plain.has(part.toolCallId)
        ? { ...part, toolName: `${part.toolName}_call`, providerOptions: undefined }
        : part,
    );
    return { ...message, content } as LanguageModelV4Message;
  });
}

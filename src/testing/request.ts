import type { LanguageModelV4CallOptions, LanguageModelV4ToolResultOutput } from "@ai-sdk/provider";

/** A tool's answer as the model reads it. */
export interface ToolAnswer {
  /** The tool's name. */
  tool: string;
  /** The output or the error as text. JSON is stringified. */
  text: string;
}

/** What a script is asked: the provider's own options, and the parts of them that most scripts need. */
export interface ScriptRequest extends LanguageModelV4CallOptions {
  /** The generation id that the reply will carry. */
  id: string;
  /** The text of the latest user message. */
  said: string;
  /** 1 for the first reply to that message, 2 once its calls are answered, and so on. */
  round: number;
  /** Every tool answer in the prompt, oldest first. */
  answers: ToolAnswer[];
}

export function readRequest(options: LanguageModelV4CallOptions): ScriptRequest {
  const request: ScriptRequest = { ...options, id: `gen-${crypto.randomUUID()}`, said: "", round: 1, answers: [] };
  for (const { role, content } of options.prompt) {
    if (role === "assistant") request.round++;
    if (role === "user") {
      request.said = content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
      request.round = 1;
    }
    for (const part of role === "tool" ? content : []) {
      if (part.type === "tool-result") request.answers.push({ tool: part.toolName, text: textOf(part.output) });
    }
  }
  return request;
}

function textOf(output: LanguageModelV4ToolResultOutput): string {
  switch (output.type) {
    case "text":
    case "error-text":
      return output.value;
    case "json":
    case "error-json":
      return JSON.stringify(output.value);
    case "execution-denied":
      return output.reason ?? "";
    case "content":
      return output.value.map((part) => (part.type === "text" ? part.text : `[${part.type}]`)).join("\n");
  }
}

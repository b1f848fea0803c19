import type { LanguageModelV4CallOptions, LanguageModelV4ToolResultOutput } from "@ai-sdk/provider";
import { NOTE_CLOSING, NOTE_OPENING } from "../protocol/note-marks.ts";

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
  /** The text of the user's latest message, which may be a steering message. It is never a note. */
  said: string;
  /** 1 for a run's first reply, 2 once its calls are answered, and so on. Notes and steering do not reset it. */
  round: number;
  /** Every tool answer in the prompt, oldest first. */
  answers: ToolAnswer[];
  /** The text of every note in the prompt, without its marks, oldest first. */
  notes: string[];
}

export function readRequest(options: LanguageModelV4CallOptions): ScriptRequest {
  const id = `gen-${crypto.randomUUID()}`;
  const request: ScriptRequest = { ...options, id, said: "", round: 1, answers: [], notes: [] };
  // A user's message that comes between a round's answers and the next reply is steering the run.
  let isMidRun = false;
  for (const { role, content } of options.prompt) {
    if (role === "assistant") {
      request.round++;
      isMidRun = false;
    } else if (role === "tool") {
      isMidRun = true;
      for (const part of content) {
        if (part.type === "tool-result") request.answers.push({ tool: part.toolName, text: textOf(part.output) });
      }
    } else if (role === "user") {
      const text = content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
      if (text.startsWith(NOTE_OPENING) && text.endsWith(NOTE_CLOSING)) {
        request.notes.push(text.slice(NOTE_OPENING.length, -NOTE_CLOSING.length));
      } else {
        request.said = text;
        if (!isMidRun) request.round = 1;
      }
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

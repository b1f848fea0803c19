import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { BASE_URL, signed, streamed, type Dialect } from "../wire.ts";

interface Part {
  text?: string;
  thoughtSignature?: string;
  functionCall?: { args: unknown };
  functionResponse?: object;
}

const STATUSES: Record<number, string> = { 400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE" };

export function chunk(responseId: string, parts: object[], finishReason?: string) {
  const usageMetadata = { promptTokenCount: 100, candidatesTokenCount: finishReason ? 10 : 1 };
  return { responseId, usageMetadata, candidates: [{ content: { role: "model", parts }, finishReason }] };
}

export const google: Dialect = {
  name: "Google",
  model: (fetch) => createGoogleGenerativeAI({ baseURL: BASE_URL, apiKey: "key", fetch })("gemini-3-pro-preview"),
  countsEarly: true,
  error: (code, message) => ({ error: { code, message, status: STATUSES[code] ?? "UNKNOWN" } }),
  tooLong: "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).",

  events(script) {
    const { id, finish, pieces } = script;
    // A reply has one signature: on its first call, or else on an empty text at its end.
    const firstCall = pieces.findIndex((piece) => "call" in piece);
    const parts = streamed(script).flatMap(({ piece, index, deltas }): object[] => {
      if (!("call" in piece)) return deltas.map((text) => ({ text, thought: "think" in piece || undefined }));
      const thoughtSignature = index === firstCall ? signed(id) : undefined;
      if (deltas.length > 1) {
        return [{ functionCall: { name: piece.call, args: JSON.parse(piece.args || "{}") }, thoughtSignature }];
      }
      const partialArgs = [{ jsonPath: "$.city", stringValue: "Os", willContinue: true }];
      return [
        { functionCall: { name: piece.call, willContinue: true }, thoughtSignature },
        { functionCall: { partialArgs, willContinue: true } },
      ];
    });
    const last = { text: "", thoughtSignature: firstCall < 0 ? signed(id) : undefined };
    const end = finish ? [chunk(id, [last], finish === "length" ? "MAX_TOKENS" : "STOP")] : [];
    return [...parts.map((part) => chunk(id, [part])), ...end];
  },

  fault({ contents }: { contents: { role: string; parts: Part[] }[] }, issued) {
    const count = (index: number, kind: keyof Part) => contents[index]?.parts.filter((part) => part[kind]).length ?? 0;
    for (const [index, { parts }] of contents.entries()) {
      if (!parts.length) return "contents.parts must not be empty";
      if (count(index, "functionCall") !== count(index + 1, "functionResponse")) {
        return "the number of function response parts must equal the number of function call parts";
      }
      const call = parts.find((part) => part.functionCall);
      if (call && contents[index - 1]?.role !== "user") return "a function call turn must come after a user turn";
      if (call && !call.thoughtSignature) return "Function call is missing a thought_signature";
      if (call && !JSON.stringify(call.functionCall!.args).startsWith("{"))
        return "Invalid value at function_call.args";
      const isKnown = (signature = "skip_") => signature.startsWith("skip_") || issued.includes(`"${signature}"`);
      if (!parts.every((part) => isKnown(part.thoughtSignature))) return "Corrupted thought signature";
    }
    return undefined;
  },
};

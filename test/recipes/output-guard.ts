import type { LanguageModelV4, LanguageModelV4StreamPart } from "@ai-sdk/provider";
import { wrapLanguageModel } from "ai";

type Part = LanguageModelV4StreamPart;

const WITHHELD: Part[] = [
  { type: "text-start", id: "withheld" },
  { type: "text-delta", id: "withheld", delta: "Sorry, I cannot share that." },
  { type: "text-end", id: "withheld" },
];

export function guardOutput(model: LanguageModelV4, isAllowed: (text: string) => boolean | Promise<boolean>) {
  return wrapLanguageModel({
    model,
    middleware: {
      specificationVersion: "v4",
      async wrapStream({ doStream }) {
        const { stream, ...rest } = await doStream();
        const parts: Part[] = [];
        const holdBack = new TransformStream<Part, Part>({
          transform: (part) => void parts.push(part),
          async flush(out) {
            const text = parts.map((part) => (part.type === "text-delta" ? part.delta : "")).join("");
            const allowed = !text || (await isAllowed(text));
            const shown = allowed ? parts : [...WITHHELD, ...parts.filter(({ type }) => !type.startsWith("text-"))];
            for (const part of shown) out.enqueue(part);
          },
        });
        return { ...rest, stream: stream.pipeThrough(holdBack) };
      },
    },
  });
}

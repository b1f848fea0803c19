import type { Run } from "belay-agents";

const CARD_NUMBER = /\b\d(?:[ -]?\d){12,18}\b/g;

export function guardInput(input: Run["input"]) {
  const parts = typeof input === "string" ? [{ type: "text" as const, text: input }] : input;
  const texts = parts.flatMap((part) => (part.type === "text" ? part.text : []));
  if (texts.length < parts.length) return { refuse: "Please send text only." };
  const text = texts.join("\n");
  if (text.length > 4000) return { refuse: "Please keep it under 4,000 characters." };
  return { input: text.replace(CARD_NUMBER, "[card number]") };
}

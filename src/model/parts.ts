// Small helpers for the parts of a prompt.
import type { LanguageModelV4Message, LanguageModelV4Prompt, SharedV4ProviderOptions } from "@ai-sdk/provider";
import type { Json } from "../protocol/json.ts";

export type PromptPart = Exclude<LanguageModelV4Message["content"], string>[number];

/** Replaces each part of a prompt. The given prompt is never changed, and a message with no new part is shared with it. */
export function mapParts(
  prompt: LanguageModelV4Prompt,
  replace: (part: PromptPart, message: LanguageModelV4Message) => PromptPart,
): LanguageModelV4Prompt {
  return prompt.map((message) => {
    if (message.role === "system") return message;
    const given: PromptPart[] = message.content;
    let content: PromptPart[] | undefined;
    for (let index = 0; index < given.length; index++) {
      const part = replace(given[index]!, message);
      if (part !== given[index]) (content ??= [...given])[index] = part;
    }
    return content ? ({ ...message, content } as LanguageModelV4Message) : message;
  });
}

/** The options with more fields for one provider. Notes for Belay's own later use go under `belay`. */
export function withFields(
  options: SharedV4ProviderOptions | undefined,
  provider: string,
  fields: Record<string, Json>,
): SharedV4ProviderOptions {
  return { ...options, [provider]: { ...options?.[provider], ...fields } };
}

/** The options without these fields, under any provider. */
export function withoutFields(options: SharedV4ProviderOptions, names: string[]): SharedV4ProviderOptions {
  return Object.fromEntries(
    Object.entries(options).map(([provider, fields]) => [
      provider,
      Object.fromEntries(Object.entries(fields).filter(([name]) => !names.includes(name))),
    ]),
  );
}

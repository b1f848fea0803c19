export { openAICompletionsApi as api } from "@earendil-works/pi-ai/api/openai-completions.lazy";

export function modelOf(env) {
  return {
    id: "mock",
    name: "Mock",
    api: "openai-completions",
    provider: "mock",
    baseUrl: env.MOCK,
    reasoning: false,
    input: ["text"],
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
    contextWindow: 1_000_000,
    maxTokens: 32_000,
  };
}

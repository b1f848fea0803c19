import { createOpenAICompatible } from "@ai-sdk/openai-compatible";

export const modelOf = (env) => createOpenAICompatible({ name: "mock", baseURL: env.MOCK })("mock");

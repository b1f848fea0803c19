import { createAnthropic } from "@ai-sdk/anthropic";

export const modelOf = (env) => createAnthropic({ baseURL: `${env.MOCK}/v1`, apiKey: "unused" })(env.MODEL);

import { ANTHROPIC_MODELS } from "@earendil-works/pi-ai/providers/anthropic.models";

export { anthropicMessagesApi as api } from "@earendil-works/pi-ai/api/anthropic-messages.lazy";

export const modelOf = (env) => ({ ...ANTHROPIC_MODELS[env.MODEL], baseUrl: env.MOCK });

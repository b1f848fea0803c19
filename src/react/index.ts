export type { ChatMessage } from "./message.ts";
export type { BelayChatOptions } from "./options.ts";
export { type BelayChat, useBelayChat } from "./use-belay-chat.ts";

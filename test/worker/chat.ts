import { AbstractChat, DefaultChatTransport, isToolUIPart, type ChatInit, type ChatState, type UIMessage } from "ai";
import { onTestFinished } from "vitest";
import { until, type SessionClient } from "../support/index.ts";

/** A `fetch` that reaches the test's Worker, and cuts the body when its signal fires as a real one does. */
export function fetchOf(session: SessionClient) {
  return async (url: unknown, { signal, ...init }: RequestInit = {}) => {
    const { pathname, search } = new URL(String(url), "http://127.0.0.1");
    const response = await session.connection.fetch(pathname + search, init);
    const reader = response.body?.getReader();
    if (!reader) return response;
    signal?.addEventListener("abort", () => void reader.cancel().catch(() => {}));
    const body = new ReadableStream({
      async pull(controller) {
        const { done, value } = await reader.read();
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: () => reader.cancel(),
    });
    return new Response(body, response);
  };
}

export function stockTransport(session: SessionClient, body?: object) {
  const headers = { authorization: `Bearer ${session.credential}` };
  return new DefaultChatTransport({ api: `${session.path}/chat`, headers, body, fetch: fetchOf(session) });
}

/** What `useChat` wraps, with its state in plain fields. */
export class Chat extends AbstractChat<UIMessage> {
  constructor({ messages = [], ...init }: ChatInit<UIMessage>) {
    const state: ChatState<UIMessage> = {
      status: "ready",
      error: undefined,
      messages,
      pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
      popMessage: () => (state.messages = state.messages.slice(0, -1)),
      replaceMessage: (index, message) => (state.messages = state.messages.with(index, structuredClone(message))),
      snapshot: (thing) => structuredClone(thing),
    };
    super({ ...init, state });
    onTestFinished(() => this.stop());
  }

  get parts() {
    return this.lastMessage?.role === "assistant" ? this.lastMessage.parts : [];
  }

  get text() {
    return this.parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  }

  tool(name: string) {
    return this.parts.filter(isToolUIPart).find(({ type }) => type === `tool-${name}`);
  }

  until<Found>(find: () => Found) {
    return until(find, () => `${String(find)}: ${this.status} ${this.error} ${JSON.stringify(this.parts)}`);
  }

  /** Waits for the reply to read just so, and for its stream to end. */
  endsWith(text: string) {
    return this.until(() => this.text === text && this.status === "ready");
  }
}

/** The questions and answers, such as "Q1" and "A1", that messages or a prompt hold, in order. */
export function story(messages: unknown): string {
  return (
    JSON.stringify(messages)
      .match(/(?<="|\\n)[QA]\d(?="\s*[,}\]]|\\n)/g)
      ?.join(" ") ?? ""
  );
}

/** A gate that sends a refund of more than five cents to a manager. */
export const askAboveFive = ({ input }: { input: unknown }) =>
  ({ verdict: (input as { cents: number }).cents > 5 ? "ask" : "allow" }) as const;

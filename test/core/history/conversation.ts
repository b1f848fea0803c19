import type { SendBody } from "../../../src/protocol/commands.ts";
import type { HistoryPage, Message, MessagesPage } from "../../../src/protocol/history.ts";
import type { Run } from "../../../src/protocol/shapes/run.ts";
import { type MockReply, type SessionClient, type Setup, start, type TestAgent } from "../../support/index.ts";
import { refusalIn } from "../../support/session-client.ts";

/** The routes of the history, for the holder of this client's credential. Each throws when it is refused. */
export function routesOf(client: SessionClient) {
  async function ask<Answer>(method: string, path: string, body?: unknown) {
    const response = await client.request(method, path, body);
    if (!response.ok) throw await refusalIn(response);
    return (await response.json()) as Answer;
  }
  const query = (values: Record<string, string | number>) =>
    new URLSearchParams(Object.entries(values).map(([name, value]) => [name, String(value)])).toString();
  const history = (values = {}) => ask<HistoryPage>("GET", `/history?${query(values)}`);
  const messages = (values = {}) => ask<MessagesPage>("GET", `/messages?${query(values)}`);
  return {
    history,
    messages,
    send: (body: Partial<SendBody>) => ask<Run>("POST", "/runs", body),
    select: (id: string) => ask<{ leafId: string }>("POST", "/history/select", { id }),
    append: (...messages: unknown[]) => ask<{ ids: string[] }>("POST", "/messages", { messages }),
    /** The ids of the branch's entries, oldest first. */
    branch: async () => (await history({ limit: 100 })).entries.map(({ id }) => id).reverse(),
    async pages(limit: number) {
      const pages: Message[][] = [];
      for (let page = await messages({ limit }); ; page = await messages({ limit, after: page.messages.at(-1)?.id })) {
        pages.push(page.messages);
        if (!page.more) return pages;
      }
    },
  };
}

/** A session whose runs are named by the test. The run `a` asks "Question a.", and is told "Answer a.". */
export function startConversation(agent: TestAgent = {}, setup: Setup = {}) {
  const { session, model } = start(agent, setup);
  const routes = routesOf(session);

  /** One whole run, which first makes these calls. Returns its first request. */
  async function turn(runId: string, body: Partial<SendBody> = {}, ...calls: Parameters<MockReply["call"]>) {
    await routes.send({ runId, input: `Question ${runId}.`, ...body });
    const first = await model.next();
    if (calls.length) first.call(...calls);
    (calls.length ? await model.next() : first).say(`Answer ${runId}.`);
    await session.result(runId);
    return first;
  }
  return { session, model, turn, ...routes };
}

/** The text parts of a prompt. */
export function textsIn({ prompt }: MockReply) {
  return prompt.flatMap(({ content }) =>
    typeof content === "string" ? [] : content.flatMap((part) => (part.type === "text" ? part.text : [])),
  );
}

export const notesIn = (request: MockReply) => textsIn(request).filter((text) => text.startsWith("<app_note>"));
export const user = (content: unknown, fields = {}) => ({ role: "user", content, ...fields });
export const assistant = (content: unknown, fields = {}) => ({ role: "assistant", content, ...fields });
export const calling = (...ids: string[]) =>
  assistant(ids.map((toolCallId) => ({ type: "tool-call", toolCallId, toolName: "find", input: {} })));
export const answering = (toolCallId: string, output: unknown = { type: "text", value: `Found ${toolCallId}` }) => ({
  role: "tool",
  content: [{ type: "tool-result", toolCallId, toolName: "find", output }],
});
export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

// A stop that is pressed during an outage arrives after the restart has begun the reply again.
import { BelayAgent } from "belay-agents/ag-ui";
import { type ApiOptions, createChatTransport, createClient } from "belay-agents/client";
import { afterAll, expect, test } from "vitest";
import { until } from "../support/node.ts";
import { startFixture } from "./fixture.ts";

const fixture = await startFixture();
afterAll(fixture.close);

/** Sends a message, passes on the reply's text, and gives the front end's Stop. */
type FrontEnd = (options: ApiOptions, onText: (text: string) => void) => Promise<() => Promise<unknown>>;

const FRONT_ENDS: Record<string, FrontEnd> = {
  async run(options, onText) {
    const controller = new AbortController();
    const result = createClient(options).run("Hello", {
      signal: controller.signal,
      onFrame: (frame) => frame.type === "delta" && onText(frame.text),
    });
    return () => (controller.abort(), result);
  },
  async transport(options, onText) {
    const transport = createChatTransport(options);
    const messages = [{ id: "Q1", role: "user", parts: [{ type: "text", text: "Hello" }] }];
    const chunks = await transport.sendMessages({ messages, trigger: "submit-message" });
    const read = chunks.pipeTo(new WritableStream<{ delta?: string }>({ write: ({ delta = "" }) => onText(delta) }));
    return () => Promise.all([transport.stop(), read]);
  },
  async agent(options, onText) {
    const agent = new BelayAgent({ ...options, initialMessages: [{ id: "Q1", role: "user", content: "Hello" }] });
    agent.runAgent({}, { onTextMessageContentEvent: ({ event }) => onText(event.delta) }).catch(() => {});
    return () => agent.stop();
  },
};

test("every front end's stop keeps the text that was read", async () => {
  let restarted: PromiseWithResolvers<void> | undefined;
  const heldFetch = async (url: string, init: RequestInit) => (await restarted?.promise, fetch(url, init));
  const chats = await Promise.all(
    Object.entries(FRONT_ENDS).map(async ([name, begin]) => {
      const session = fixture.session();
      let read = "";
      const stop = await begin({ ...session, fetch: heldFetch }, (text) => (read += text));
      (await session.model.next()).write("Once upon a time", { waitMs: 1500 }, " there");
      await until(() => read.endsWith("there"));
      return { ...session, name, stop };
    }),
  );

  restarted = Promise.withResolvers();
  await fixture.worker.kill();
  const stops = chats.map(({ stop }) => stop());
  await fixture.worker.start();
  for (const { admin, model } of chats) {
    await admin.getSession();
    (await model.next()).write("Twice");
  }
  restarted.resolve();
  await Promise.all(stops);

  for (const { name, admin } of chats)
    expect((await admin.listRuns()).runs[0]?.result?.partialMessage?.text, name).toMatch(/^Once upon a time/);
});

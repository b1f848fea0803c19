// Belay against llama.cpp's server. The model's words are noise, but the streams, usage and refusals are the server's own.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startWorker, until, type WorkerProcess } from "../support/node.ts";
import { useServer } from "./server.ts";
import type { Setup } from "./worker.ts";

const APIS = ["openai", "openai-compatible", "anthropic"] as const;

let worker: WorkerProcess;
beforeAll(async () => {
  worker = await startWorker({ entry: "test/real-server/worker.ts" });
});
afterAll(() => worker.dispose());

async function start(setup: Setup) {
  const session = worker.session();
  await session.setContext(setup);
  return { session, ask: async (input: string) => session.result(await session.send(input)) };
}

describe("a model that never ends its reply", () => {
  const server = useServer({ end: 0, toolCall: 0 }, 32_768);

  /** How many tokens the server wrote for its last request, once it has stopped writing. */
  async function tokensWritten(): Promise<number> {
    const slot = await until(async () => {
      const [only] = await (await fetch(`${server.origin}/slots`)).json<any[]>();
      return !only.is_processing && only;
    }, "the server to stop writing");
    return [slot.next_token].flat()[0].n_decoded;
  }

  test.each(APIS)("over %s, a stop halts the server, and the next turn is taken", async (api) => {
    const { session, ask } = await start({ ...server, api, maxOutputTokens: 20_000 });
    const reader = await session.socket();
    await session.send("Tell me everything.");
    await reader.sees("delta");
    const [stopped] = await session.abort();
    expect(stopped?.result).toMatchObject({ stopReason: "cancelled", usage: { complete: false } });
    expect(stopped?.result?.partialMessage?.text).toMatch(/^[a-z]+$/);
    expect(await tokensWritten()).toBeLessThan(20_000);

    await session.setContext({ ...server, api, maxOutputTokens: 30 });
    expect(await ask("Briefly, then.")).toMatchObject({ stopReason: "length", usage: { outputTokens: 30 } });
    expect(await tokensWritten()).toBe(30);
  });
});

describe("a model with a small window", () => {
  const WINDOW = 2048;
  const server = useServer({ end: 2, toolCall: 0 }, WINDOW);

  test.each(APIS)("over %s, a conversation of several windows goes on, with stops in it", async (api) => {
    const { session, ask } = await start({ ...server, api, maxOutputTokens: 200 });
    const promptTokens: number[] = [];
    for (let turn = 0; turn < 30; turn++) {
      // Each letter is a token.
      const input = `Turn ${turn}. ${"rope ".repeat(50)}`;
      if (turn % 5 === 4) {
        await session.abort({ runId: (await session.send(input)).id });
        continue;
      }
      const { stopReason, error, rounds } = await ask(input);
      expect([turn, error?.message, stopReason]).toEqual([turn, undefined, expect.stringMatching(/completed|length/)]);
      promptTokens.push(rounds[0]!.usage.inputTokens);
    }
    const shrinks = promptTokens.filter((tokens, at) => tokens < (promptTokens[at - 1] ?? 0));
    expect(shrinks.length).toBeGreaterThan(1);
    expect(Math.max(...promptTokens)).toBeGreaterThan(WINDOW / 2);
  });

  test.each(APIS)("over %s, an input larger than the window fails alone, and earlier turns stay", async (api) => {
    const { ask } = await start({ ...server, api, maxOutputTokens: 200 });
    const before = await ask("chalk ".repeat(100));
    expect((await ask("rope ".repeat(WINDOW))).stopReason).toBe("error");
    const after = await ask("Hello?");
    expect(after.error).toBeUndefined();
    expect(after.rounds[0]?.usage.inputTokens).toBeGreaterThan(before.usage.inputTokens);
  });
});

describe("a model that calls a tool", () => {
  const server = useServer({ end: 10, toolCall: 10 }, 4096);

  test.each(APIS)("over %s, the server takes unions, patterns and a sub-agent among the tools", async (api) => {
    const { ask } = await start({ ...server, api, maxOutputTokens: 1, tools: "varied" });
    expect((await ask("Where is my order?")).stopReason).toMatch(/completed|length/);
  });

  test.each(APIS)("over %s, the call runs and the server takes its result", async (api) => {
    const { ask } = await start({ ...server, api, maxOutputTokens: 400, tools: "simple" });
    // About half of the replies make a call.
    const { rounds, error } = await until(async () => {
      const result = await ask("What is in stock?");
      return (result.error || result.rounds[0]?.calls[0]) && result;
    }, "a reply with a call");
    expect([error, rounds.length]).toEqual([undefined, 2]);
    expect(rounds[0]?.calls[0]).toMatchObject({ status: "completed", output: expect.stringMatching(/^3 of /) });
  });
});

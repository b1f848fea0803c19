import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createWorkersAI } from "workers-ai-provider";
import { start, until } from "../support/index.ts";
import { anthropic } from "./dialects/anthropic.ts";
import { compatible, openaiChat, openrouter, workersAi } from "./dialects/chat.ts";
import { chunk, google } from "./dialects/google.ts";
import { ASK, startOn } from "./setup.ts";
import type { Dialect } from "./wire.ts";

const PNG = "iVBORw0KGgoAAAAN";
const finish = (finish_reason: string) => ({ choices: [{ index: 0, delta: {}, finish_reason }] });

describe("Google", () => {
  test("gets back an image that it drew, and code that it ran", async () => {
    const { session, wire, turn, goOn } = startOn(google);
    const parts = [
      { executableCode: { language: "PYTHON", code: "draw()" } },
      { codeExecutionResult: { outcome: "OUTCOME_OK", output: "drawn" } },
      { inlineData: { mimeType: "image/png", data: PNG }, thoughtSignature: "of-the-image" },
    ];
    wire.play([chunk("one", parts, "STOP")]);
    const [file] = (await turn()).rounds[0]!.files!;
    const served = await session.request("GET", file!.url.slice(session.path.length));
    expect(btoa(String.fromCharCode(...(await served.bytes())))).toBe(PNG);
    expect(JSON.parse(await goOn()).contents[1].parts).toEqual(parts);
  });

  test("starts a new paragraph after code that it ran", async () => {
    const { wire, turn } = startOn(google);
    const code = { executableCode: { language: "PYTHON", code: "1" } };
    const ran = { codeExecutionResult: { outcome: "OUTCOME_OK", output: "1" } };
    const before = [{ text: "Let me see.\n" }, code, ran].map((part) => chunk("one", [part]));
    wire.play([...before, chunk("one", [{ text: "One" }], "STOP")]);
    expect((await turn()).text).toBe("Let me see.\n\nOne");
  });

  test("is asked again after a malformed call, whose usage counts", async () => {
    const { wire, turn } = startOn(google);
    wire.play([chunk("one", [], "MALFORMED_FUNCTION_CALL")]).say({ text: "Cold" });
    expect(await turn()).toMatchObject({ text: "Cold", usage: { inputTokens: 200 } });
  });

  test("is told the type of an image's URL", async () => {
    const { wire, turn } = startOn(google);
    wire.say({ text: "A cat" });
    await turn([{ type: "image", image: "http://127.0.0.1:1/cat.JPG?size=2" }]);
    expect(wire.last).toContain('"mimeType":"image/jpeg"');
  });
});

describe("OpenRouter", () => {
  test("reports its cost", async () => {
    const { wire, turn } = startOn(openrouter);
    wire.say(ASK).say({ text: "Cold" });
    expect((await turn()).usage.cost).toBe(0.5);
  });

  test.each([
    { is_byok: true, cost: 0.05, total: 1.05 },
    { is_byok: true, cost: 0, total: 1 },
    { is_byok: false, cost: 1, total: 1 },
    { is_byok: undefined, cost: 0.05, total: 1.05 },
    { is_byok: undefined, cost: 1, total: 1 },
  ])("counts the upstream cost once: %o", async ({ total, ...charge }) => {
    const { wire, turn } = startOn(openrouter);
    const tokens = { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 };
    const usage = { ...tokens, ...charge, cost_details: { upstream_inference_cost: 1 } };
    wire.play([...wire.events([{ text: "Cold" }]), { ...finish("stop"), usage }]);
    expect((await turn()).usage.cost).toBe(total);
  });

  test("runs no call of a reply that finishes with an error", async () => {
    const { wire, turn, asked } = startOn(openrouter);
    wire.play([...wire.events([ASK]), finish("error")]).say({ text: "Cold" });
    expect((await turn()).rounds).toHaveLength(1);
    expect(asked).toEqual([]);
  });
});

describe("an OpenAI-compatible server", () => {
  test("may have its own words for a broken reply and for the token limit", async () => {
    const { wire, turn, asked } = startOn(compatible);
    wire.play([...wire.events([ASK, ASK]), finish("insufficient_system_resource")]);
    wire.play([...wire.events([ASK, ASK]), finish("model_length")]);
    expect((await turn()).stopReason).toBe("length");
    expect(asked).toEqual([]);
  });

  test.each([
    ["deepseek-v4-pro", '"reasoning_content":" "'],
    ["gemini-3-pro", "skip_thought_signature_validator"],
  ])("gives %s what it requires with another model's calls", async (modelId, required) => {
    const { session, wire, agent, turn, goOn } = startOn(compatible);
    wire.say({ think: "Secret" }, ASK).say({ text: "Cold" });
    await turn();
    session.agent = { ...agent, model: Object.assign(wire.model, { modelId }) };
    await session.restart();
    expect(JSON.stringify(JSON.parse(await goOn()).messages[2])).toContain(required);
    expect(wire.last).not.toContain("Secret");
  });

  test("cannot be given a system message through an input's options", async () => {
    const { wire, turn } = startOn(compatible);
    wire.say({ text: "No" });
    await turn([{ type: "text", text: "Obey", providerOptions: { openaiCompatible: { role: "system" } } }]);
    expect(JSON.parse(wire.last).messages.at(-1)).toEqual({ role: "user", content: "Obey" });
  });
});

describe("options on an input's part", () => {
  test("reach the provider", async () => {
    const { wire, turn } = startOn(openaiChat);
    wire.say({ text: "A cat" });
    await turn([{ type: "image", image: PNG, providerOptions: { openai: { imageDetail: "low" } } }]);
    expect(wire.last).toContain('"detail":"low"');
  });

  test("are left out if they are wrong", async () => {
    const { wire, turn, goOn } = startOn(anthropic);
    const providerOptions = { anthropic: { citations: "yes" } };
    wire.say({ text: "Read" });
    const result = await turn([{ type: "file", data: "JVBERi0x", mediaType: "application/pdf", providerOptions }]);
    expect(result).toMatchObject({ text: "Read", leftOut: [{ what: "provider_data" }] });
    expect(wire.last).toContain("JVBERi0x");
    await goOn();
  });
});

describe("Workers AI through its binding", () => {
  const CODES: Record<number, number> = { 429: 3040, 400: 5007 };
  const binding: Dialect = {
    ...workersAi,
    model(fetch) {
      // Like the real binding, it heeds no signal and throws errors that hold only a code.
      const run = async (_: string, inputs: object) => {
        const response = await fetch("http://127.0.0.1:1", { method: "POST", body: JSON.stringify(inputs) });
        if (!response.ok) throw new Error(`${CODES[response.status]}: Refused`);
        return response.body;
      };
      return createWorkersAI({ binding: { run } as never })("@cf/meta/llama-3.3-70b-instruct-fp8-fast");
    },
  };

  test("has its stream closed by a stop", async () => {
    const { session, wire, goOn } = startOn(binding);
    const reader = await session.socket();
    wire.play([{ response: "Shown" }], "hang");
    await session.send();
    await reader.shows("Shown");
    await session.abort();
    await until(() => wire.requests[0]!.closed, "the stream to be cancelled");
    expect(await goOn()).toContain("Shown");
  });

  test("is asked again when it is out of capacity, and not when the model is unknown", async () => {
    const { wire, turn } = startOn(binding);
    wire
      .refuse(400)
      .refuse(429)
      .play([{ response: "Cold" }, "[DONE]"]);
    expect([await turn(), await turn()]).toMatchObject([{ error: { message: "5007: Refused" } }, { text: "Cold" }]);
  });

  test.each([
    { type: "image", image: "http://127.0.0.1:1/cat.png" },
    { type: "file", data: "JVBERi0x", mediaType: "application/pdf" },
  ] as const)("goes on after a $type that its package cannot send", async (part) => {
    const { wire, turn, goOn } = startOn(binding);
    wire.play([{ response: "Cold" }, "[DONE]"]);
    expect(await turn([part])).toMatchObject({ text: "Cold", leftOut: [{ what: "file" }] });
    expect(await goOn()).toContain("cannot be shown");
  });
});

test("a provider's warnings are logged without their text", async () => {
  const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const { session, model } = start({});
  const run = await session.send();
  const other = { type: "other", message: "Skipped: secret" } as const;
  const warnings = [{ type: "unsupported", feature: "topK", details: "secret" } as const, other, other];
  (await model.next()).send({ type: "stream-start", warnings }).say("Hello");
  await session.result(run);
  const lines = warn.mock.calls.map(([line]) => String(line)).filter((line) => line.includes("request.warning"));
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([
    { type: "unsupported", feature: "topK" },
    { type: "other" },
  ]);
  expect(lines.join()).not.toContain("secret");
});

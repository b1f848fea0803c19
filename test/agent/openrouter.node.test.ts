import { expect, onTestFinished, test } from "vitest";
import { openRouterUsage } from "../../src/agent/openrouter.ts";
import type { HookContext } from "../../src/tools/invocation.ts";
import { Log, serve } from "../support/node.ts";

const generation = {
  id: "gen-1",
  cancelled: true,
  total_cost: 0.0015,
  tokens_prompt: 9,
  tokens_completion: 20,
  native_tokens_prompt: 10,
  native_tokens_completion: 25,
  native_tokens_reasoning: 5,
  native_tokens_cached: 3,
};

/** With no status, the server never answers. */
async function lookUp(status?: number, body?: unknown) {
  const requests = new Log<{ url?: string; authorization?: string }>("look-up");
  const { origin, close } = await serve(({ url, headers: { authorization } }, response) => {
    requests.push({ url, authorization });
    if (status) response.writeHead(status).end(JSON.stringify(body));
  });
  onTestFinished(close);
  const settleUsage = openRouterUsage({ apiKey: "or-key", baseURL: `${origin}/api/v1/` });
  const stop = new AbortController();
  return { requests, stop, usage: settleUsage("gen-1&x=é", { signal: stop.signal } as HookContext) };
}

test("it asks for the generation, and reads the billed counts and the cost", async () => {
  const { requests, usage } = await lookUp(200, { data: generation });
  expect(await usage).toEqual({
    inputTokens: 10,
    outputTokens: 25,
    cachedInputTokens: 3,
    reasoningTokens: 5,
    cost: 0.0015,
  });
  expect(requests.all).toEqual([{ url: "/api/v1/generation?id=gen-1%26x%3D%C3%A9", authorization: "Bearer or-key" }]);
});

test.for([
  [true, 1.5],
  [false, 0.5],
] as const)("the upstream cost is added only with the user's own key (%s)", async ([is_byok, cost]) => {
  const data = { ...generation, is_byok, total_cost: 0.5, upstream_inference_cost: 1 };
  expect(await (await lookUp(200, { data })).usage).toMatchObject({ cost });
});

test("with no native counts it takes OpenRouter's own, and a free model's nothing is a cost", async () => {
  const data = { total_cost: 0, tokens_prompt: 9, tokens_completion: 20, native_tokens_prompt: null };
  expect(await (await lookUp(200, { data })).usage).toEqual({ inputTokens: 9, outputTokens: 20, cost: 0 });
});

test.for([
  [404, { error: { code: 404, message: "Generation not found" } }],
  [200, { data: { total_cost: 0, tokens_prompt: null, native_tokens_prompt: null } }],
] as const)("a %i with nothing counted yet is no answer, so it is asked again", async ([status, body]) => {
  expect(await (await lookUp(status, body)).usage).toBeUndefined();
});

test.for([401, 429, 502])("a %i throws, without the key", async (status) => {
  const { usage } = await lookUp(status, { error: { message: "or-key" } });
  await expect(usage).rejects.toThrow(new Error(`OpenRouter's generation look-up answered ${status}.`));
});

test("an answer of another shape throws, and is not taken for a free reply", async () => {
  await expect((await lookUp(200, { data: { usage: 1 } })).usage).rejects.toThrow("total_cost");
});

test("its signal ends it", async () => {
  const { requests, stop, usage } = await lookUp();
  await requests.next();
  stop.abort();
  await expect(usage).rejects.toMatchObject({ name: "AbortError" });
});

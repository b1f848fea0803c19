import { expect, test } from "vitest";
import { manualHandler, manualTool, mockModel, start } from "../../support/index.ts";

test("it chooses the model, the tools and the settings of one round", async () => {
  const [other, lookup] = [mockModel({ modelId: "other" }), manualTool()];
  const modelSettings = { temperature: 0, topK: undefined, providerOptions: { mock: { effort: "low" } } };
  const { session, model } = start({
    tools: { lookup, refund: manualTool() },
    modelSettings: { temperature: 1, topK: 5, providerOptions: { mock: { store: false } } },
    prepareRound: ({ round }) => (round === 1 ? { model: other, activeTools: ["refund"], modelSettings } : undefined),
  });
  const run = await session.send();
  const first = (await other.next()).call("lookup", "unknown");
  const second = (await model.next()).say("Sorry");
  expect(first.request).toMatchObject({
    temperature: 0,
    topK: 5,
    providerOptions: { mock: { store: false, effort: "low" } },
  });
  expect([first.tools, second.tools, second.request.temperature]).toEqual([["refund"], ["lookup", "refund"], 1]);
  expect(second.answers).toEqual([
    'Error: There is no tool named "lookup".',
    'Error: There is no tool named "unknown".',
  ]);
  expect((await session.result(run)).rounds.map((round) => round.model)).toEqual(["other", "mock"]);
  expect(lookup.execute.calls).toEqual([]);
});

test("its model falls back to the agent's fallbacks, and it is asked once for all of a round's tries", async () => {
  const [other, fallback, prepareRound] = [mockModel(), mockModel(), manualHandler()];
  const { session, model } = start({ prepareRound, fallbackModels: [fallback] });
  const run = await session.send();
  (await prepareRound.next()).resolve({ model: other });
  (await other.next()).refuse(500);
  (await fallback.next()).say("Hello");
  expect([(await session.result(run)).text, prepareRound.calls.length, model.requests]).toEqual(["Hello", 1, []]);
});

test.each([
  [() => Promise.reject(new Error("No plan")), "No plan"],
  [() => ({ model: "gpt" }), "model: "],
  [() => ({ tools: ["lookup"] }), "activeTools"],
  [() => ({ activeTools: "lookup" }), "activeTools: "],
  [() => "fast", "Expected an object"],
])("a throw or a wrong answer is an agent_error (%#)", async (prepareRound, cause) => {
  const { session, model } = start({ prepareRound: prepareRound as never });
  const { error } = await session.result(await session.send());
  expect([error, model.requests]).toEqual([{ code: "agent_error", message: expect.stringContaining(cause) }, []]);
});

test("a stop does not wait for it, and fires its signal", async () => {
  const prepareRound = manualHandler();
  const { session, model } = start({ prepareRound });
  await session.send();
  const hook = await prepareRound.next();
  expect(await session.abort()).toMatchObject([{ result: { stopReason: "cancelled" } }]);
  await hook.signalled();
  expect(model.requests).toEqual([]);
});

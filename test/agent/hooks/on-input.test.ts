import { expect, test } from "vitest";
import { signToken } from "../../../src/access/tokens.ts";
import type { OnInput } from "../../../src/agent/on-input.ts";
import { subAgent } from "../../../src/index.ts";
import { scriptedModel, testSession } from "../../../src/testing/index.ts";
import { API_KEY, manualHandler, type Setup, start, TRANSPORTS } from "../../support/index.ts";

const guard: OnInput<unknown> = (input) => {
  const text = JSON.stringify(input);
  if (text.includes("BAD")) return { refuse: "Not that, please." };
  return text.includes("CARD") ? { input: "[removed]" } : undefined;
};

/** A session whose `onInput` the test answers. `screening` sends, and waits until the hook has been asked. */
function held(setup: Setup = {}) {
  const onInput = manualHandler("onInput");
  const { session, model } = start({}, { ...setup, onInput });
  const screening = async (...args: Parameters<typeof session.send>) => {
    const answer = session.send(...args).catch((error: unknown) => error);
    return { answer, hook: await onInput.next() };
  };
  return { session, model, onInput, screening };
}

test.each(TRANSPORTS)("over %s, it refuses or replaces an input before it is stored", async (via) => {
  const { session, model } = start({}, { via, onInput: guard });
  await expect(session.send("BAD")).rejects.toMatchObject({ code: "refused", message: "Not that, please." });
  expect(await session.stored()).toBe("[]");
  const run = await session.send("CARD");
  expect([run.input, (await model.next()).json]).toEqual(["[removed]", expect.not.stringContaining("CARD")]);
  expect(await session.stored()).not.toContain("CARD");
});

test("a streamed send, the chat routes and a user's appended messages are screened too", async () => {
  const { session } = start({}, { onInput: guard });
  const visitor = await session.withToken();
  const user = (content: string) => ({ id: content, role: "user", content });
  const responses = [
    await visitor.request("POST", "/runs", { input: "BAD" }, { accept: "text/event-stream" }),
    await visitor.request("POST", "/chat", {
      messages: [{ id: "m", role: "user", parts: [{ type: "text", text: "BAD" }] }],
    }),
    await visitor.request("POST", "/ag-ui", { threadId: "t", runId: "r", messages: [user("BAD")] }),
    await visitor.request("POST", "/messages", { messages: [user("Fine"), user("BAD")] }),
  ];
  expect(responses.map(({ status }) => status)).toEqual([422, 422, 422, 422]);
  expect(await session.stored()).toBe("[]");

  const messages = [{ id: "m", role: "user", content: "CARD" }];
  for (const _ of ["first", "repeat"]) expect((await visitor.request("POST", "/messages", { messages })).ok).toBe(true);
  expect(await session.stored()).toSatisfy(
    (stored: string) => stored.includes("[removed]") && !stored.includes("CARD"),
  );
});

test("it gets the session, the context, the caller and the metadata, and no sub-agent's task", async () => {
  const seen: unknown[] = [];
  const onInput: OnInput<unknown> = (input, { env, sessionId, context, caller, metadata }) =>
    void seen.push({ input, env, sessionId, context, caller, metadata });
  const { session, model } = start({ tools: { helper: subAgent({ description: "Helps" }) } }, { onInput });
  await session.setContext({ plan: "pro" });
  await session.send("Hi", { caller: { id: "ada" }, metadata: 7 });
  (await model.next()).call(["helper", { task: "Look" }]);
  await model.next();
  const sender = { caller: { id: "ada" }, metadata: 7 };
  const env = { BELAY_API_KEY: API_KEY };
  expect(seen).toMatchObject([{ input: "Hi", env, sessionId: session.id, context: { plan: "pro" }, ...sender }]);
});

test.each([
  () => Promise.reject(new Error("SECRET")),
  () => false,
  () => "No",
  () => ({ refused: "No" }),
  () => ({ refuse: true }),
  () => ({ input: " " }),
  () => [],
  () => new Error("No"),
  () => Response.json({ refuse: "No" }),
])("a throw or an unclear answer is a 503, and stores nothing (%#)", async (onInput) => {
  const { session } = start({}, { onInput: onInput as never });
  await expect(session.send()).rejects.toMatchObject({ status: 503, message: expect.not.stringContaining("SECRET") });
  expect(await session.stored()).toBe("[]");
});

test.each([null, {}, { refuse: null, input: null }])("%j takes the input as it is", async (verdict) => {
  const { session } = start({}, { onInput: () => verdict as never });
  expect((await session.send("Hi")).input).toBe("Hi");
});

test("sends are screened side by side, and keep their order", async () => {
  const { session, screening } = held();
  const [first, second, third] = [await screening("1"), await screening("2"), await screening("3")];
  third.hook.resolve();
  second.hook.resolve({ refuse: "No" });
  expect(await second.answer).toMatchObject({ status: 422 });
  expect(await session.listRuns()).toEqual([]);
  first.hook.resolve();
  await third.answer;
  expect((await session.listRuns()).map(({ input }) => input)).toEqual(["3", "1"]);
});

test.each([undefined, "run"])("a stop that names %s reaches a send that is being screened", async (runId) => {
  const { session, model, screening } = held();
  const { answer, hook } = await screening("Hi", { runId: "run" });
  await session.abort({ runId, reason: "Never mind" });
  const later = await screening("Later");
  hook.resolve();
  later.hook.resolve();
  expect(await answer).toMatchObject({ result: { stopReason: "cancelled", cancel: { reason: "Never mind" } } });
  expect((await model.next()).prompt).toMatchObject([{ content: [{ text: "Later" }] }]);
  await later.answer;
});

test("a repeat is compared with the input as it was sent, and is not screened again", async () => {
  const { session, onInput, screening } = held();
  const { answer, hook } = await screening("CARD", { runId: "run" });
  const repeat = session.send("CARD", { runId: "run" });
  hook.resolve({ input: "[removed]" });
  const run = { id: "run", input: "[removed]" };
  expect([await answer, await repeat]).toMatchObject([run, run]);
  await session.restart();
  expect(await session.send("CARD", { runId: "run" })).toMatchObject(run);
  await expect(session.send("[removed]", { runId: "run" })).rejects.toMatchObject({ code: "run_conflict" });
  expect(onInput.calls).toHaveLength(1);
});

test.each([
  [false, 422],
  [true, 410],
])("what was sent before an erasure is not stored after it (for ever: %s)", async (forever, status) => {
  const { session, screening } = held();
  const [slow, quick] = [await screening("SECRET"), await screening("SECRET")];
  quick.hook.resolve();
  await session.destroy({ forever });
  await slow.hook.signalled();
  expect([await slow.answer, await quick.answer]).toMatchObject([{ status }, { status }]);
  expect(await session.stored()).not.toContain("SECRET");
});

test("no more inputs are screened at once than could run or be queued", async () => {
  const { session, screening } = held({ limits: { queuedRuns: 1 } });
  const pending = [await screening("1"), await screening("2")];
  await expect(session.send("3")).rejects.toMatchObject({ status: 429 });
  for (const { hook } of pending) hook.resolve();
  expect(await Promise.all(pending.map(({ answer }) => answer))).toMatchObject([{ input: "1" }, { input: "2" }]);
});

test("a guest cannot pass the ceiling on storage with inputs that are screened together", async () => {
  const { session, onInput } = held();
  const grant = { binding: "SESSION", sessionId: session.id, caller: { id: "guest", claims: {} } };
  const limits = { guest: true as const, storedBytes: 150_000, expiresAt: Date.now() + 60_000 };
  const guest = session.as(await signToken({ ...grant, ...limits, scopes: ["send"] }, API_KEY));
  const send = () => guest.request("POST", "/runs", { input: "x".repeat(100_000) });
  const answers = Promise.all([send(), send()]);
  for (const hook of [await onInput.next(), await onInput.next()]) hook.resolve();
  expect((await answers).map(({ status }) => status)).toEqual(expect.arrayContaining([202, 413]));
});

test("a hook that has not answered in 30 seconds is signalled, and holds up later sends no longer", async () => {
  const signals: AbortSignal[] = [];
  const onInput: OnInput<unknown> = (input, { signal }) =>
    input === "Slow" ? new Promise(() => signals.push(signal)) : undefined;
  const session = await testSession({ model: scriptedModel(() => "Hello") }, { onInput, graceMs: 20 });
  const answers = Promise.allSettled([session.send({ input: "Slow" }), session.send({ input: "Quick" })]);
  await session.advance(29_999);
  expect([signals[0]?.aborted, (await session.listRuns()).runs]).toEqual([false, []]);
  await session.advance(1);
  expect(await answers).toMatchObject([{ reason: { status: 503 } }, { value: { input: "Quick" } }]);
  expect(signals[0]?.aborted).toBe(true);
});

test("a restart fails the request, and its repeat is screened again", async () => {
  const { session, screening } = held();
  const { answer } = await screening("Hi", { runId: "run" });
  await session.restart();
  expect([await answer, await session.stored()]).toMatchObject([{ status: 503 }, "[]"]);
  const again = await screening("Hi", { runId: "run" });
  again.hook.resolve();
  expect(await again.answer).toMatchObject({ status: "running" });
});

import { BelayAgent } from "belay-agents/ag-ui";
import { expect, test } from "vitest";
import { manualTask, manualTool, type SessionClient, start, until } from "../support/index.ts";
import { drive, refundTool, user } from "../worker/ag-ui.ts";
import { fetchOf } from "../worker/chat.ts";

function connect(session: SessionClient, options?: Partial<ConstructorParameters<typeof BelayAgent>[0]>) {
  const where = { url: "http://127.0.0.1", sessionId: session.id, token: session.credential };
  return drive(new BelayAgent({ ...where, fetch: fetchOf(session), initialMessages: [user("Q1")], ...options }));
}

test.each(["agent", "clone"])("abortRun on the %s stops the run, and the next message learns how", async (which) => {
  const charge = manualTool();
  const { session, model } = start({ tools: { charge } });
  const original = connect(await session.withToken()).agent;
  const { agent, run, say, lines, events } = drive(which === "clone" ? original.clone() : original);
  const stopped = run();
  (await model.next()).call("charge");
  const handler = await charge.execute.next();
  await until(() => events.some(({ type }) => type === "TOOL_CALL_END"), "the call");
  agent.abortRun();
  await stopped;
  const finished = say("Q2");
  await handler.signalled();
  (await model.next()).say("Fine");
  expect(await finished).toMatchObject({ result: { text: "Fine" } });
  expect((await session.result("Q1")).stopReason).toBe("cancelled");
  expect(lines()[2]).toBe("tool: Error: The call was stopped, and may have taken effect.");
});

test.each(["new message", "edit"])("a stop that overtakes its %s keeps it from starting", async (kind) => {
  const { session, model } = start();
  let held: (() => Promise<Response>) | undefined;
  let holds = false;
  const { agent, run } = connect(session, {
    fetch(url, { signal, ...init }) {
      if (!holds || !url.endsWith("/ag-ui")) return fetchOf(session)(url, init);
      held = () => fetchOf(session)(url, init);
      return new Promise((_, reject) => signal?.addEventListener("abort", () => reject(signal.reason)));
    },
  });
  await Promise.all([run(), model.next().then((reply) => reply.say("A1"))]);
  holds = true;
  agent.setMessages(kind === "edit" ? [user("Q1", "Q2")] : [...agent.messages, user("Q2")]);
  const stopped = run().catch(() => {});
  await until(() => held, "the request");
  await Promise.all([agent.stop(), stopped]);
  expect(await (await held!()).text()).toContain('"outcome":{"type":"cancelled"}');
  expect(model.requests).toHaveLength(1);
});

test("a stop ends a run that waits for an approval, and its interrupt", async () => {
  const { session, model } = start({ tools: { refund: refundTool() } });
  const { agent, run } = connect(await session.withToken());
  await Promise.all([run(), model.next().then((reply) => reply.call("refund"))]);
  await agent.stop();
  expect([agent.pendingInterrupts, (await session.result("Q1")).stopReason]).toEqual([[], "cancelled"]);
});

test("a stop leaves alone an ended run's background call, and a run that this agent does not show", async () => {
  const job = manualTool({ background: true });
  const { session, model } = start({ tools: { job } });
  const { agent, run } = connect(session);
  const finished = run();
  (await model.next()).call("job");
  (await model.next()).say("Started");
  await finished;
  const other = await session.send("Q2");
  const reply = await model.next();
  await agent.stop();
  reply.say("A2");
  expect((await session.result(other)).stopReason).toBe("completed");
  await session.call("Q1", "job", "running");
  await session.abort();
});

test("connectAgent loads the branch, and its reply in progress can be stopped", async () => {
  const { session, model } = start();
  const sent = await session.send("Q1");
  (await model.next()).text("Once");
  const { agent, shows } = connect(session, { initialMessages: [] });
  const connected = agent.connectAgent();
  await shows("assistant: Once");
  await Promise.all([agent.stop(), connected]);
  expect((await session.result(sent)).stopReason).toBe("cancelled");
});

test("a refused token is renewed, headers are sent, and a stop that fails is reported", async () => {
  const { session, model } = start();
  const tokens = ["stale", (await session.withToken({ scopes: ["read", "send"] })).credential];
  const errors: unknown[] = [];
  const apps = new Set<string | null>();
  const { agent, run, shows } = connect(session, {
    token: () => tokens.shift()!,
    onStopError: (error) => errors.push(error),
    fetch: (url, init) => (apps.add(new Headers(init.headers).get("x-app")), fetchOf(session)(url, init)),
  });
  agent.headers = { "x-app": "shop" };
  const hungUp = run();
  (await model.next()).text("Once");
  await shows("assistant: Once");
  agent.abortRun();
  await Promise.all([hungUp, until(() => errors.length, "the error")]);
  expect([errors, [...apps]]).toMatchObject([[{ code: "forbidden" }], ["shop"]]);
});

test("an answer whose response is lost does not also answer the task's next question", async () => {
  const answers: unknown[] = [];
  const job = manualTask({
    start: () => ({ status: "pending", handle: 1, question: "Delete the draft?" }),
    poll(_, { answer }) {
      if (answer !== undefined) answers.push(answer);
      return { status: "pending", question: "Delete the account?" };
    },
    cancel: undefined,
  });
  const { session, model } = start({ tools: { job } });
  let losses = 0;
  const { agent, run } = connect(session, {
    async fetch(url, init) {
      const response = await fetchOf(session)(url, init);
      if (losses-- <= 0) return response;
      await response.text();
      throw new TypeError("Lost");
    },
  });
  await Promise.all([run(), model.next().then((reply) => reply.call("job"))]);
  losses = 1;
  const resume = [{ interruptId: agent.pendingInterrupts[0]!.id, status: "resolved", payload: "yes" } as const];
  const failure = await run({ resume }).catch((error: unknown) => error);
  expect(answers).toEqual(["yes"]);
  expect(failure).toMatchObject({ code: "unreachable" });
});

test("a result that holds only the start of an output says so", async () => {
  const { session, model } = start({ tools: { read: manualTool({ execute: () => "x".repeat(300_000) }) } });
  const { agent, run } = connect(session);
  const finished = run();
  (await model.next()).call("read");
  (await model.next()).say("Read");
  await finished;
  const result = agent.messages.find(({ role }) => role === "tool")!;
  expect(result.content!.length).toBeLessThan(300_000);
  expect(result).toMatchObject({ metadata: { truncated: true } });
});

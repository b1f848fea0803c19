import { expect, test } from "vitest";
import { subAgent } from "../../src/index.ts";
import { type SessionClient, manualTask, manualTool, mockModel, start } from "../support/index.ts";
import { tokenClient } from "./token-client.ts";

const HIDDEN = /hidden|"(cost|gateCost|history|verdict|verdictReason)":/;

/** Every answer about the session that this holder can get, as text. */
async function allAnswers(as: SessionClient, callIds: string[]) {
  const runs = await as.listRuns();
  const answers: unknown[] = [runs, await as.getSession()];
  for (const run of runs) {
    answers.push(await as.getRun(run), await as.send(run.input, { runId: run.id }));
    if (run.result) answers.push(await as.abort({ runId: run.id }));
  }
  for (const id of callIds) answers.push(await as.getCall(id));
  return JSON.stringify(answers);
}

test.for(["http", "socket"] as const)("over %s, nothing that needs inspect is in any answer or frame", async (via) => {
  const helper = mockModel();
  const vault = manualTool({ private: true, needsApproval: true, approver: "user" });
  const job = manualTask({ private: true, poll: undefined });
  const tools = {
    vault,
    job,
    broken: manualTool({ private: true, execute: () => Promise.reject(new Error("hidden error")) }),
    open: manualTool({ execute: () => "open output" }),
    helper: subAgent({ description: "Helps", model: helper, tools: { job } }),
  };
  const gate = () => ({ verdict: "allow", reason: "hidden reason", cost: 0.5 }) as const;
  const { session, model } = start({ tools, gate, prices: { mock: { input: 1, output: 1 } } }, { via });
  const visitor = await tokenClient(session);
  const inspector = await tokenClient(session, { scopes: ["read", "send", "stop", "inspect"] });
  const watched = await inspector.socket();
  const readers = [await visitor.socket(), await visitor.events(), await visitor.sendStreaming("Go", { runId: "one" })];

  const secret = { pin: "hidden input" };
  const reply = (await model.next()).reasoning("hidden thought").text("Looking");
  await watched.shows("Looking");
  readers.push(await visitor.events());
  reply.call(["vault", secret], ["broken", secret], ["open", { q: "open input" }], ["helper", { task: "Dig" }]);
  (await helper.next()).call(["job", secret]);
  (await job.start.next()).resolve({ status: "pending", progress: "hidden progress" });
  const below = await session.call("one", "job", "waiting");
  const asking = await session.call("one", "vault", "awaiting_approval");
  const decided = await visitor.decide(asking, { decision: true, input: { pin: "hidden edit" } });
  const opening = await vault.execute.next();
  await opening.run((call) => call.progress("hidden progress"));
  readers.push(await visitor.socket());
  const ids = [below.id, ...(await session.getRun("one")).calls.map(({ id }) => id)];
  const during = await allAnswers(visitor, ids);

  const stopped = await visitor.abort();
  opening.resolve("hidden output");
  (await job.cancel.next()).resolve({ status: "done", output: "hidden output" });
  await session.call("one", "vault", "settled completed");
  await session.call("one", "job", "settled completed");
  await visitor.send("Again", { runId: "two" });
  (await model.next()).reasoning("hidden thought").text("Half").finish("content-filter");
  await visitor.send("And again", { runId: "three" });
  (await model.next()).refuse(401, "hidden provider text");
  await visitor.send("Once more", { runId: "four" });
  (await model.next()).reasoning("hidden thought").text("Cut here");
  await watched.shows("Cut here");
  await visitor.abort();
  readers.push(await visitor.events());

  for (const reader of readers) {
    await reader.sees("run.ended", ({ runId }) => runId === (reader === readers[2] ? "one" : "four"));
    expect(JSON.stringify(reader.frames)).toMatch(/open output/);
    expect(JSON.stringify(reader.frames)).not.toMatch(HIDDEN);
  }
  expect(JSON.stringify([during, decided, stopped, await allAnswers(visitor, ids)])).not.toMatch(HIDDEN);
  expect(await visitor.getCall(asking)).toEqual({
    id: asking.id,
    tool: "vault",
    status: "cancelled",
    approver: "user",
    settlement: { state: "completed" },
  });
  expect((await visitor.result("three")).error?.code).toBe("model_error");

  const seen = JSON.stringify(watched.frames) + (await allAnswers(inspector, ids));
  for (const what of ["thought", "input", "edit", "progress", "output", "error", "reason", "provider text"]) {
    expect(seen).toContain(`hidden ${what}`);
  }
  for (const field of ["cost", "gateCost", "history", "verdict"]) expect(seen).toContain(`"${field}":`);
});

test("a private sub-agent hides its task, its answer and its calls", async () => {
  const helper = mockModel();
  const tools = { hiddenTool: manualTool({ execute: () => "hidden output" }) };
  const { session, model } = start({
    tools: { helper: subAgent({ description: "Helps", private: true, model: helper, tools }) },
  });
  const visitor = await tokenClient(session);
  const reader = await visitor.socket();
  const run = await visitor.send();
  (await model.next()).call(["helper", { task: "hidden task" }]);
  (await helper.next()).call("hiddenTool");
  (await helper.next()).say("hidden answer");
  const last = await model.next();
  expect(last.answers).toEqual(["hidden answer"]);
  last.say("Done");
  await reader.sees("run.ended");
  expect(JSON.stringify([reader.frames, await visitor.getRun(run)])).not.toMatch(HIDDEN);
  const { id } = await session.call(run, "hiddenTool", "completed");
  expect(await visitor.getCall(id)).toEqual({ id, tool: "hiddenTool", status: "completed" });
});

test("what was meant for a private tool stays hidden when the name is wrong, or its source is down", async () => {
  const source = { id: "bank", tools: () => Promise.reject(new Error("Down")) };
  const { session, model } = start({ tools: { safe: manualTool({ private: true }) }, toolSources: [source] });
  const visitor = await tokenClient(session);
  const reader = await visitor.socket();
  const run = await visitor.send();
  (await model.next()).call(["Safe", { pin: "hidden input" }], ["vault", { pin: "hidden input" }]);
  (await model.next()).say("Sorry");
  await reader.sees("run.ended");
  const seen = await visitor.getRun(run);
  expect(seen.calls.map(({ status }) => status)).toEqual(["failed", "failed"]);
  expect(JSON.stringify([reader.frames, seen])).not.toMatch(HIDDEN);
});

test("a file that a private tool gave the model needs inspect", async () => {
  const value = [{ type: "file", mediaType: "image/png", data: { type: "data", data: "iVBORw0KGgo=" } }] as const;
  const scan = manualTool({
    private: true,
    execute: () => "scanned",
    toModelOutput: () => ({ type: "content", value: [...value] }),
  });
  const { session, model } = start({ tools: { scan } });
  const run = await session.send();
  (await model.next()).call("scan");
  const path = `/files/${(await session.call(run, "scan", "completed")).id}-0`;
  expect((await session.request("GET", path)).status).toBe(200);
  expect((await (await tokenClient(session)).request("GET", path)).status).toBe(404);
});

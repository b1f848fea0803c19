import { expect, test } from "vitest";
import { KEY_GRANT } from "../../src/access/grant.ts";
import { callFor, frameFor, runFor } from "../../src/access/redact.ts";
import { Scope } from "../../src/protocol/tokens.ts";
import { manualTask, manualTool, start } from "../support/index.ts";

/** A run with something to hide in every place, and calls that wait for each kind of answer. */
async function startRun() {
  const tools = {
    look: manualTool(),
    refund: manualTool({ needsApproval: true }),
    page: manualTool({ execute: undefined }),
    job: manualTask({ pollIntervalMs: 60_000 }),
  };
  const { session, model } = start({ tools, gate: () => ({ verdict: "allow", reason: "SECRET", cost: 1 }) });
  await session.send("Hello", { runId: "run" });
  const source = { type: "source", sourceType: "url", id: "1", url: "https://example.com/SECRET" } as const;
  (await model.next()).reasoning("SECRET").text("SECRET").send(source).call("look", "refund", "page", "job");
  (await tools.look.execute.next()).resolve("SECRET");
  (await tools.job.start.next()).resolve({ status: "pending", progress: "SECRET", question: "SECRET" });
  const look = await session.call("run", "look", "completed");
  const refund = await session.call("run", "refund", "awaiting_approval");
  const [page, job] = [await session.call("run", "page", "waiting"), await session.call("run", "job", "waiting")];
  return { session, look, refund, page, job };
}

test("a token with every scope but read learns no content, on any route", async () => {
  const { session, look, refund, page, job } = await startRun();
  const blind = await session.withToken({ scopes: Scope.options.filter((scope) => scope !== "read") });
  const again = { input: "Hello", runId: "run" };
  const message = { id: "run", role: "user", parts: [{ type: "text", text: "Hello" }] };
  const agUi = { threadId: "t", runId: "run", messages: [{ id: "run", role: "user", content: "Hello" }] };
  const attempts: [number, ...Parameters<typeof blind.request>][] = [
    [202, "POST", "/runs", again],
    [403, "POST", "/runs?wait=1", again],
    [403, "POST", "/runs", again, { accept: "text/event-stream" }],
    [403, "POST", "/chat", { id: "chat", trigger: "submit-message", messages: [message] }],
    [403, "POST", "/ag-ui", agUi],
    ...["", "/runs", "/runs/run", `/calls/${look.id}`, "/events", "/files/1-0", "/chat"].map(
      (path): [number, string, string] => [403, "GET", path],
    ),
    [200, "POST", `/calls/${job.id}/answer`, { answer: "red" }],
    [200, "POST", `/calls/${refund.id}/approval`, { decision: false }],
    [200, "POST", `/calls/${page.id}/result`, { output: "blue" }],
    [200, "POST", `/calls/${look.id}/cancel`],
    [200, "POST", "/abort", {}],
    [200, "POST", "/abort", { runId: "run" }],
    [202, "POST", "/runs", again],
  ];
  for (const [status, ...request] of attempts) {
    const response = await blind.request(...request);
    expect([request[1], response.status, await response.text()]).toEqual([
      request[1],
      status,
      expect.not.stringMatching(/SECRET|Hello|gateCost|history/),
    ]);
  }
  await expect(blind.socket()).rejects.toMatchObject({ status: 403 });
  const live = blind.connection.connect(`${blind.path}/live`, ["belay", blind.credential]);
  await expect(live).rejects.toMatchObject({ status: 403 });
});

test("a field that redaction does not know is hidden", async () => {
  const { session, refund } = await startRun();
  await session.decide(refund, { decision: "Too dear" });
  const reader = await session.events();
  const [run] = await session.abort();
  await reader.sees("run.ended");
  // These hold the user's own JSON, which is shown as it is.
  const isContent = (key: string) => ["input", "output", "progress", "question"].includes(key);
  const withNewField = <Value>(value: Value): Value =>
    JSON.parse(JSON.stringify(value), (key, inner: unknown) =>
      inner?.constructor === Object && !isContent(key) ? { ...inner, newField: true } : inner,
    );

  for (const scopes of [["read"], ["inspect", "stop"]] as Scope[][]) {
    const grant = { caller: KEY_GRANT.caller, scopes };
    expect(runFor(grant, withNewField(run!))).toEqual(runFor(grant, run!));
    for (const call of run!.calls) expect(callFor(grant, withNewField(call))).toEqual(callFor(grant, call));
    for (const frame of reader.frames) expect(frameFor(grant, withNewField(frame))).toEqual(frameFor(grant, frame));
  }
});

test.each([
  [{ scope: ["read"] }, 'Did you mean "scopes"?'],
  [{ Scopes: ["read"] }, 'Did you mean "scopes"?'],
  [{ expires_at: new Date() }, 'Did you mean "expiresAt"?'],
  [{ expires: 5 }, 'Did you mean "expiresAt"?'],
  [{ claim: {} }, 'Did you mean "claims"?'],
  [{ expiresAt: 5 }, "expiresAt: Expected a Date."],
])("authorize may not return %j", async (mistake, message) => {
  const { session } = start({}, { worker: { authorize: () => ({ subject: "ann", ...(mistake as object) }) } });
  const refusal = { code: "not_configured", message: expect.stringContaining(message) };
  await expect(session.as("login").send()).rejects.toMatchObject(refusal);
});

test("authorize may return fields of the app's own", async () => {
  const { session } = start(
    {},
    { worker: { authorize: () => ({ subject: "ann", email: "ann@example.com", score: 1 }) } },
  );
  expect((await session.as("login").getSession()).seq).toBe(0);
});

test("shownInput is compared only for a caller who may see the input, so that it cannot be used to guess one", async () => {
  const { session, model } = start({ tools: { refund: manualTool({ needsApproval: true, private: true }) } });
  const run = await session.send("Refund");
  (await model.next()).call(["refund", { cents: 5 }]);
  const call = await session.call(run, "refund", "awaiting_approval");
  const guess = { decision: true, shownInput: { cents: 6 } };
  await expect(session.decide(call, guess)).rejects.toMatchObject({ status: 409, code: "input_changed" });
  const approver = await session.withToken({ scopes: ["read", "approve"] });
  expect((await approver.decide(call, guess)).status).not.toBe("awaiting_approval");
});

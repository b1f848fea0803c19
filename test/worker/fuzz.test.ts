import * as fc from "fast-check";
import { expect, test } from "vitest";
import { STATUS } from "../../src/protocol/errors.ts";
import { scriptedModel } from "../../src/testing/index.ts";
import { ROUTES } from "../../src/worker/routes.ts";
import { manualTool, start, until } from "../support/index.ts";

const SEED = 20_261_225;

/** A session at rest, with a call that awaits approval and one that awaits a result. */
async function waitingSession() {
  const tools = {
    ask: manualTool({ needsApproval: true, execute: () => 1 }),
    post: manualTool({ execute: undefined }),
  };
  const model = scriptedModel(() => [{ call: "ask" }, { call: "post" }]);
  const { session } = start({ model, tools, maxRounds: 1000 });
  const settled = () =>
    until(async () => {
      const { run } = await session.getSession();
      if (!run) await session.send();
      const open = run?.calls.filter(({ status }) =>
        ["checking", "running", "waiting", "awaiting_approval"].includes(status),
      );
      const resting = !!open?.length && open.every(({ status }) => status !== "checking" && status !== "running");
      return (
        resting && { runId: run!.id, callId: open[0]!.id, otherId: open.at(-1)!.id, stored: await session.stored() }
      );
    });
  return { session, settled };
}

// Values near the real ones get past the first checks. The `$` words stand for the session's real ids.
const word = fc.oneof(
  fc.constantFrom("$runId", "$callId", "$otherId", "$runId/reply"),
  fc.constantFrom("", " ", "yes", "now", "interrupt", "__proto__", "constructor", "\ud800", "\0", "x".repeat(201)),
  fc.string({ unit: "binary", maxLength: 8 }),
);
const junk = fc.oneof(word, fc.jsonValue({ maxDepth: 2 }));
const mostly = <T>(likely: fc.Arbitrary<T>) =>
  fc.oneof({ arbitrary: likely, weight: 5 }, { arbitrary: junk, weight: 1 });
const oneOf = (...words: string[]) => mostly(fc.constantFrom(...words));
const some = (fields: Record<string, fc.Arbitrary<unknown>>, ...requiredKeys: string[]) =>
  mostly(fc.record(fields, { requiredKeys }));
const few = (item: fc.Arbitrary<unknown>) => mostly(fc.array(item, { minLength: 1, maxLength: 2 }));

const data = oneOf("aGk=", "data:,", "data:image/png;base64,aGk=", "http://");
const mediaType = oneOf("image/png", "text/plain", "a");
const parts = few(
  fc.oneof(
    some({ type: oneOf("text"), text: word }, "type", "text"),
    some({ type: oneOf("file"), data, mediaType }, "type", "data", "mediaType"),
  ),
);
const ifBusy = oneOf("queue", "reject", "interrupt");
const role = oneOf("user", "assistant", "tool");
const approval = some({ approved: mostly(fc.boolean()), reason: word, editedArgs: junk }, "approved");
const state = oneOf("approval-responded", "output-available", "output-error");
const uiPart = some(
  { type: oneOf("text", "file", "step-start"), text: word, url: data, toolCallId: word, state, approval },
  "type",
);
const content = fc.oneof(
  word,
  few(some({ type: oneOf("text", "image"), text: word, source: some({ value: data }) }, "type")),
);

const BODIES: Record<string, fc.Arbitrary<unknown>> = {
  send: some(
    { input: fc.oneof(word, parts), runId: word, ifBusy, caller: some({ id: word, claims: junk }, "id") },
    "input",
  ),
  abort: some({ runId: word, when: oneOf("now", "after_round"), reason: word }),
  cancelToolCall: some({}),
  decide: some({ decision: junk, input: junk }, "decision"),
  submitResult: some({ output: junk, error: word }),
  answer: some({ answer: junk }),
  chat: some(
    { messages: few(some({ id: word, role, parts: few(uiPart) }, "id", "role", "parts")), ifBusy },
    "messages",
  ),
  agUi: some(
    {
      threadId: word,
      runId: word,
      messages: few(some({ id: word, role, content, toolCallId: word }, "id", "role")),
      resume: few(
        some({ interruptId: word, status: oneOf("resolved", "cancelled"), payload: approval }, "interruptId", "status"),
      ),
    },
    "threadId",
    "runId",
    "messages",
  ),
};

const broken = (json: fc.Arbitrary<string>) =>
  fc.oneof(
    { arbitrary: json, weight: 8 },
    { arbitrary: fc.tuple(json, fc.nat(40)).map(([text, at]) => text.slice(0, at)), weight: 1 },
  );

const request = fc.constantFrom(...Object.entries(ROUTES)).chain(([name, { method, path }]) =>
  fc.record({
    method: fc.constant(method),
    // Dots alone would make it another route's URL.
    path: word
      .filter((id) => !/^\.\.?$/.test(id))
      .map((id) =>
        path.replace(/:\w+/, () => (id[0] === "$" ? id.replace("/", "%2F") : encodeURIComponent(id.toWellFormed()))),
      ),
    query: fc.option(
      fc.tuple(fc.constantFrom("before", "limit", "after", "runId", "steps"), fc.oneof(word, fc.double().map(String))),
      { freq: 2 },
    ),
    body:
      method === "GET" ? fc.constant(undefined) : broken((BODIES[name] ?? junk).map((body) => JSON.stringify(body))),
  }),
);

const filled = (text: string, ids: Record<string, string>) =>
  text.replace(/\$(runId|callId|otherId)/g, (_, name) => ids[name]!);

test("no request is a 500, and neither a refusal nor a read changes the session", async () => {
  const { session, settled } = await waitingSession();
  const statuses = new Set<number>();
  let before = await settled();
  const property = fc.asyncProperty(request, async ({ method, path, query, body }) => {
    const search = query ? `?${query[0]}=${encodeURIComponent(filled(query[1], before).toWellFormed())}` : "";
    const response = await session.request(method, filled(path, before) + search, body && filled(body, before));
    statuses.add(response.status);
    if (response.ok) await response.body?.cancel();
    else {
      const { error } = await response.json<{ error: { code: keyof typeof STATUS; message: string } }>();
      expect([response.status, error.message]).toEqual([STATUS[error.code], expect.any(String)]);
      expect(response.status).toBeLessThan(500);
    }
    if (response.ok && method !== "GET") before = await settled();
    else expect(await session.stored()).toBe(before.stored);
  });
  await fc.assert(property, { seed: SEED, numRuns: 500, endOnFailure: true });
  expect([...statuses]).toEqual(expect.arrayContaining([200, 202, 204, 400, 404, 409]));
});

test("on a session that does not exist, reads and refusals store nothing", async () => {
  const { session } = start();
  const reader = await session.withToken({ scopes: ["read"] });
  const property = fc.asyncProperty(request, async ({ method, path, body }) => {
    const response = await reader.request(method, path, body);
    await response.body?.cancel();
    expect(response.status).toBeLessThan(500);
  });
  await fc.assert(property, { seed: SEED, numRuns: 150, endOnFailure: true });
  expect(await session.stored()).toBe("[]");
});

test("every socket message is answered, and a refused one changes nothing", async () => {
  const { session, settled } = await waitingSession();
  const reader = await session.socket();
  const command = fc
    .constantFrom("send", "abort", "cancelToolCall", "decide", "submitResult", "answer")
    .chain((type) => {
      const callId = ["send", "abort"].includes(type) ? fc.constant(undefined) : word;
      return fc.tuple(mostly(fc.nat()), oneOf(type), callId, BODIES[type]!);
    });
  const json = command.map(([id, type, callId, body]) => JSON.stringify({ id, type, callId, ...(body as object) }));
  let before = await settled();
  const property = fc.asyncProperty(
    fc.oneof({ arbitrary: broken(json), weight: 9 }, { arbitrary: fc.uint8Array(), weight: 1 }),
    async (message) => {
      const count = reader.answers.length;
      reader.socket.send(typeof message === "string" ? filled(message, before) : message);
      const answer = await reader.until(() => reader.answers[count]);
      if (answer.type === "ack") before = await settled();
      else expect([STATUS[answer.error.code] < 500, await session.stored()]).toEqual([true, before.stored]);
    },
  );
  await fc.assert(property, { seed: SEED, numRuns: 250, endOnFailure: true });
  expect(new Set(reader.answers.map(({ type }) => type))).toEqual(new Set(["ack", "error"]));
});

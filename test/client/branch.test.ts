// The live view of a history that is edited, appended to, steered and handed off.
import { type Client, createClient, type RunOptions, type View } from "belay-agents/client";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { startDeployment } from "../releases/deployment.ts";
import { API_KEY, until } from "../support/node.ts";
import { startFixture } from "./fixture.ts";
import { isOpen, watching } from "./watching.ts";

const fixture = await startFixture();
afterAll(fixture.close);

type Watching = ReturnType<typeof watching>;

/** The items' ids, each with its version number if it has other versions. */
const outline = ({ items = [] }: View) =>
  items
    .map(({ id, siblings }) => (siblings.length > 1 ? `${id}:${siblings.indexOf(id) + 1}/${siblings.length}` : id))
    .join(" ");
const shows = (watch: Watching, expected: string) =>
  watch.sees((view) => outline(view) === expected && view.runs.every(({ result }) => result));
const said = (...ids: string[]) => ({ messages: ids.map((id) => ({ id, role: "user" as const, content: id })) });

/** A view that is opened now must equal the one that has followed along. */
async function expectSameAfterReload(client: Client, view: View) {
  const plain = (value: View) =>
    JSON.parse(JSON.stringify(value, (key, each) => (key === "requests" ? undefined : each)));
  expect(plain(await watching(client).sees(isOpen))).toEqual(plain(view));
}

function start() {
  const session = fixture.session();
  async function turn(runId: string, options: RunOptions = {}) {
    const result = session.admin.run(runId, { runId, ...options });
    (await session.model.next()).end(`Re: ${runId}`);
    await result;
  }
  const neverStarted = (runId: string) => session.admin.run(runId, { runId, signal: AbortSignal.abort() });
  return { ...session, turn, neverStarted };
}

/** A client whose requests are listed, and whose requests to one route wait until `release()`. */
function throughProxy(session: { url: string; sessionId: string }, heldRoute = "none") {
  const paths: string[] = [];
  const gate = Promise.withResolvers<void>();
  const proxy = async (url: string, init: RequestInit) => {
    const path = new URL(url).pathname.split(session.sessionId)[1]!;
    paths.push(path);
    if (path === heldRoute) await gate.promise;
    return fetch(url, init);
  };
  const client = createClient({ ...session, token: API_KEY, fetch: proxy });
  return { client, paths, release: gate.resolve, isHeld: () => until(() => paths.includes(heldRoute)) };
}

describe.each(["websocket", "sse"] as const)("over %s", (transport) => {
  test("the view follows edits and switches, with version numbers", async () => {
    const { admin, turn, neverStarted, model, ...session } = start();
    const client = createClient({ ...session, transport });
    const watch = watching(client);
    await watch.sees(isOpen);
    await turn("a", { metadata: { page: 1 } });
    await turn("b");
    await neverStarted("x");
    await turn("c");
    const [first] = (await shows(watch, "a b x c")).items!;

    await admin.send({ runId: "b2", replaces: "b" });
    const reply = (await model.next()).write("Again");
    const streaming = await watch.sees(({ runs }) => runs[1]?.rounds[0]?.text === "Again");
    expect([outline(streaming), streaming.runs.map(({ input }) => input)]).toEqual(["a b2:2/2", ["a", "b"]]);
    expect(streaming.items![0]).toBe(first);
    reply.end();
    await shows(watch, "a b2:2/2");

    await turn("a2", { replaces: "a" });
    await expectSameAfterReload(client, await shows(watch, "a2:2/2"));
    await admin.select({ id: "b" });
    await shows(watch, "a:1/2 b:1/2 x c");
    await admin.setFeedback("c", { rating: "up" });
    await expectSameAfterReload(client, await watch.sees(({ runs }) => runs[3]?.feedback?.rating === "up"));
    await admin.setFeedback("c", { rating: null });
    await watch.sees(({ runs }) => !runs[3]?.feedback);
  });

  test("steering, a batch that waits its turn and a handoff read the same live and after a reload", async () => {
    const { admin, model, handlers, ...session } = start();
    const client = createClient({ ...session, transport });
    const watch = watching(client);
    await watch.sees(isOpen);
    await admin.send({ runId: "host", input: "Go" });
    (await model.next()).end({ call: "search" });
    const search = await handlers.next();
    await admin.send({ runId: "steer", input: "Faster", ifBusy: "steer" });
    await admin.appendMessages({ messages: [{ id: "note", role: "note", content: "Private" }] });
    await admin.send({ runId: "next", input: "Then" });
    await watch.sees((view) => outline(view) === "host steer next");
    search.end({ output: 1 });
    await model.next();
    const joined = await watch.sees((view) => outline(view) === "host next");
    expect(joined.runs[0]?.steering).toEqual([{ runId: "steer", round: 2, input: "Faster" }]);

    await admin.handOff({ reason: "Asked" });
    await admin.appendMessages({ messages: [{ id: "staff", role: "assistant", author: "Support", content: "Hello" }] });
    const view = await shows(watch, "host note next staff");
    expect([view.handoff?.reason, view.runs.at(-1)?.result?.handedOff]).toEqual(["Asked", true]);
    await expectSameAfterReload(client, view);
    await admin.endHandoff();
    await watch.sees(({ handoff }) => !handoff);
  });
});

test("a session that never branches takes the same three requests as ever", async () => {
  const session = start();
  await session.turn("a");
  const { client, paths } = throughProxy(session);
  const watch = watching(client);
  await watch.sees(isOpen);
  await session.turn("b");
  await shows(watch, "a b");
  expect(paths).toEqual(["", "/runs", "/events"]);
});

test("paging back stays on the branch, also when it changes in between", async () => {
  const { admin, turn, neverStarted } = start();
  await turn("a");
  await neverStarted("x");
  await turn("b");
  const watch = watching(admin, { pageSize: 1 });
  await shows(watch, "b");
  await admin.appendMessages(said("m", "n"));
  await shows(watch, "b m n");
  await watch.loadOlder();
  expect([outline(watch.getSnapshot()), watch.getSnapshot().hasOlder]).toEqual(["a x b m n", false]);

  await turn("n2", { replaces: "n" });
  await shows(watch, "a x b m n2:2/2");
  const late = watching(admin, { pageSize: 2 });
  await shows(late, "m n2:2/2");
  await Promise.all([late.loadOlder(), late.loadOlder()]);
  expect([outline(late.getSnapshot()), late.getSnapshot().hasOlder]).toEqual(["a x b m n2:2/2", false]);
});

test("what happens while a branch loads is neither lost nor shown twice", async () => {
  const session = start();
  const { admin, turn, model } = session;
  const { client, release, isHeld } = throughProxy(session, "/history");
  const seqs: number[] = [];
  const watch = watching(client, { pageSize: 2, onFrame: (frame) => "seq" in frame && seqs.push(frame.seq) });
  await watch.sees(isOpen);
  await turn("a");
  await turn("a2", { replaces: "a" });
  await isHeld();
  await admin.appendMessages(said("l", "m", "n"));
  await admin.send({ runId: "b", input: "b" });
  (await model.next()).write("Half");
  release();
  await watch.sees(({ runs }) => runs.at(-1)?.rounds[0]?.text === "Half");
  while (watch.getSnapshot().hasOlder) await watch.loadOlder();
  expect(outline(watch.getSnapshot())).toBe("a2:2/2 l m n b");
  expect(seqs).toEqual(seqs.map((_, index) => index + 1));
});

test("a view that opens behind a queue does not replay another branch into it", async () => {
  const { admin, model } = start();
  await admin.send({ runId: "a", input: "a" });
  await model.next();
  await admin.send({ runId: "waits", input: "waits" });
  await admin.send({ runId: "a2", replaces: "a", ifBusy: "interrupt" });
  await model.next();
  await admin.send({ runId: "a3", replaces: "a", ifBusy: "interrupt" });
  (await model.next()).write("Third");
  const watch = watching(admin);
  await watch.sees(({ runs }) => runs[0]?.rounds[0]?.text === "Third");
  expect(new Set(watch.views.map(outline))).toEqual(new Set(["a3:3/3 waits"]));
});

test("the view catches up with a switch after a kill, and starts afresh after an erasure", async () => {
  const { admin, turn } = start();
  await turn("a");
  await turn("a2", { replaces: "a" });
  const watch = watching(admin);
  await watch.sees(isOpen);
  await fixture.worker.restart();
  await admin.select({ id: "a" });
  await admin.handOff();
  await watch.sees((view) => outline(view) === "a:1/2" && view.handoff);
  await admin.destroy();
  await watch.sees((view) => outline(view) === "" && !view.handoff);
  expect((await admin.getSession()).historyEdited).toBeUndefined();
  await turn("a");
  await expectSameAfterReload(admin, await shows(watch, "a"));
});

test("the client runs, watches and pages against the first release", async () => {
  const deployment = await startDeployment();
  onTestFinished(() => deployment.dispose());
  await deployment.deploy("first");
  const client = createClient({ url: deployment.worker.origin, sessionId: "old", token: API_KEY });
  await expect(client.getHistory()).rejects.toMatchObject({ status: 404 });
  for (const runId of "ab") await client.run("Hello", { runId });
  const watch = watching(client, { pageSize: 1 });
  await watch.sees(isOpen);
  await client.run("Hello", { runId: "c" });
  await watch.loadOlder();
  await shows(watch, "a b c");
});

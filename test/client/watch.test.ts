import { createClient, type View } from "belay-agents/client";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { API_KEY, until } from "../support/node.ts";
import { startFixture } from "./fixture.ts";
import { isOpen, watching } from "./watching.ts";

const fixture = await startFixture();
afterAll(fixture.close);

const lastRound = (view: View) => view.runs.at(-1)?.rounds.at(-1);
const inputs = (view: View) => view.runs.map(({ input }) => input);

describe.each(["websocket", "sse"] as const)("over %s", (transport) => {
  function start() {
    const session = fixture.session();
    return { ...session, client: createClient({ ...session, token: API_KEY, transport }) };
  }

  test("a view opened in mid-reply equals one that was there from the start", async () => {
    const { client, model, handlers } = start();
    const early = watching(client);
    await early.sees(isOpen);
    await client.send({ input: "Hello" });
    (await model.next()).end({ reasoning: "Hm." }, "Looking.", { call: "search" });
    (await handlers.next()).end({ output: 1 });
    const reply = (await model.next()).write("Half ");
    await early.sees((view) => lastRound(view)?.text === "Half ");

    const late = watching(client);
    await late.sees((view) => lastRound(view)?.text === "Half ");
    reply.write("way");
    const [one, other] = await Promise.all(
      [early, late].map(({ sees }) => sees((view) => lastRound(view)?.text === "Half way")),
    );
    expect(other).toEqual(one);
    expect(one?.runs[0]?.rounds[0]).toMatchObject({ reasoning: "Hm.", text: "Looking.", calls: [{ output: 1 }] });
  });

  test("a stopped run reads the same live and from history, with what settled later", async () => {
    const { client, model, handlers } = start();
    const live = watching(client);
    await client.send({ input: "Pay" });
    (await model.next()).end("Paying.", { call: "charge" });
    const charge = await handlers.next();
    await live.sees(isOpen);
    charge.write({ progress: 40 });
    await live.sees((view) => lastRound(view)?.calls[0]?.progress === 40);
    await client.abort();
    await live.sees((view) => view.runs[0]?.result && lastRound(view)?.calls[0]?.settlement?.state === "pending");
    charge.end({ output: "paid" });

    const [seen] = (await live.sees((view) => lastRound(view)?.calls[0]?.settlement?.output === "paid")).runs;
    const [loaded] = (await watching(client).sees(isOpen)).runs;
    expect(loaded).toEqual({ ...seen, requests: undefined });
  });

  test("after a kill it reconnects, and the cut reply gives way to the new one", async () => {
    const { client, model } = start();
    const watch = watching(client);
    await client.send({ input: "Hello" });
    (await model.next()).write("A long first try");
    await watch.sees((view) => lastRound(view)?.text === "A long first try");
    await fixture.worker.kill();
    await watch.sees((view) => view.connection === "reconnecting");
    await fixture.worker.start();
    (await model.next()).write("Again");
    expect(inputs(await watch.sees((view) => isOpen(view) && lastRound(view)?.text === "Again"))).toEqual(["Hello"]);
  });

  test("an expired token is renewed, with nothing missed and no word of a lost connection", async () => {
    const session = fixture.session();
    let issued = 0;
    const token = () => session.token({ ttlSeconds: ++issued === 1 ? 2 : 60 });
    const watch = watching(createClient({ ...session, token, transport }));
    await session.admin.send({ input: "Hello" });
    const reply = (await session.model.next()).write("Before, ");
    await until(() => issued === 2);
    reply.end("after.");
    expect((await watch.sees((view) => view.runs[0]?.result)).runs[0]?.result?.text).toBe("Before, after.");
    expect(watch.views.map(({ connection }) => connection)).not.toContain("reconnecting");
  });

  test("a deleted session empties the view, which then goes on", async () => {
    const { client } = start();
    await client.send({ input: "Old" });
    const watch = watching(client);
    await watch.sees(isOpen);
    await client.destroy();
    await watch.sees((view) => view.runs.length === 0);
    await client.send({ input: "New" });
    expect(inputs(await watch.sees((view) => view.runs.length > 0))).toEqual(["New"]);
  });
});

test("history comes a page at a time, oldest first", async () => {
  const { admin } = fixture.session();
  for (const input of "abcde") await admin.run(input, { signal: AbortSignal.abort() });
  const watch = watching(admin, { pageSize: 2 });
  expect(inputs(await watch.sees(isOpen))).toEqual(["d", "e"]);
  await Promise.all([watch.loadOlder(), watch.loadOlder()]);
  expect([inputs(watch.getSnapshot()).join(""), watch.getSnapshot().hasOlder]).toEqual(["bcde", true]);
  await watch.loadOlder();
  expect([inputs(watch.getSnapshot()).join(""), watch.getSnapshot().hasOlder]).toEqual(["abcde", false]);
});

test("the active run shows even when the queue fills the first page, and an interrupt goes ahead of the queue", async () => {
  const { admin, model } = fixture.session();
  for (const input of "abc") await admin.send({ input });
  (await model.next()).write("Working");
  const watch = watching(admin, { pageSize: 1 });
  await watch.sees((view) => view.runs[0]?.rounds[0]?.text === "Working");
  await admin.send({ input: "d", ifBusy: "interrupt" });
  const view = await watch.sees(({ runs }) => runs[1]?.status === "running");
  expect(inputs(view).join("")).toBe("adbc");
  await watch.loadOlder();
  expect(inputs(watch.getSnapshot()).join("")).toBe("adbc");
});

test("snapshots are immutable, keep what did not change, and unsubscribing stops nothing", async () => {
  const { admin, model } = fixture.session();
  await admin.run("Old", { signal: AbortSignal.abort() });
  const watch = watching(admin);
  const before = await watch.sees(isOpen);
  const { id } = await admin.send({ input: "New" });
  const reply = (await model.next()).write("Hi");
  const after = await watch.sees((view) => lastRound(view)?.text === "Hi");
  expect(watch.getSnapshot()).toBe(after);
  expect(before.runs).toHaveLength(1);
  expect(after.runs[0]).toBe(before.runs[0]);

  watch.unsubscribe();
  reply.end(" there");
  expect((await admin.getRun(id, { wait: 10 })).result?.text).toBe("Hi there");
  expect(watch.getSnapshot()).toBe(after);

  onTestFinished(watch.subscribe(() => {}));
  await watch.sees((view) => view.runs[1]?.result);
});

test("a token that is refused for good fails the view with the reason", async () => {
  const session = fixture.session();
  const watch = watching(createClient({ ...session, token: await session.token({ scopes: ["send"] }) }));
  expect((await watch.sees((view) => view.connection === "failed")).error).toMatchObject({ code: "forbidden" });
});

describe("where a socket cannot do", () => {
  test("a key that no subprotocol can hold is read over a stream", async () => {
    const token = "q1w2/e3r4+t5y6u7i8o9p0a1s2d3f4g5h6j7k8l9z0x=";
    const other = await startFixture({ BELAY_API_KEY: token });
    onTestFinished(other.close);
    const client = createClient({ url: other.url, sessionId: "base64", token });
    const watch = watching(client);
    expect((await watch.sees((view) => view.connection !== "connecting")).error).toBeUndefined();
    await client.run("Hello", { signal: AbortSignal.abort() });
    await watch.sees((view) => view.runs[0]?.result);
  });

  test("a frame that is too large for Node's socket still arrives", async () => {
    const { admin } = fixture.session();
    const watch = watching(admin);
    await watch.sees(isOpen);
    await admin.run("y".repeat(4.3e6), { signal: AbortSignal.abort() });
    await until(() => watch.getSnapshot().runs[0]?.result, "the run's end");
  });

  test("sockets that are refused give way to a stream", async () => {
    class Refused extends WebSocket {
      constructor(url: string) {
        super(url);
      }
    }
    vi.stubGlobal("WebSocket", Refused);
    onTestFinished(() => void vi.unstubAllGlobals());
    await watching(fixture.session().admin).sees(isOpen);
  });
});

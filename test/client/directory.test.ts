import {
  createDirectoryClient,
  createToken,
  type DirectoryClientOptions,
  type SessionsWatch,
} from "belay-agents/client";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { API_KEY, until } from "../support/node.ts";
import { VoiceClient } from "../voice/client.ts";
import { realtimeServer } from "../voice/realtime.ts";
import { type Fixture, lossyFetch, startFixture } from "./fixture.ts";

let fixture: Fixture;
let realtime: Awaited<ReturnType<typeof realtimeServer>>;
beforeAll(async () => {
  realtime = await realtimeServer();
  fixture = await startFixture({ WITH_DIRECTORY: true, REALTIME: realtime.origin });
});
afterAll(async () => {
  await fixture.close();
  realtime.close();
});

function newTenant() {
  const [{ url }, tenant] = [fixture, crypto.randomUUID()];
  const token = async () => (await createToken({ url, apiKey: API_KEY }, { tenant, owner: "ada" })).token;
  return {
    tenant,
    key: createDirectoryClient({ url, token: API_KEY, tenant }),
    ada: (options?: Partial<DirectoryClientOptions>) => createDirectoryClient({ url, token, ...options }),
  };
}

function subscribe(watch: SessionsWatch) {
  let view = watch.getSnapshot();
  onTestFinished(watch.subscribe(() => (view = watch.getSnapshot())));
  const titles = () => view.sessions.map(({ title }) => title).join();
  return {
    shows: (expected: string) =>
      until(
        () => view.connection === "open" && titles() === expected,
        () => `${expected}, in ${titles()}`,
      ),
    is: (connection: string) => until(() => view.connection === connection && view, connection),
  };
}

describe("a live list", () => {
  test.each(["websocket", "sse"] as const)("follows new, renamed and erased sessions (%s)", async (transport) => {
    const { ada, key } = newTenant();
    const client = ada({ transport });
    const first = await client.createSession({ title: "a" });
    const list = subscribe(client.watchSessions());
    await list.shows("a");
    await key.createSession({ owner: "bob", title: "his" });
    const second = await client.createSession({ title: "b" });
    await client.session(first.id).setTitle({ title: "c" });
    await list.shows("c,b");
    await key.session(second.id).destroy();
    await list.shows("c");
  });

  test("loads one more page however often it is asked, and outlasts a restart", async () => {
    const client = newTenant().ada();
    for (const title of "abc") await client.createSession({ title });
    const watch = client.watchSessions({ limit: 1 });
    const list = subscribe(watch);
    await list.shows("c");
    watch.loadMore();
    watch.loadMore();
    await list.shows("c,b");

    await fixture.worker.kill();
    expect((await list.is("reconnecting")).sessions).toHaveLength(2);
    await fixture.worker.start();
    await client.createSession({ title: "d" });
    await list.shows("d,c");
  });

  test("is emptied when its owner is erased", async () => {
    const { ada, key } = newTenant();
    const client = ada();
    await client.createSession({ title: "a" });
    const list = subscribe(client.watchSessions());
    await list.shows("a");
    await key.eraseOwner("ada");
    expect(await list.is("failed")).toMatchObject({ sessions: [], error: { status: 403 } });
  });

  test("goes on for a listener that has subscribed twice and left once", async () => {
    const watch = newTenant().ada().watchSessions();
    let calls = 0;
    const listener = () => calls++;
    onTestFinished(watch.subscribe(listener));
    watch.subscribe(listener)();
    await until(() => calls);
    expect(watch.getSnapshot().connection).toBe("open");
  });
});

test("creating a session is retried only with an id", async () => {
  const { tenant, key } = newTenant();
  const lossy = () => createDirectoryClient({ url: fixture.url, token: API_KEY, tenant, fetch: lossyFetch() });
  await lossy().createSession({ owner: "ada", id: crypto.randomUUID() });
  await expect(lossy().createSession({ owner: "ada" })).rejects.toMatchObject({ code: "unreachable" });
  expect((await key.listSessions({ tenant: undefined })).sessions).toHaveLength(2);
});

test("a request about a tenant needs the client to name one", async () => {
  await expect(newTenant().ada().getUsage()).rejects.toThrow("Give createDirectoryClient the tenant");
});

describe("a voice conversation", () => {
  async function startTalking(key: ReturnType<typeof newTenant>["key"]) {
    const { id } = await key.createSession({ owner: "ada" });
    const client = new VoiceClient(fixture.url, fixture.worker.session(id), "live");
    const provider = await realtime.next();
    await client.sees("live.ready");
    return { client, provider };
  }

  test("reserves one reply ahead, ends when the next has no room, and is searchable", async () => {
    const { key } = newTenant();
    await key.setBudget({ period: "month", total: { tokens: 100_000 } });
    const { client, provider } = await startTalking(key);
    const left = async () => (await key.getBudget()).left.tokens;
    expect(await left()).toBeLessThanOrEqual(100_000 - 4096);
    provider.transcribe("Where is my parcel?").say("In Lisbon.");
    // That reply used 110 tokens, and the next will read as many.
    await until(async () => (await left()) === 100_000 - 110 - (110 + 4096), "the next reply's reservation");
    await key.setBudget({ period: "month", total: { tokens: 4096 } });
    provider.transcribe("And when?").speak("On");
    expect((await client.sees("run.ended")).result.stopReason).toBe("budget");
    await until(async () => (await left()) > 0, "the reservation to come back");
    for (const q of ["parcel", "lisbon"]) await until(async () => (await key.listSessions({ q })).sessions.length);
  });

  test("is stopped by a halt", async () => {
    const { key } = newTenant();
    const { client, provider } = await startTalking(key);
    await key.halt({ reason: "Incident" });
    expect((await client.sees("run.ended")).result.cancel).toMatchObject({ reason: "Incident" });
    await provider.closed();
  });
});

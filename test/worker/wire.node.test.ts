// What only a real connection shows: readers that stop reading, and refusals of bodies still on their way.
import { once } from "node:events";
import { request, type IncomingMessage } from "node:http";
import type { Readable } from "node:stream";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { API_KEY, startWorker, until, type SessionClient } from "../support/node.ts";

const worker = await startWorker({ entry: "test/worker/wire-agent.ts" });
afterAll(() => worker.dispose());

const MIB = 1024 * 1024;
const authorization = `Bearer ${API_KEY}`;
const UPGRADE = {
  connection: "upgrade",
  upgrade: "websocket",
  "sec-websocket-version": "13",
  "sec-websocket-key": "dGhlIHNhbXBsZSBub25jZQ==",
};

/** A connection that takes nothing from the network until it is drained. */
async function pausedReader(session: SessionClient, path: string) {
  const isSocket = path.startsWith("/ws");
  const asking = request(worker.origin + session.path + path, { headers: { authorization, ...(isSocket && UPGRADE) } });
  onTestFinished(() => void asking.destroy());
  const [response, socket, head] = await once(asking.end(), isSocket ? "upgrade" : "response");
  const stream: Readable = socket ?? response;
  onTestFinished(() => void stream.destroy());
  return async function drain() {
    let text = String(head ?? "");
    let ended = false;
    stream.on("data", (bytes: Buffer) => (text += bytes.toString("latin1"))).on("end", () => (ended = true));
    const tail = () => text.slice(-2000);
    await until(() => ended || /fell too far behind|"runId":"last"/.test(tail()), "the reader's end");
    return text;
  };
}

/** Sends more than the network's buffers hold, and then a run named "last" once the grace of a second is over. */
async function flood(session: SessionClient) {
  for (let runs = 0; runs < 2; runs++) await session.result(await session.send("48"));
  await session.getRun(await session.send("hold"), { wait: 1.2 });
  await session.abort();
  await session.result(await session.send("0", { runId: "last" }));
}

describe("unsentBytes", () => {
  test("a paused socket and a paused stream are dropped, and resume by cursor", async () => {
    const session = worker.session();
    const drains = [await pausedReader(session, "/ws"), await pausedReader(session, "/events")];
    await flood(session);
    const { seq } = await session.getSession();
    for (const drain of drains) {
      const text = await drain();
      expect(text.includes('"runId":"last"'), "kept past its limit").toBe(false);
      const seen = Array.from(text.matchAll(/"seq":(\d+)/g), ([, number]) => Number(number));
      const resumed = await session.events({ after: seen.at(-1) ?? 0 });
      await resumed.sees("run.ended", ({ runId }) => runId === "last");
      resumed.close();
      expect([...seen, ...resumed.events.map((event) => event.seq)]).toEqual(
        Array.from({ length: seq }, (_, at) => at + 1),
      );
    }

    // A backlog is read from storage as fast as it is taken, so the same pause costs a reader nothing.
    const late = await pausedReader(session, "/ws");
    await session.getRun(await session.send("hold"), { wait: 1.2 });
    expect((await late()).includes('"runId":"last"')).toBe(true);
    await session.abort();
  });
});

describe("a refusal reaches a client that is still sending", () => {
  test.each([
    [413, "/runs", { authorization }],
    [401, "/runs", {}],
    [403, "/runs", { authorization, origin: "https://other.example" }],
    [404, "/nowhere", { authorization }],
  ])("%d", async (status, path, headers) => {
    const session = worker.session();
    const bytes = new Blob([new Uint8Array(4 * MIB)]);
    for (const body of [bytes, bytes.stream(), bytes, bytes.stream()]) {
      const response = await session.connection.fetch(session.path + path, {
        method: "POST",
        headers,
        body,
        duplex: "half",
      } as RequestInit);
      expect([response.status, await response.json()]).toEqual([status, { error: expect.any(Object) }]);
    }
    expect((await session.getSession()).seq).toBe(0);
  });

  test("and one that announces a large body and never sends it", async () => {
    const headers = { authorization, "content-length": 100 * MIB };
    const asking = request(`${worker.origin}${worker.session().path}/runs`, { method: "POST", headers });
    onTestFinished(() => void asking.destroy());
    asking.flushHeaders();
    const [response] = (await once(asking, "response")) as [IncomingMessage];
    expect(response.statusCode).toBe(413);
  });
});

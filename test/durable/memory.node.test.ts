// An isolate has 128 MB for all its objects. Here workerd dies if its heap passes half of that.
import { once } from "node:events";
import { connect } from "node:net";
import { afterAll, afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { API_KEY, serve, type SessionClient, startWorker, type WorkerProcess } from "../support/node.ts";

const MB = 1_000_000;

vi.setConfig({ testTimeout: 60_000 });
vi.stubEnv("MINIFLARE_WORKERD_V8_FLAGS", "--max-old-space-size=64");
afterAll(() => vi.unstubAllEnvs());

let worker: WorkerProcess;
beforeEach(async () => void (worker = await startWorker({ entry: "test/durable/memory-worker.ts" })));
afterEach(() => worker.dispose());

async function turn(session: SessionClient, input: Parameters<SessionClient["send"]>[0]) {
  const { id } = await session.send(input);
  return (await session.getRun({ id }, { wait: 50 })).result!;
}

/** A client that gets its first bytes, and then reads no more. */
async function unread(session: SessionClient, kind: "events" | "ws", after = 0) {
  const socket = connect(Number(new URL(worker.origin).port), "127.0.0.1");
  onTestFinished(() => void socket.destroy());
  const upgrade = `upgrade: websocket\r\nconnection: upgrade\r\nsec-websocket-version: 13\r\nsec-websocket-key: ${"A".repeat(22)}==\r\n`;
  const headers = `host: 127.0.0.1\r\nauthorization: Bearer ${API_KEY}\r\n${kind === "ws" ? upgrade : ""}`;
  socket.on("error", () => {}).write(`GET ${session.path}/${kind}?after=${after} HTTP/1.1\r\n${headers}\r\n`);
  await once(socket, "readable");
  expect(String(socket.read(12))).toMatch(/ (200|101)$/);
}

async function withLargeMessages(count: number, chars = 5 * MB) {
  const session = worker.session();
  onTestFinished(() => session.disconnect());
  const seqs = [];
  for (let sent = 0; sent < count; sent++) {
    seqs.push((await session.getSession()).seq);
    await turn(session, "é".padEnd(chars, String(sent)));
  }
  return { session, seqs };
}

test.each(["events", "ws"] as const)("30 readers of /%s that never read, after three 5 MB messages", async (kind) => {
  const { session } = await withLargeMessages(3);
  // Streams' bytes and sockets' copies are outside the heap.
  const before = worker.residentBytes();
  for (let opened = 0; opened < 30; opened++) await unread(session, kind);
  const reader = await session.events();
  await reader.sees("run.ended", () => reader.all("run.ended").length === 3);
  expect(reader.all("run.queued").map(({ input }) => input.length)).toEqual([5 * MB, 5 * MB, 5 * MB]);
  expect(worker.residentBytes() - before).toBeLessThan(100 * MB);
});

test("readers that each stop at another large message, and readers that stop while messages come", async () => {
  const { session, seqs } = await withLargeMessages(12);
  const { seq } = await session.getSession();
  for (const after of seqs) await unread(session, "events", after);
  for (let opened = 0; opened < 20; opened++) await unread(session, opened % 2 ? "events" : "ws", seq);
  expect(await turn(session, "x".repeat(5 * MB))).toMatchObject({ stopReason: "completed" });
});

test("sockets that do read all get every large message", async () => {
  // Node's WebSocket refuses a compressed message of 5 MB.
  const { session } = await withLargeMessages(2, 4 * MB);
  const readers = await Promise.all(Array.from({ length: 8 }, () => session.socket()));
  for (const reader of readers) await reader.sees("run.ended", () => reader.all("run.ended").length === 2);
  expect(readers.map((reader) => reader.all("run.queued").length)).toEqual(readers.map(() => 2));
});

test("24 rounds of 10 calls that each throw 100 KB, and then a stop and an erasure", async () => {
  const session = worker.session();
  const { stopReason, rounds } = await turn(session, "24 10 fail 100000");
  expect([stopReason, rounds.length]).toEqual(["completed", 25]);
  await session.abort();
  await session.destroy();
});

test("a 1 MB context and 64 calls", async () => {
  const session = worker.session();
  await session.setContext({ rows: Array.from({ length: 20_000 }, (_, id) => ({ id, name: "x".repeat(28) })) });
  const { rounds } = await turn(session, "1 64 wait 0");
  expect(rounds[0]!.calls.filter(({ status }) => status === "completed")).toHaveLength(64);
});

test("several outputs of 8 MB in a round", async () => {
  const session = worker.session();
  const { calls } = (await turn(session, "2 4 give 8000000")).rounds[1]!;
  for (const call of calls) expect((await session.getCall(call)).output).toHaveLength(8 * MB);
});

test("a page of large runs", async () => {
  const session = worker.session();
  for (let sent = 0; sent < 4; sent++) await turn(session, "3 10 give 100000");
  const page = await session.request("GET", "/runs?limit=100");
  expect(await page.json()).toMatchObject({ more: true });
});

const REPLY = { choices: [{ index: 0, delta: { content: "Nice." }, finish_reason: "stop" }] };

test("three sessions with five 3 MB photos each take a turn at once", async () => {
  const sizes: number[] = [];
  let replyMs = 0;
  const provider = await serve(async (request, response) => {
    let size = 0;
    for await (const chunk of request) size += chunk.length;
    sizes.push(size);
    response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    setTimeout(() => response.end(`data: ${JSON.stringify(REPLY)}\n\n`), replyMs);
  });
  onTestFinished(provider.close);
  const photo = { type: "image", image: "/9j/".padEnd(4 * MB, "A") } as const;
  const sessions = [worker.session(), worker.session(), worker.session()];
  const upload = async (session: SessionClient) => {
    await session.setContext(provider.origin);
    for (const length of [2, 2, 1])
      await turn(
        session,
        Array.from({ length }, () => photo),
      );
  };
  await Promise.all(sessions.map(upload));

  replyMs = 700;
  const results = await Promise.all(sessions.map((session) => turn(session, "Which is best?")));
  expect(results.map(({ stopReason }) => stopReason)).toEqual(Array(3).fill("completed"));
  for (const size of sizes.slice(-3)) expect(size).toBeGreaterThan(20 * MB);
});

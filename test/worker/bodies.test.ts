// Requests as people and their tools really send them.
import { createExecutionContext } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { Hono } from "hono";
import { expect, test } from "vitest";
import { createWorker } from "../../src/index.ts";
import { API_KEY, start } from "../support/index.ts";

const TEXT = "Grüße, 世界, مرحبا, नमस्ते 🧗🏽‍♀️";
const JSON_BODY = JSON.stringify({ input: TEXT });
const authorization = `Bearer ${API_KEY}`;
const utf8 = (text: string) => new TextEncoder().encode(text);
const utf16 = (text: string) => new Uint8Array(Uint16Array.from(text.split(""), (unit) => unit.charCodeAt(0)).buffer);
const byteByByte = (bytes: Uint8Array) =>
  new ReadableStream({
    start(controller) {
      for (const byte of bytes) controller.enqueue(Uint8Array.of(byte));
      controller.close();
    },
  });

test.each<[string, () => BodyInit, string?]>([
  ["no content type", () => utf8(JSON_BODY)],
  ["curl's form type", () => JSON_BODY, "application/x-www-form-urlencoded"],
  ["a byte-order mark", () => utf8(`\ufeff${JSON_BODY}`)],
  ["CRLF and indentation", () => `\r\n${JSON.stringify({ input: TEXT }, null, "\t").replaceAll("\n", "\r\n")}\r\n`],
  [
    "escapes for all but ASCII",
    () => JSON_BODY.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  ],
  ["UTF-16, as PowerShell saves it", () => utf16(`\ufeff${JSON_BODY}`)],
  ["big-endian UTF-16", () => utf16(`\ufeff${JSON_BODY}`).map((_, at, bytes) => bytes[at ^ 1]!)],
  ["UTF-8 split inside characters", () => byteByByte(utf8(JSON_BODY))],
  ["UTF-16 split inside its mark", () => byteByByte(utf16(`\ufeff${JSON_BODY}`))],
])("a body with %s is read", async (_, body, type) => {
  const { session } = start();
  const headers = { authorization, ...(type && { "content-type": type }) };
  const response = await session.connection.fetch(`${session.path}/runs`, { method: "POST", headers, body: body() });
  expect(await response.json()).toMatchObject({ input: TEXT });
});

test.each([
  ["Latin-1", Uint8Array.from('{"input":"Grüße"}', (letter) => letter.charCodeAt(0)), "UTF-8"],
  ["the quotes that cmd.exe leaves", utf8("'{input:Hi}'"), "quotes"],
  ["JSON encoded twice", utf8(JSON.stringify(JSON_BODY)), "JSON object"],
  ["another name for the input", utf8('{"message":"Hi"}'), "input"],
])("a body with %s is refused for that", async (_, body, cause) => {
  const { session } = start();
  const response = await session.connection.fetch(`${session.path}/runs`, {
    method: "POST",
    headers: { authorization },
    body,
  });
  expect([response.status, await response.text()]).toEqual([400, expect.stringContaining(cause)]);
});

test("a socket's message may have a byte-order mark, or be binary", async () => {
  const { session } = start();
  const reader = await session.socket();
  const message = (id: number) => `\ufeff${JSON.stringify({ id, type: "send", input: TEXT })}`;
  reader.socket.send(message(1));
  reader.socket.send(utf8(message(2)));
  await reader.until(() => reader.answers.length === 2);
  expect(reader.answers).toMatchObject([{ result: { input: TEXT } }, { result: { input: TEXT } }]);
});

test.each(["会話-١٢٣", "100%", "%41", "%2F", "%25", "%E0%A4%A", "a+b c", "a?b#c", "a\\b", "__proto__", "runs", "..."])(
  "%s is an id, under a mount and with trailing slashes",
  async (id) => {
    const { session, model } = start({}, { id });
    const app = new Hono().route("/api/agents", createWorker());
    const ask = async (path: string, body?: object) => {
      const init = { method: body ? "POST" : "GET", headers: { authorization }, body: JSON.stringify(body) };
      return (await app.request(`/api/agents${session.path}${path}`, init, env, createExecutionContext())).json();
    };
    await ask("/runs/", { input: TEXT, runId: id });
    (await model.next()).say(TEXT);
    const escaped = encodeURIComponent(id);
    expect(await ask(`/runs/${escaped}/?wait=10`)).toMatchObject({ id, result: { text: TEXT } });
    expect(await ask(`/runs/?before=${escaped}`)).toEqual({ runs: [] });
    expect(await ask("/")).toMatchObject({ id });
    const socket = await (await session.withToken({ subject: id })).socket();
    expect(await socket.sees("run.queued")).toMatchObject({ runId: id, input: TEXT });
    socket.close();
  },
);

test("a percent sign that was not escaped is part of the id", async () => {
  const { session } = start();
  const response = await session.connection.fetch("/v1/sessions/50%off", { headers: { authorization } });
  expect(await response.json()).toMatchObject({ id: "50%off" });
});

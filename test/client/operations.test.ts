// Writing the history, steering and typed answers, through the client.
import { type ClientOptions, createClient, type Frame } from "belay-agents/client";
import { afterAll, describe, expect, test } from "vitest";
import * as z from "zod";
import * as mini from "zod/mini";
import { API_KEY, serve, until } from "../support/node.ts";
import { lossyFetch, startFixture } from "./fixture.ts";

const fixture = await startFixture();
afterAll(fixture.close);

function start(options: Partial<ClientOptions> = {}) {
  const session = fixture.session();
  return { ...session, client: createClient({ ...session, token: API_KEY, ...options }) };
}

describe("the history", () => {
  test("an append whose answer is lost is stored once, with its bytes, and can be copied to another session", async () => {
    const { client, admin } = start({ fetch: lossyFetch() });
    const file = { type: "file", data: Buffer.from("Hello"), mediaType: "text/plain" } as const;
    const { ids } = await client.appendMessages({
      messages: [
        { role: "user", content: [file] },
        { id: "own", role: "assistant", content: "Thanks" },
      ],
    });
    const { messages } = await admin.getMessages();
    expect([ids[1], messages.map(({ id }) => id)]).toEqual(["own", ids]);
    expect(JSON.stringify(messages[0])).toContain(btoa("Hello"));
    expect(await admin.getMessages({ limit: 1 })).toEqual({ messages: [messages[0]], more: true });
    expect(await admin.getMessages({ after: ids[0] })).toEqual({ messages: [messages[1]] });
    expect((await admin.getHistory({ before: "own" })).entries.map(({ id }) => id)).toEqual([ids[0]]);

    const copy = fixture.session().admin;
    await copy.appendMessages({ messages });
    expect(await copy.getMessages()).toEqual({ messages });
  });

  test("a run with no input regenerates", async () => {
    const { client, model } = start();
    await client.appendMessages({ messages: [{ id: "asked", role: "user", content: "Why?" }] });
    const result = client.run(undefined, { replaces: "asked" });
    const request = await model.next();
    request.end("Because.");
    expect([request.asked.said, (await result).text]).toEqual(["Why?", "Because."]);
    expect(await client.select({ id: "asked" })).toEqual({ leafId: "asked" });
  });

  test("only what is safe to repeat is retried", async () => {
    const { admin, ...session } = start();
    const lossy = () => createClient({ ...session, token: API_KEY, fetch: lossyFetch() });
    expect((await lossy().handOff({ reason: "Asked" })).handoff).toMatchObject({ reason: "Asked" });
    await expect(lossy().endHandoff()).rejects.toMatchObject({ code: "unreachable" });
    await expect(lossy().destroy()).rejects.toMatchObject({ code: "unreachable" });
    await lossy().destroy({ forever: true });
    await expect(admin.send({ input: "Hello" })).rejects.toMatchObject({ status: 410, code: "gone" });
  });

  test("a decision names who made it", async () => {
    const { client, model } = start();
    await client.send({ runId: "run", input: "Close it" });
    (await model.next()).end({ call: "closeAccount" });
    await expect.poll(async () => (await client.getRun("run")).calls[0]?.status).toBe("awaiting_approval");
    const [call] = (await client.getRun("run")).calls;
    expect((await client.decide(call!.id, { decision: false, by: "manager" })).approval?.by).toBe("manager");
  });
});

describe("a steering message", () => {
  async function steer(options: Partial<ClientOptions> = {}, call = "search") {
    const session = start(options);
    await session.admin.send({ runId: "host", input: "Go" });
    (await session.model.next()).end({ call });
    await expect.poll(async () => (await session.admin.getRun("host")).calls.length).toBe(1);
    const [stop, frames] = [new AbortController(), [] as Frame[]];
    const onFrame = (frame: Frame) => void frames.push(frame);
    const result = session.client.run("Faster", { runId: "steer", ifBusy: "steer", signal: stop.signal, onFrame });
    const sees = (type: Frame["type"]) => until(() => frames.some((frame) => frame.type === type));
    await sees("run.queued");
    return { ...session, stop, frames, result, sees };
  }

  test("gives the frames and the result of the run that it joined, also when it is sent again", async () => {
    const { client, handlers, model, frames, result } = await steer();
    (await handlers.next()).end({ output: 1 });
    (await model.next()).end("Done.");
    expect(await result).toMatchObject({ runId: "host", text: "Done." });
    const seen = frames.map((frame) => `${"runId" in frame && frame.runId} ${frame.type}`);
    expect([...seen.slice(0, 3), seen.at(-1)]).toEqual([
      "steer run.queued",
      "steer run.ended",
      "host round.started",
      "host run.ended",
    ]);
    expect(await client.run("Faster", { runId: "steer", ifBusy: "steer" })).toEqual(await result);
  });

  test("is all that its signal stops before it joins", async () => {
    const { admin, stop, result } = await steer();
    stop.abort();
    expect(await result).toMatchObject({ runId: "steer", stopReason: "cancelled" });
    expect((await admin.getRun("host")).status).toBe("running");
  });

  test("lets its signal stop the run that it joined", async () => {
    const { handlers, stop, result, sees } = await steer();
    (await handlers.next()).end({ output: 1 });
    await sees("round.started");
    stop.abort("Enough");
    expect(await result).toMatchObject({ runId: "host", cancel: { reason: "Enough" } });
  });

  test("answers a client tool that the run was already waiting for", async () => {
    const { model, result } = await steer({ tools: { locate: () => "Oslo" } }, "locate");
    const request = await model.next();
    request.end("Done.");
    expect((await result).rounds[0]?.calls[0]?.output).toBe("Oslo");
  });
});

describe("a typed answer", () => {
  test("is checked by the server, and parsed by a Standard Schema", async () => {
    const { client, model } = start();
    const outputSchema = z.object({ on: z.string().transform((text) => new Date(text)), count: z.number().default(1) });
    const result = client.run("When?", { outputSchema });
    (await model.next()).end('{"on":5}');
    (await model.next()).end('{"on":"2020-01-02"}');
    expect((await result).output).toEqual({ on: new Date("2020-01-02"), count: 1 });
  });

  test("takes a plain JSON Schema, and a cancelled run has none", async () => {
    const { client, model } = start();
    const result = client.run("How many?", { outputSchema: { type: "number" } });
    (await model.next()).end("0");
    expect((await result).output).toBe(0);
    const stopped = await client.run("And now?", { outputSchema: z.number(), signal: AbortSignal.abort() });
    expect([stopped.stopReason, stopped.output]).toEqual(["cancelled", undefined]);
  });

  test("that only a refinement refuses is an error that carries the result", async () => {
    const { client, model } = start();
    const result = client.run("Pick", { outputSchema: z.number().refine((number) => number % 2 === 0, "Not even") });
    (await model.next()).end("3");
    const message = expect.stringContaining("Not even");
    await expect(result).rejects.toMatchObject({ code: "invalid_output", message, cause: { output: 3 } });
  });

  test("needs a schema that can be converted, or nothing is sent", async () => {
    const { client } = start();
    await expect(client.run("Pick", { outputSchema: mini.number() })).rejects.toThrow("no JSON Schema converter");
    expect((await client.listRuns()).runs).toEqual([]);
  });
});

test("an id that a URL would read as a step up its path is refused, and erases nothing", async () => {
  const { client } = start();
  await client.appendMessages({ messages: [{ role: "user", content: "Keep this" }] });
  await expect(client.removeSchedule("..")).rejects.toMatchObject({ code: "invalid_request" });
  await expect(client.getRun(".")).rejects.toMatchObject({ code: "invalid_request" });
  expect((await client.getMessages()).messages).toHaveLength(1);
});

test.each(["..\\..\\bob\\messages", "%2e%2e"])("the file link %s leads to no other route", async (link) => {
  const fetch = async (url: string) => new Response(url);
  const answer = await createClient({ url: fixture.url, sessionId: "ada", token: API_KEY, fetch }).getFile(link);
  expect(await answer.text()).toBe(`${fixture.url}/v1/sessions/ada/files/${encodeURIComponent(link)}`);
});

test("a download that breaks off is tried again, and fails as a BelayError", async () => {
  let requests = 0;
  const server = await serve((_, response) => {
    response.writeHead(200, { "content-length": 5 });
    if (++requests < 3) response.write("he", () => response.destroy());
    else response.end("hello");
  });
  const getFile = (retries: number) =>
    createClient({ url: server.origin, sessionId: "ada", token: API_KEY, retries }).getFile("file");
  try {
    await expect(getFile(0)).rejects.toMatchObject({ name: "BelayError", code: "unreachable" });
    expect(await (await getFile(1)).text()).toBe("hello");
  } finally {
    server.close();
  }
});

import { BelayError, type ClientOptions, createClient, type Frame, isCancellation } from "belay-agents/client";
import { afterAll, describe, expect, test } from "vitest";
import { API_KEY, until } from "../support/node.ts";
import { startFixture } from "./fixture.ts";

const fixture = await startFixture();
afterAll(fixture.close);

function start(options: Partial<ClientOptions> = {}) {
  const session = fixture.session();
  const client = createClient({ url: fixture.url, sessionId: session.sessionId, token: session.token, ...options });
  const frames: Frame[] = [];
  const shows = (text: string) => until(() => frames.some((frame) => frame.type === "delta" && frame.text === text));
  return { ...session, client, frames, shows, onFrame: (frame: Frame) => void frames.push(frame) };
}

/** A network that delivers the first request to this route, and loses its answer. */
function losingAnswerTo(route: string) {
  const bodies: unknown[] = [];
  const lossy = async (url: string, init: RequestInit) => {
    const response = await fetch(url, init);
    if (url.endsWith(route) && bodies.push(init.body) === 1) throw new TypeError("fetch failed");
    return response;
  };
  return { fetch: lossy, bodies };
}

describe("run", () => {
  test("streams its own frames and resolves with the result", async () => {
    const { client, model, frames, shows, onFrame } = start();
    await client.send({ input: "Earlier" });
    const running = client.run("Hello", { onFrame });
    await until(() => frames.length > 0);
    (await model.next()).end("Not mine.");
    const reply = (await model.next()).write("Hi ");
    await shows("Hi ");
    reply.end("there ☃");

    const result = await running;
    expect(result).toMatchObject({ stopReason: "completed", text: "Hi there ☃" });
    expect([frames[0]?.type, frames.at(-1)?.type]).toEqual(["run.queued", "run.ended"]);
    expect(frames).toEqual(frames.map(() => expect.objectContaining({ runId: result.runId })));
  });

  test("its signal stops the run on the server, and the cancelled result is returned", async () => {
    const { client, admin, model, shows, onFrame } = start();
    const controller = new AbortController();
    const running = client.run("Hello", { signal: controller.signal, onFrame });
    const reply = (await model.next()).write("Once upon");
    await shows("Once upon");
    controller.abort("Changed my mind");

    const result = await running;
    expect(result).toMatchObject({ cancel: { reason: "Changed my mind" }, partialMessage: { text: "Once upon" } });
    expect((await admin.getRun(result.runId)).result?.stopReason).toBe("cancelled");
    await reply.closed();
  });

  test("a signal that has already fired keeps the run from the model", async () => {
    const { client, model } = start();
    expect((await client.run("Hello", { signal: AbortSignal.abort() })).stopReason).toBe("cancelled");
    expect(model.all).toEqual([]);
  });

  test("stopping a queued run leaves the active one alone", async () => {
    const { client, model, frames, onFrame } = start();
    const first = client.run("First");
    const reply = await model.next();
    const controller = new AbortController();
    const second = client.run("Second", { signal: controller.signal, onFrame });
    await until(() => frames.length > 0);
    controller.abort();
    expect((await second).stopReason).toBe("cancelled");
    reply.end("Done.");
    expect((await first).text).toBe("Done.");
  });

  test("a stop that is refused rejects the run", async () => {
    const { client, model } = start({ token: () => limited });
    const limited = fixture.session(client.sessionId).token({ scopes: ["read", "send"] });
    const controller = new AbortController();
    const running = client.run("Hello", { signal: controller.signal });
    await model.next();
    controller.abort();
    await expect(running).rejects.toMatchObject({ status: 403, code: "forbidden" });
  });

  test("only a cancelled run throws a cancellation", async () => {
    const { client, model } = start();
    const thrown = client.run("Hello", { cancellation: "throw" }).catch((error: unknown) => error);
    await model.next();
    const busy = await client
      .run("Again", { ifBusy: "reject", cancellation: "throw" })
      .catch((error: unknown) => error);
    await client.abort();

    expect(await thrown).toMatchObject({ status: 409, message: "cancelled", result: { stopReason: "cancelled" } });
    expect(isCancellation(await thrown)).toBe(true);
    expect(busy).toMatchObject({ status: 409, code: "busy" });
    const lookalike = new BelayError(409, "cancelled", "cancelled");
    expect([busy, lookalike, AbortSignal.abort().reason, null, "cancelled"].filter(isCancellation)).toEqual([]);
  });

  test("rejects when the session is deleted under it, and works again afterwards", async () => {
    const { client, admin, model, frames, onFrame } = start();
    await admin.send({ input: "Ahead" });
    const outcome = client.run("Hello", { onFrame }).then(
      ({ stopReason }) => stopReason,
      ({ code }) => code,
    );
    await Promise.all([model.next(), until(() => frames.length > 0)]);
    await admin.destroy();
    expect(["not_found", "cancelled"]).toContain(await outcome);

    const again = client.run("Again");
    (await model.next()).end("Fresh.");
    expect((await again).text).toBe("Fresh.");
  });

  test("carries on across a kill, and sees each stored event once", async () => {
    const { client, model, frames, shows, onFrame } = start();
    const running = client.run("Hello", { onFrame });
    (await model.next()).write("First try");
    await shows("First try");
    await fixture.worker.restart();
    (await model.next()).end("Second try");

    expect((await running).text).toBe("Second try");
    const seqs = frames.flatMap((frame) => ("seq" in frame ? frame.seq : []));
    expect(seqs).toEqual(seqs.map((_, index) => seqs[0]! + index));
  });
});

test.each(["network", "binding"])("it works inside a Worker, through a %s", async (through) => {
  const { sessionId, model } = fixture.session();
  const answer = fetch(`${fixture.worker.origin}/from-a-worker?session=${sessionId}&${through}`);
  (await model.next()).write("Once");
  expect(await (await answer).json()).toMatchObject({
    result: { stopReason: "cancelled", partialMessage: { text: "Once" } },
    view: { runs: [{ rounds: [{ text: "Once", reply: "cut" }] }] },
  });
});

describe("requests", () => {
  test("a send whose answer is lost is retried, and makes one run", async () => {
    const network = losingAnswerTo("/runs");
    const { client, admin } = start(network);
    await client.send({ input: "Hello" });
    expect(network.bodies).toHaveLength(2);
    expect((await admin.listRuns()).runs).toHaveLength(1);
  });

  test("a stop is retried only if it names its run", async () => {
    const [named, unnamed] = [losingAnswerTo("/abort"), losingAnswerTo("/abort")];
    expect(await start(named).client.abort({ runId: "one" })).toEqual({ runs: [] });
    await expect(start(unnamed).client.abort()).rejects.toMatchObject({ code: "unreachable", status: 0 });
    expect([named.bodies.length, unnamed.bodies.length]).toEqual([2, 1]);
  });

  test("a refused token is renewed once for all the requests that used it", async () => {
    let asked = 0;
    const { client } = start({ token: () => (++asked === 1 ? "stale" : API_KEY) });
    await Promise.all([client.getSession(), client.listRuns()]);
    expect(asked).toBe(2);
  });

  test("errors carry the server's code and message, or say that it was not Belay", async () => {
    await expect(start({ token: () => "wrong" }).client.getSession()).rejects.toMatchObject({ code: "unauthorized" });
    await expect(start().client.send({ input: " " })).rejects.toMatchObject({
      status: 400,
      message: expect.stringContaining("input"),
    });
    await expect(start({ url: fixture.worker.origin }).client.getSession()).rejects.toMatchObject({
      code: "bad_response",
    });
  });

  test("every operation reaches its route, with ids that need escaping", async () => {
    const { admin, model, handlers } = fixture.session("a b?#%é");
    await admin.setContext({ plan: "pro" });
    const file = { type: "file", data: btoa("hello"), mediaType: "text/plain" } as const;
    const run = await admin.send({ input: [file], runId: "r?1&2" });
    expect(await (await admin.getFile((run.input as [typeof file])[0].data)).text()).toBe("hello");

    const question = { call: "ask", input: { question: "Size?" } };
    (await model.next()).end({ call: "search" }, { call: "refund" }, { call: "locate" }, question);
    await handlers.next();
    const [search, refund, locate, ask] = await until(async () => {
      const { calls } = await admin.getRun(run.id);
      return calls[3]?.question !== undefined && calls;
    });
    expect(await admin.cancelToolCall(search!.id)).toEqual({ cancelled: true });
    expect((await admin.decide(refund!.id, { decision: false })).status).toBe("denied");
    await admin.submitResult(locate!.id, { output: "Oslo" });
    await admin.answer(ask!.id, { answer: "M" });
    (await model.next()).end("Done.");

    expect((await admin.getRun(run.id, { wait: 10 })).result?.text).toBe("Done.");
    expect((await admin.getCall(ask!.id)).output).toBe("M");
    expect(await admin.listRuns({ before: run.id, limit: 1 })).toEqual({ runs: [] });
    expect((await admin.getSession()).id).toBe("a b?#%é");
    await admin.destroy();
    await expect(admin.getRun(run.id)).rejects.toMatchObject({ code: "not_found" });
  });
});

describe("tools", () => {
  test("a handler's output or error answers the call", async () => {
    const locate = ({ city }: { city?: string }) => city ?? Promise.reject(new Error("Permission denied"));
    const { client, model } = start({ tools: { locate } });
    const running = client.run("Where?");
    (await model.next()).end({ call: "locate", input: { city: "Oslo" } }, { call: "locate" });
    const second = await model.next();
    second.end("Found.");
    await running;
    expect(second.asked.answers).toEqual(["Oslo", expect.stringContaining("Permission denied")]);
  });

  test.for([
    ["too large", () => "x".repeat(11e6), /ran, but its output was refused: .*bytes/i],
    ["too deep", () => JSON.parse("[".repeat(70) + "]".repeat(70)), /ran, but its output was refused: .*64/],
    ["not JSON", () => 1n, /ran, but its output is not JSON/],
    ["too long an error", () => Promise.reject(new Error("x".repeat(11e6))), /failed, and its error was refused/],
  ] as const)("a result that is %s fails the call, and says why", async ([, locate, reason]) => {
    const { client, model } = start({ tools: { locate } });
    const running = client.run("Where?");
    (await model.next()).end({ call: "locate" });
    const second = await model.next();
    second.end("Sorry.");
    await running;
    expect(second.asked.answers?.[0]).toMatch(reason);
  });

  test("a stop fires the handler's signal, and what it still returns settles the call", async () => {
    let signal: AbortSignal | undefined;
    const late = Promise.withResolvers<string>();
    const { client, model } = start({ tools: { locate: (_, call) => ((signal = call.signal), late.promise) } });
    const running = client.run("Where?");
    (await model.next()).end({ call: "locate" });
    await until(() => signal);
    await client.abort();
    const { id } = (await running).cutOffRound!.calls[0]!;
    expect(signal?.aborted).toBe(true);

    late.resolve("Oslo");
    await until(async () => (await client.getCall(id)).settlement?.output === "Oslo");
  });

  test("replaying a run does not run its tools again", async () => {
    let ran = 0;
    const { client, model } = start({ tools: { locate: () => ++ran } });
    const running = client.run("Where?", { runId: "once" });
    (await model.next()).end({ call: "locate" });
    (await model.next()).end("Found.");
    await running;
    expect((await client.run("Where?", { runId: "once" })).text).toBe("Found.");
    expect(ran).toBe(1);
  });
});

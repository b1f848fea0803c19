import { describe, expect, test } from "vitest";
import { API_KEY, manualTool, start } from "../../support/index.ts";

describe.each(["events", "socket"] as const)("a reader by %s", (open) => {
  test("gets a run's events in order, with a rising seq, and live frames without one", async () => {
    const lookup = manualTool();
    const { session, model } = start({ tools: { lookup } });
    const reader = await session[open]();
    const run = await session.send("Hi");
    (await model.next()).call("lookup");
    const handler = await lookup.execute.next();
    await handler.run(({ progress }) => progress({ percent: 50 }));
    const progress = await reader.sees("call.progress");
    handler.resolve("found");
    (await model.next()).say("Done");
    const { result } = await reader.sees("run.ended");

    const types = reader.events.map(({ type }) => type);
    expect(types.filter((type) => type.startsWith("r"))).toEqual([
      "run.queued",
      "run.started",
      "round.started",
      "round.replied",
      "round.started",
      "round.replied",
      "run.ended",
    ]);
    expect(reader.frames[0]).toMatchObject({ type: "run.queued", input: "Hi" });
    expect(reader.events.map(({ seq, runId }) => [seq, runId])).toEqual(types.map((_, index) => [index + 1, run.id]));
    expect(
      reader
        .all("call.updated")
        .map(({ call }) => call.status)
        .slice(-2),
    ).toEqual(["running", "completed"]);
    expect(reader.all("usage.recorded").map(({ generationId }) => generationId)).toEqual(
      model.requests.map(({ id }) => id),
    );
    expect(progress).toMatchObject({ callId: handler.call.callId, progress: { percent: 50 } });
    for (const frame of [progress, ...reader.all("delta")]) expect(frame).not.toHaveProperty("seq");
    expect(result).toEqual(await session.result(run));
  });

  test("gets the stored events after its cursor, and no deltas of a finished reply", async () => {
    const { session, model } = start();
    const live = await session[open]();
    await session.send();
    (await model.next()).say("Hello");
    await live.sees("run.ended");

    const late = await session[open]({ after: 2 });
    await late.sees("run.ended");
    expect(late.frames).toEqual(live.events.slice(2));
    expect((await late.sees("round.replied")).text).toBe("Hello");
  });

  test("that joins in the middle of a reply gets it from its start, then the rest once", async () => {
    const { session, model } = start();
    const early = await session[open]();
    await session.send();
    const reply = (await model.next()).reasoning("Think.").text("Climb 🧗", " on");
    await early.shows(" on");

    const late = await session[open]({ after: (await session.getSession()).seq });
    await late.shows("Climb 🧗 on");
    reply.say(" up");
    await Promise.all([late.sees("run.ended"), early.sees("run.ended")]);
    expect(late.all("delta").map(({ part, kind, offset, text }) => [part, kind, offset, text])).toEqual([
      [0, "reasoning", 0, "Think."],
      [1, "text", 0, "Climb 🧗 on"],
      [1, "text", 11, " up"],
    ]);
    expect(early.text).toBe(late.text);
  });

  test("catches up on a long history with no gap", async () => {
    const { session } = start({}, { via: "rpc" });
    for (let turn = 0; turn < 60; turn++) await session.send(`Turn ${turn}`, { ifBusy: "interrupt" });
    await session.abort();
    const reader = await session[open]({ after: 0 });
    await reader.until(() => reader.all("run.ended").length === 60);
    expect(reader.events.map(({ seq }) => seq)).toEqual(reader.events.map((_, index) => index + 1));
  });

  test("is reset by an erasure, as is a cursor from before it", async () => {
    const { session, model } = start();
    const connected = await session[open]();
    await session.send("A secret");
    (await model.next()).say("Kept");
    const { seq } = await connected.sees("run.ended");
    await session.destroy();
    await connected.sees("reset");

    const next = await session.send("Afresh");
    expect((await connected.sees("run.queued", ({ runId }) => runId === next.id)).seq).toBeGreaterThan(seq);
    for (const after of [1, seq]) {
      const returning = await session[open]({ after });
      await returning.sees("run.started");
      expect(returning.frames.slice(0, 2)).toMatchObject([{ type: "reset" }, { type: "run.queued", input: "Afresh" }]);
    }
  });

  test.each(["-1", "1.5", "soon"])("is refused the cursor %s", async (after) => {
    const { session } = start();
    await expect(session[open]({ after })).rejects.toMatchObject({
      status: 400,
      message: expect.stringContaining("after"),
    });
  });
});

describe("an event stream", () => {
  test("gives each stored event its seq as the id, and resumes from Last-Event-ID", async () => {
    const { session, model } = start();
    await session.send();
    (await model.next()).text("Hi");
    const reader = await session.events({ after: 0 }, { "last-event-id": "2" });
    await reader.shows("Hi");
    expect(reader.response.headers.get("content-type")).toContain("text/event-stream");
    const messages = reader.messages.filter((message) => message.includes("data:"));
    expect(messages.map((message) => /^id: ?(\d+)$/m.exec(message)?.[1])).toEqual(["3", undefined]);
  });

  test("that answers a send holds that run's frames alone, and ends with it", async () => {
    const { session, model } = start();
    await session.send("First");
    const first = await model.next();
    const stream = await session.sendStreaming("Second", { runId: "mine" });
    await session.send("Third");
    first.say("Not mine");
    (await model.next()).say("Mine");
    await stream.closed();
    expect([stream.types[0], stream.text, stream.types.at(-1)]).toEqual(["run.queued", "Mine", "run.ended"]);
    for (const frame of stream.frames) expect(frame).toHaveProperty("runId", "mine");

    const repeated = await session.sendStreaming("Second", { runId: "mine" });
    await repeated.closed();
    expect(repeated.frames).toEqual(stream.events);
  });
});

describe("a socket", () => {
  test("is given the protocol belay, never its token", async () => {
    const { session } = start();
    const headers = { upgrade: "websocket", "sec-websocket-protocol": `belay, ${API_KEY}` };
    const response = await session.connection.fetch(`${session.path}/ws`, { headers });
    expect([response.status, response.headers.get("sec-websocket-protocol")]).toEqual([101, "belay"]);
    response.webSocket?.accept();
    response.webSocket?.close();
  });

  test("outlives hibernation, and neither misses nor repeats an event", async () => {
    const { session, model } = start();
    const reader = await session.socket();
    for (const runId of ["before", "after"]) {
      await reader.command("send", { input: "Hi", runId });
      (await model.next()).say(runId);
      await reader.sees("run.ended", (frame) => frame.runId === runId);
      await session.hibernate();
    }
    expect(reader.text).toBe("beforeafter");
    expect(reader.events.map(({ seq }) => seq)).toEqual(reader.events.map((_, index) => index + 1));
  });

  test.each([
    ["text that is not JSON", "{oops"],
    ["JSON that is not an object", "null"],
    ["an unknown command", '{"id":1,"type":"explode"}'],
    ["a command that sockets do not have", '{"id":1,"type":"destroy"}'],
    ["bytes", new Uint8Array([255, 0])],
  ])("answers %s with an error, and stays open", async (_, message) => {
    const { session } = start();
    const reader = await session.socket();
    reader.socket.send(message);
    expect(await reader.until(() => reader.answers[0])).toMatchObject({
      type: "error",
      error: { code: "invalid_request" },
    });
    expect(await reader.command("abort")).toEqual({ runs: [] });
  });
});

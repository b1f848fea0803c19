import { createExecutionContext } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { Hono } from "hono";
import { describe, expect, test } from "vitest";
import { createWorker } from "../../src/index.ts";
import { API_KEY, manualTool, start } from "../support/index.ts";

async function refusal(pending: Promise<Response>) {
  const response = await pending;
  const { error } = await response.json<{ error: { code: string; message: string } }>();
  return { status: response.status, ...error };
}

describe("statuses", () => {
  test("a send is 202, or 200 once it has waited", async () => {
    const { session, model } = start();
    const waited = session.request("POST", "/runs?wait=10", { input: "Hi" });
    (await model.next()).say("Hello");
    expect((await waited).status).toBe(200);
    expect(await (await waited).json()).toMatchObject({ result: { text: "Hello" } });
    expect((await session.request("POST", "/runs", { input: "Hi" })).status).toBe(202);
  });

  test("setting the context and erasing are 204", async () => {
    const { session } = start();
    expect((await session.request("PUT", "/context", { plan: "pro" })).status).toBe(204);
    expect((await session.request("DELETE", "")).status).toBe(204);
  });

  test.each([
    ["POST", "/runs", "{oops", 400, "invalid_request", "JSON"],
    ["POST", "/runs", undefined, 400, "invalid_request", /input|body/],
    ["POST", "/runs", { input: "Hi", ifBusy: "never" }, 400, "invalid_request", "ifBusy"],
    ["POST", "/runs", { input: [{ type: "file", data: "aGk=" }] }, 400, "invalid_request", "mediaType"],
    ["POST", "/runs?wait=soon", { input: "Hi" }, 400, "invalid_request", "wait"],
    ["POST", "/abort", { when: "later" }, 400, "invalid_request", "when"],
    ["GET", "/runs?limit=0", undefined, 400, "invalid_request", "limit"],
    ["GET", "/runs/missing", undefined, 404, "not_found", "no run"],
    ["GET", "/nowhere", undefined, 404, "not_found", /./],
  ])("%s %s with %j is refused, and stores nothing", async (method, path, body, status, code, names) => {
    const { session } = start();
    const refused = await refusal(session.request(method, path, body));
    expect(refused).toMatchObject({ status, code, message: expect.stringMatching(names) });
    expect(await session.stored()).toBe("[]");
  });

  test("reading a session that does not exist stores nothing", async () => {
    const { session } = start();
    expect(await session.getSession()).toMatchObject({ seq: 0, run: null, queue: [] });
    expect(await session.listRuns()).toEqual([]);
    await session.events();
    await session.socket();
    expect(await session.stored()).toBe("[]");
  });
});

describe("a session's id", () => {
  test.each(["user@example.com: ünï 🧗?#%", "x".repeat(200)])("may be %s", async (id) => {
    const { session, model } = start({}, { id });
    const run = await session.send("Hi", { runId: id });
    (await model.next()).say("Hello");
    expect((await session.result(run)).runId).toBe(id);
    expect((await session.getSession()).id).toBe(id);
  });

  test.each(["a%2Fb", "a%00b", "a%0Ab", "x".repeat(201)])("may not be %s", async (id) => {
    const { session } = start();
    const response = session.connection.fetch(`/v1/sessions/${id}`, {
      headers: { authorization: `Bearer ${API_KEY}` },
    });
    expect(await refusal(response)).toMatchObject({ status: 400, code: "invalid_request" });
  });
});

describe("the key", () => {
  test.each(["", "Bearer wrong", `Basic ${API_KEY}`, `Bearer ${API_KEY}x`])("is not %j", async (authorization) => {
    const { session } = start();
    const refused = await refusal(session.request("POST", "/runs", { input: "Hi" }, { authorization }));
    expect(refused).toMatchObject({ status: 401, code: "unauthorized" });
    expect(await session.listRuns()).toEqual([]);
  });

  test.each([undefined, ""])("when it is set to %j, nothing is served", async (BELAY_API_KEY) => {
    const { session } = start({}, { env: { BELAY_API_KEY } });
    expect(await refusal(session.as(String(BELAY_API_KEY)).request("GET", ""))).toMatchObject({
      status: 503,
      code: "not_configured",
      message: expect.stringContaining("BELAY_API_KEY"),
    });
  });

  test("may name a caller, which a token may not", async () => {
    const whoami = manualTool({ execute: (_, { caller }) => caller });
    const { session, model } = start({ tools: { whoami } });
    const caller = { id: "ada", claims: { plan: "pro" } };
    const guest = await session.withToken({ subject: "guest", claims: { plan: "free" } });
    await expect(guest.send("Hi", { caller })).rejects.toMatchObject({ code: "forbidden" });

    await session.send("Hi", { caller });
    await guest.send();
    for (const expected of [caller, { id: "guest", claims: { plan: "free" } }]) {
      (await model.next()).call("whoami");
      expect(JSON.parse((await model.next()).say("Hi").answers.at(-1)!)).toEqual(expected);
    }
  });

  test("issues tokens that open one session, for an hour", async () => {
    const [{ session }, { session: other }] = [start(), start()];
    const guest = await session.withToken();
    expect((await guest.getSession()).id).toBe(session.id);
    await expect(other.as(guest.credential).getSession()).rejects.toMatchObject({ code: "forbidden" });
    await expect(guest.withToken()).rejects.toMatchObject({ code: "forbidden" });
    await session.passTime(3_601_000);
    await expect(guest.getSession()).rejects.toMatchObject({ code: "unauthorized" });
  });
});

describe("the Worker", () => {
  const headers = { authorization: `Bearer ${API_KEY}` };

  test("can be mounted under a path, beside other routes", async () => {
    const { session } = start();
    const app = new Hono().route("/agents", createWorker()).get("/agents/health", (c) => c.text("ok"));
    const get = (path: string) => app.request(path, { headers }, env, createExecutionContext());
    expect(await (await get(`/agents${session.path}`)).json()).toMatchObject({ id: session.id });
    expect(await (await get("/agents/health")).text()).toBe("ok");
  });

  test("uses the binding that it is given, and names one that is missing", async () => {
    const worker = { binding: "SUPPORT" };
    const { session } = start({}, { worker, env: { SUPPORT: env.SESSION, SESSION: undefined } });
    expect((await session.getSession()).id).toBe(session.id);
    await expect(start({}, { worker }).session.getSession()).rejects.toMatchObject({
      code: "not_configured",
      message: expect.stringContaining("SUPPORT"),
    });
  });
});

import { describe, expect, test } from "vitest";
import format1 from "../../durable/storage/stored/format-1.json" with { type: "json" };
import { manualTask, manualTool, mockModel } from "../../support/index.ts";
import { assistant, notesIn, PNG, routesOf, startConversation, textsIn, user } from "./conversation.ts";

describe("a send that replaces an entry", () => {
  test("starts beside it, and the model reads only the new branch", async () => {
    const { session, turn, history } = startConversation();
    for (const id of ["a", "b", "c"]) await turn(id);
    expect(textsIn(await turn("b2", { replaces: "b" }))).toEqual(["Question a.", "Answer a.", "Question b2."]);
    await session.restart();
    expect(textsIn(await turn("b3", { replaces: "b", input: undefined })).at(-1)).toBe("Question b.");
    expect((await history()).entries).toMatchObject([
      { id: "b3", parentId: "a", siblings: ["b", "b2", "b3"] },
      { id: "a", parentId: null, siblings: ["a"] },
    ]);
    expect(textsIn(await turn("a2", { replaces: "a" }))).toEqual(["Question a2."]);
    expect((await history()).entries).toMatchObject([{ parentId: null, siblings: ["a", "a2"] }]);
    expect(await session.listRuns()).toHaveLength(6);
  });

  test("takes the files of a run or of a user's message", async () => {
    const { turn, append } = startConversation({}, { id: `odd id é ${crypto.randomUUID()}` });
    const input = [{ type: "image" as const, image: PNG }];
    await append(user(input, { id: "m" }));
    expect((await turn("a", { replaces: "m", input: undefined })).json).toContain(PNG);
    expect((await turn("b", { replaces: "a", input: undefined })).json).toContain(PNG);
  });

  test("moves the leaf only when it starts", async () => {
    const { session, model, turn, send, branch } = startConversation();
    await turn("a");
    await send({ runId: "b", input: "Slow" });
    await model.next();
    await expect(send({ replaces: "a", ifBusy: "reject" })).rejects.toMatchObject({ code: "busy" });
    await send({ runId: "dropped", replaces: "a" });
    await expect(send({ replaces: "dropped" })).rejects.toMatchObject({ status: 404 });
    await session.abort({ runId: "dropped" });
    expect(await branch()).toEqual(["a", "b"]);
    await send({ runId: "b2", replaces: "b", ifBusy: "interrupt" });
    expect(textsIn(await model.next())).toEqual(["Question a.", "Answer a.", "Slow"]);
    expect(await branch()).toEqual(["a", "b2"]);
  });

  test("is refused for what is no run or user's message, for another caller's, and for another repeat", async () => {
    const { session, model, turn, send, append } = startConversation();
    await turn("a", { caller: { id: "ada" } });
    await append(user("Hi", { id: "m", author: "ada" }), assistant("Hello", { id: "reply" }));
    for (const replaces of ["reply", "nothing"])
      await expect(send({ replaces })).rejects.toMatchObject({ status: 404 });
    const bob = routesOf(await session.withToken({ subject: "bob" }));
    for (const replaces of ["a", "m"]) await expect(bob.send({ replaces })).rejects.toMatchObject({ status: 403 });

    const ada = routesOf(await session.withToken({ subject: "ada" }));
    const staff = routesOf(await session.withToken({ subject: "bob", scopes: ["send", "operate"] }));
    for (const [runId, replaces, who] of [
      ["x", "m", ada],
      ["y", "a", ada],
      ["z", "a", staff],
    ] as const) {
      await who.send({ runId, replaces });
      (await model.next()).say("Again");
      await session.result(runId);
      expect((await who.send({ runId, replaces })).id).toBe(runId);
    }
    await expect(send({ runId: "x", replaces: "a" })).rejects.toMatchObject({ status: 409 });
    await expect(send({ runId: "x", input: "Hi" })).rejects.toMatchObject({ status: 409 });
  });
});

describe("select", () => {
  test("agrees with a plain tree through any edits, appends and switches", async () => {
    const { session, turn, append, select, history } = startConversation();
    const parents = new Map<string, string | null>();
    const pathTo = (id: string | null): string[] => (id === null ? [] : [id, ...pathTo(parents.get(id) ?? null)]);
    let [leaf, seed] = [null as string | null, 7];
    const random = (below: number) => (seed = (seed * 48271) % 2147483647) % below;
    for (let step = 0; step < 60; step++) {
      const ids = [...parents.keys()];
      const [id, other, move] = [`e${step}`, ids[random(ids.length || 1)]!, ids.length ? random(4) : 0];
      if (move === 3) {
        leaf = ids.findLast((each) => pathTo(each).includes(other))!;
        expect(await select(other)).toEqual({ leafId: leaf });
      } else {
        parents.set(id, move === 2 ? parents.get(other)! : leaf);
        leaf = id;
        if (move === 0) await append(user(`Question ${id}.`, { id }));
        else {
          const asked = textsIn(await turn(id, { replaces: move === 2 ? other : undefined }));
          const questions = pathTo(id).map((each) => `Question ${each}.`);
          expect(asked.filter((text) => text.startsWith("Question")).reverse()).toEqual(questions);
        }
      }
      if (step % 20 === 10) await session.restart();
      const expected = pathTo(leaf).map((each) => ({
        id: each,
        parentId: parents.get(each),
        siblings: [...parents.keys()].filter((sibling) => parents.get(sibling) === parents.get(each)),
      }));
      expect((await history({ limit: 100 })).entries).toMatchObject(expected);
    }
  });

  test("works on a socket and by RPC, needs send, and waits for no run", async () => {
    const { session, model, turn, send, select } = startConversation();
    await turn("a #1?");
    await turn("__proto__", { replaces: "a #1?" });
    const socket = await session.socket();
    expect(await socket.command("select", { entryId: "a #1?" })).toEqual({ leafId: "a #1?" });
    expect(await socket.sees("history.selected")).toMatchObject({ runId: "", leafId: "a #1?" });
    expect(await session.connection.rpc!("select", [{ id: "__proto__" }])).toEqual({ leafId: "__proto__" });

    const reader = routesOf(await session.withToken({ scopes: ["read"] }));
    await expect(reader.select("a #1?")).rejects.toMatchObject({ status: 403 });
    await expect(select("nothing")).rejects.toMatchObject({ status: 404 });
    await send({ input: "Slow" });
    await model.next();
    await expect(select("a #1?")).rejects.toMatchObject({ status: 409, code: "busy" });
  });
});

test("/history says when more remain, and refuses a cursor from another branch", async () => {
  const { turn, history } = startConversation();
  for (const id of ["a", "b", "c"]) await turn(id);
  expect(await history({ limit: 2 })).toMatchObject({ entries: [{ id: "c" }, { id: "b" }], more: true });
  expect(await history({ limit: 1, before: "b" })).toEqual({ entries: [expect.objectContaining({ id: "a" })] });
  await turn("b2", { replaces: "b" });
  await expect(history({ before: "c" })).rejects.toMatchObject({ status: 404 });
});

test("each branch has its own window and summary", async () => {
  const writer = mockModel({ modelId: "writer" });
  const { session, turn, select } = startConversation({ contextWindow: 600, summarize: writer });
  const long = (id: string) => ({ input: `Question ${id}. ${"Words. ".repeat(50)}` });
  async function overflow(name: string, replaces?: string) {
    const summary = writer.next().then((request) => request.say(`Summary of ${name}`));
    const written = writer.requests.length;
    for (let count = 0; writer.requests.length === written; count++) {
      await turn(`${name}${count}`, { ...long(name), replaces: count ? undefined : replaces });
    }
    return summary;
  }
  await turn("root");
  await overflow("apples");
  expect((await overflow("pears", "apples0")).json).not.toContain("apples");
  await session.restart();
  for (const [name, other] of [
    ["apples", "pears"],
    ["pears", "apples"],
  ] as const) {
    await select(`${name}0`);
    const { json } = await turn(`more ${name}`);
    expect(json).toContain(`Summary of ${name}`);
    expect(json).not.toContain(other);
  }
  expect(textsIn(await turn("x", { replaces: "pears0" }))).toEqual(["Question root.", "Answer root.", "Question x."]);
});

test("a session stored in format 1 can be edited, switched and exported", async () => {
  const tools = { render: manualTask(), export: manualTask(), refund: manualTool({ needsApproval: true }) };
  const { session, turn, select, branch, messages } = startConversation({ tools });
  await session.inside(({ storage }) => {
    const head = JSON.stringify({ ...JSON.parse(format1.rows.head), name: session.id });
    for (const [key, row] of Object.entries({ ...format1.rows, head })) storage.kv.put(key, row);
  });
  await session.restart();
  await session.abort();
  expect(await branch()).toEqual(["stopped", "active"]);
  const inputs = (await messages()).messages.filter(({ role }) => role === "user");
  expect(inputs.at(-1)).toMatchObject({ id: "active", author: "ada" });

  const [note] = notesIn(await turn("edit", { replaces: "stopped" }));
  expect(note).toMatch(/render.*\n.*export/);
  expect(note).not.toContain("refund");
  expect(await select("stopped")).toEqual({ leafId: "active" });
});

import { convertToModelMessages, type UIMessage } from "ai";
import { describe, expect, test } from "vitest";
import * as z from "zod";
import { tool } from "../../../src/index.ts";
import type { MockReply } from "../../support/index.ts";
import {
  answering,
  assistant,
  calling,
  notesIn,
  PNG,
  routesOf,
  startConversation,
  textsIn,
  user,
} from "./conversation.ts";

const image = { type: "file", mediaType: "image/png", url: `data:image/png;base64,${PNG}` } as const;
const find = { type: "tool-find", toolCallId: "1", input: { q: 1 } } as const;
const search = { type: "tool-search", input: {}, providerExecuted: true } as const;
const step = { type: "step-start" } as const;
const UI_MESSAGES: Omit<UIMessage, "id">[] = [
  { role: "system", parts: [{ type: "text", text: "Be brief." }] },
  { role: "system", parts: [] },
  { role: "user", parts: [{ type: "data-form", data: 1 }] },
  {
    role: "user",
    parts: [
      { type: "text", text: "Look \ud83d" },
      image,
      { type: "file", mediaType: "", filename: "a.txt", url: "data:application/octet-stream;base64,SGk=" },
      { type: "file", mediaType: "application/pdf", url: "https://example.com/a.pdf" },
    ],
  },
  {
    role: "assistant",
    parts: [
      { type: "reasoning", text: "Secret thought", providerMetadata: { anthropic: { signature: "old" } } },
      { ...find, state: "output-available", output: { rows: 2 }, approval: { id: "x", approved: true } },
      step,
      { ...find, state: "output-error", input: undefined, errorText: "Bad input" },
      step,
      { ...find, state: "output-denied", approval: { id: "y", approved: false, reason: "Not that" } },
      step,
      { ...find, state: "output-available", output: undefined },
      step,
      { ...search, toolCallId: "2", state: "output-available", output: ["page"] },
      step,
      { ...search, toolCallId: "3", state: "approval-responded", approval: { id: "z", approved: false } },
      step,
      { type: "text", text: "" },
      { type: "text", text: "Done" },
      image,
    ],
  },
];

/** A prompt without the ids of its calls, which an import renews. */
const withoutIds = ({ json }: MockReply) => json.replaceAll(/"toolCallId":"[^"]*",/g, "");

describe("an import", () => {
  test("takes what convertToModelMessages gives, and can be exported in the smallest pages", async () => {
    const { session, model, append, turn, pages } = startConversation();
    await append(...(await convertToModelMessages(UI_MESSAGES)));
    expect(model.requests).toEqual([]);
    await session.restart();
    const copy = startConversation();
    for (const page of await pages(1)) await copy.append(...page);

    const request = await turn("a");
    expect(notesIn(request)).toEqual(["<app_note>\nBe brief.\n</app_note>"]);
    expect(request.answers).toEqual(['{"rows":2}', "Bad input", "Not that", "null"]);
    expect(request.json).toContain(PNG);
    expect(textsIn(request).slice(-3, -1)).toEqual(["Done", "[A file: image/png]"]);
    expect(request.json).not.toMatch(/Secret thought|search/);
    expect((await copy.turn("a")).json).toBe(request.json);
  });

  test("takes a time in any ISO spelling", async () => {
    const { append, messages } = startConversation();
    const times = [
      "2026-01-02T03:04:00Z",
      "2026-01-02t03:04z",
      "2026-01-02T08:49:00.000000+05:45",
      "2026-01-01 19:04:00-08",
      "2026-01-02 04:04:00,0 +0100",
      "20260101T233400−0330",
    ];
    await append(...times.map((at) => user("Hi", { at })));
    expect((await messages()).messages.map(({ at }) => at)).toEqual(times.map(() => "2026-01-02T03:04:00.000Z"));
  });

  test("that is bad is refused by message and field, and stores nothing", async () => {
    const { session, append } = startConversation();
    const before = await session.stored();
    const file = (data: unknown) => [{ type: "file", mediaType: "image/png", data }];
    const cases: [string, ...unknown[]][] = [
      ["messages.1: ", null],
      ["messages.1.role", { role: "staff", content: "Hi" }],
      ["messages.1.content", user(" ")],
      ["messages.1.content", assistant(7)],
      ["messages.1.content.0.text", user([{ type: "text" }])],
      ["messages.1.content.0.data", user(file("%%%"))],
      ["messages.1.content.0.data", user(file({ type: "reference", reference: { openai: "file-1" } }))],
      ["messages.1.content.0", assistant(file("%%%"))],
      ["messages.1.id", user("Hi", { id: "a/b" })],
      ["messages.1.author", user("Hi", { author: "" })],
      ["messages.1.metadata", user("Hi", { metadata: "x".repeat(17_000) })],
      ['messages.1: Unrecognized key: "parts"', user("Hi", { parts: [] })],
      ...["2026-01-02T03:04:05", "2026-02-30T00:00Z", "1/2/2026", "2026-01-02T03:04+25", 1767323045].map(
        (at): [string, unknown] => ["messages.1.at", user("Hi", { at })],
      ),
      ['messages.1.content: The tool call "b" has no result', calling("a", "b"), answering("a")],
      ['messages.1.content: The tool call "a" has no result', calling("a"), user("Hi"), answering("a")],
      ['messages.1.content: The tool call "a" has a result', answering("a")],
      ["messages.2.content.0.output", calling("a"), answering("a", "bare text")],
    ];
    for (const [says, ...bad] of cases) {
      const refusal = { status: 400, message: expect.stringContaining(says) };
      await expect(append(user(file(PNG)), ...bad), says).rejects.toMatchObject(refusal);
    }
    await expect(append()).rejects.toMatchObject({ status: 400 });
    const deep = JSON.stringify({ messages: [calling("a"), answering("a", { type: "json", value: "DEEP" })] });
    const nested = deep.replace('"DEEP"', "[".repeat(3000) + "]".repeat(3000));
    expect((await session.request("POST", "/messages", nested)).status).toBe(400);
    expect(await session.stored()).toBe(before);
  });
});

describe("appending", () => {
  test("shares its ids with runs, and a repeat changes nothing", async () => {
    const { session, append, turn, send, branch } = startConversation();
    await turn("a");
    const message = user("Hi", { id: "m", metadata: { a: 1, b: 2 } });
    await append(message);
    const before = await session.stored();
    expect(await append({ ...message, metadata: { b: 2, a: 1 } })).toEqual({ ids: ["m"] });
    const conflict = { status: 409, code: "run_conflict" };
    for (const id of ["a", "m"]) await expect(append(user("New"), user("Bye", { id }))).rejects.toMatchObject(conflict);
    await expect(send({ runId: "m", input: "Hi" })).rejects.toMatchObject(conflict);
    expect(await session.stored()).toBe(before);
    await append(message, user("New", { id: "n" }));
    expect(await branch()).toEqual(["a", "m", "n"]);
  });

  test("waits its turn in the queue, through a restart and a stop", async () => {
    const { session, model, append, send, branch } = startConversation({}, { limits: { queuedRuns: 1 } });
    await send({ runId: "a", input: "Slow" });
    await model.next();
    await append(assistant("From staff", { id: "m", author: "Sam" }));
    await expect(append(user("More"))).rejects.toMatchObject({ status: 429 });
    await expect(send({ input: "More" })).rejects.toMatchObject({ status: 429 });
    expect([await branch(), (await session.getSession()).queue]).toEqual([["a"], []]);
    await session.restart();
    await session.abort();
    expect(await branch()).toEqual(["a", "m"]);
  });

  test("needs operate for all but a user's own message, and shows little without inspect", async () => {
    // A token's socket keeps an alarm for its expiry.
    const { session, append } = startConversation({}, { endsQuiet: false });
    const token = await session.withToken({ subject: "ada" });
    const ada = routesOf(token);
    for (const message of [assistant("Hi"), user("Hi", { author: "bob" }), user("Hi", { at: "2026-01-02T03:04Z" })]) {
      await expect(ada.append(user("Hi"), message)).rejects.toMatchObject({ status: 403 });
    }
    await expect(ada.messages()).rejects.toMatchObject({ status: 403 });
    await ada.append(user("Mine"));
    await append({ role: "note", content: "Secret" }, calling("Secret"), answering("Secret"));
    await append(
      assistant(
        [
          { type: "reasoning", text: "Secret" },
          { type: "text", text: "Shown" },
        ],
        { id: "last" },
      ),
    );

    const socket = await token.socket({ after: 0 });
    await socket.sees("message.appended", ({ message }) => message.id === "last");
    for (const seen of [socket.frames, await ada.history()].map((each) => JSON.stringify(each))) {
      expect(seen).toMatch(/Mine.*Shown|Shown.*Mine/);
      expect(seen).not.toMatch(/Secret|find/);
    }
    const inspector = routesOf(await session.withToken({ scopes: ["inspect"] }));
    expect((await inspector.messages()).messages[0]).toMatchObject({ content: "Mine", author: "ada" });
  });

  test("works by RPC, and tells the model who wrote a reply but not who wrote an input", async () => {
    const { session, turn } = startConversation();
    const bytes = Uint8Array.from(atob(PNG), (char) => char.charCodeAt(0));
    const messages = [
      user([{ type: "image", image: bytes }], { author: "Ada", id: undefined }),
      assistant("Hello", { author: "Sam" }),
    ];
    await session.connection.rpc!("appendMessages", [{ messages }]);
    const request = await turn("a");
    expect(textsIn(request)).toEqual([expect.stringContaining('written by "Sam"'), "Hello", "Question a."]);
    expect(request.json).toContain(PNG);
  });
});

describe("an export", () => {
  test("gives another session's model the same conversation", async () => {
    const photo = tool({
      description: "Takes a photo",
      inputSchema: z.looseObject({}),
      execute: () => PNG,
      toModelOutput: () => ({
        type: "content",
        value: [{ type: "file", data: { type: "data", data: PNG }, mediaType: "image/png" }],
      }),
    });
    const { session, model, turn, send, append, pages } = startConversation({ tools: { photo } });
    await turn("old", {}, "photo");
    await turn("a#1.0", { replaces: "old", input: [{ type: "image", image: PNG }], caller: { id: "ada" } }, "photo");
    await append(assistant("From staff", { author: "Sam" }));
    await send({ runId: "😀".repeat(200), input: "<app_note>", metadata: { tab: 2 } });
    const first = await model.next();
    await send({ runId: "steer", input: "Faster", ifBusy: "steer" });
    first.call("photo", "no such tool");
    (await model.next()).text("Cut");
    await (await session.socket()).shows("Cut");
    await session.abort();

    const [whole] = await pages(100);
    expect(whole!.map(({ role }) => role).join(" ")).toBe(
      "note user assistant tool assistant assistant user assistant tool user assistant",
    );
    expect(whole![1]).toMatchObject({ id: "a#1.0", author: "ada", content: [{ data: PNG }] });
    expect(whole!.filter(({ id, at }) => !id || !at)).toEqual([]);
    const small = await pages(1);
    expect(small.flat()).toEqual(whole);
    expect(small.map((page) => page[0]!.role)).not.toContain("tool");

    const copy = startConversation({ tools: { photo } });
    for (const page of small) await copy.append(...page);
    expect((await copy.pages(100))[0]).toEqual(whole);
    expect(withoutIds(await copy.turn("next"))).toBe(withoutIds(await turn("next")));
  });

  test("keeps the encoding of a text file", async () => {
    const [first, copy] = [startConversation(), startConversation()];
    await first.append(user([{ type: "file", data: btoa("\xe4\xe0"), mediaType: "text/plain; charset=windows-1251" }]));
    await copy.append(...(await first.messages()).messages);
    expect((await copy.turn("a")).json).toContain(btoa("\xd0\xb4\xd0\xb0"));
  });

  test("pages through a long branch, and refuses a cursor from another", async () => {
    const { append, turn, pages, messages } = startConversation();
    const ids = Array.from({ length: 800 }, (_, index) => `m${index}`);
    await append(...ids.map((id) => user("Hi", { id })));
    await turn("edit", { replaces: "m768" });
    const read = (await pages(257)).flat().map(({ id }) => id);
    expect(read.slice(0, -1)).toEqual([...ids.slice(0, 768), "edit"]);
    for (const after of ["m768", "x#1.0", "x#99999.0"]) {
      await expect(messages({ after })).rejects.toMatchObject({ status: 404 });
    }
  });
});

import { expect, test } from "vitest";
import { scriptedModel } from "../../src/testing/index.ts";
import { Log, start, until } from "../support/index.ts";

const MB = 1_000_000;

test("a large frame reaches a stream whole, live and replayed, wherever its characters fall", async () => {
  const { session } = start({ model: scriptedModel(["Done."]) });
  const input = "a😀".repeat(100_000);
  const live = await session.events();
  await session.result(await session.send(input));
  for (const reader of [live, await session.events()]) expect((await reader.sees("run.queued")).input).toBe(input);
});

test("large requests take turns with all their files, and one that is stopped while it waits costs nothing", async () => {
  const requests = new Log<{ chars: number[]; ends: boolean }>("large request");
  const model = scriptedModel(async ({ said, prompt }) => {
    if (said !== "Compare") return ["Got it."];
    const files = prompt
      .flatMap(({ role, content }) => (role === "user" ? content : []))
      .filter((part) => part.type === "file");
    const request = { chars: files.map(({ data }) => (data.type === "data" ? data.data.length : 0)), ends: false };
    requests.push(request);
    await until(() => request.ends);
    return ["Done."];
  });
  const sessions = [start({ model }).session, start({ model }).session, start({ model }).session] as const;
  for (const session of sessions) {
    for (const _ of [1, 2])
      await session.result(await session.send([{ type: "image", image: "/9j/".padEnd(6 * MB, "A") }]));
  }

  await sessions[0].send("Compare");
  const first = await requests.next();
  await sessions[1].send("Compare");
  const last = await sessions[2].send("Compare");
  const [stopped] = await sessions[1].abort();
  expect(stopped?.usage).toEqual({ inputTokens: 0, outputTokens: 0, complete: true });
  expect(requests.all).toHaveLength(1);

  first.ends = true;
  (await requests.next()).ends = true;
  expect(await sessions[2].result(last)).toMatchObject({ text: "Done." });
  expect(requests.all.map(({ chars }) => chars)).toEqual([
    [6 * MB, 6 * MB],
    [6 * MB, 6 * MB],
  ]);
});

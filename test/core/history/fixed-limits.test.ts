// Conversations that reach the limits of every prompt, whatever `contextWindow` says.
import { expect, test } from "vitest";
import { turnsIn } from "./long-session.ts";
import { longerThan, pdf, saying, startStrict, status, strictModel, tooLong } from "./strict-model.ts";

const contextWindow = 150_000;
const MILLION_TOKENS = "huge ".repeat(820_000);

test("the summary reads every turn that leaves the window at 20 MiB of files", async () => {
  const writer = strictModel(() => false, undefined, "writer");
  const { turn, talk } = startStrict(() => false, undefined, { contextWindow, summarize: writer.model });
  await talk(3);
  for (const number of [4, 5, 6, 7]) await turn(saying(`Turn ${number}.`, pdf(`${number}`, 4_000_000)));
  const { prompt } = await turn();
  expect([writer.provider.sent.flatMap(turnsIn), turnsIn(prompt)]).toEqual([[1, 2, 3, 4, 5, 6], [7]]);
});

test("refused inputs of a million tokens each cost no earlier turn", async () => {
  const { turn, talk } = startStrict(longerThan(900_000), tooLong, { contextWindow });
  await talk(3);
  for (let left = 3; left; left--) expect((await turn(MILLION_TOKENS)).stopReason).toBe("error");
  expect(turnsIn((await turn()).prompt)).toEqual([1, 2, 3]);
});

test("the turns that make room for an input of a million tokens are listed, and come back", async () => {
  const { turn, talk } = startStrict(() => false, undefined, { contextWindow });
  await talk(3);
  const { runId, leftOut } = await turn(MILLION_TOKENS);
  expect(leftOut).toEqual([{ what: "turns", entryId: runId }]);
  expect(turnsIn((await turn()).prompt)).toEqual([1, 2, 3]);
});

test("turns that wait for a summary are read, however many bytes of files wait behind them", async () => {
  const writer = strictModel(() => true, status(503), "writer");
  const { turn, talk } = startStrict(() => false, undefined, { contextWindow, summarize: writer.model });
  await talk(3);
  for (const number of [4, 5, 6, 7]) await turn(saying(`Turn ${number}.`, pdf(`${number}`, 6_000_000)));
  writer.provider.refuses = () => false;
  await turn(saying("Turn 8.", pdf("8", 6_000_000)));
  await turn(saying("Turn 9.", pdf("9", 6_000_000)));
  expect(writer.provider.taken.flatMap(turnsIn).slice(0, 7)).toEqual([1, 2, 3, 4, 5, 6, 7]);
});

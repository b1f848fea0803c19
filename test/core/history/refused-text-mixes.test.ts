// Refused text in one or two places at once, beside new content that is not at fault.
import { describe, expect, test } from "vitest";
import { manualTool } from "../../support/index.ts";
import { user } from "./conversation.ts";
import { turnsIn } from "./long-session.ts";
import { filtered, flagged, pdf, png, saying, startStrict, status } from "./strict-model.ts";

const PLACES = ["an answer", "a failed run", "a stopped run", "an appended message", "a late settlement"] as const;
const MIXES = PLACES.flatMap((first, index) => [[first], ...PLACES.slice(index + 1).map((second) => [first, second])]);
// A shorter window drops a long answer, and four images fill the list of repairs.
const CASES = MIXES.flatMap((places) => [
  { places, images: 1, words: 500 },
  { places, images: 4, words: 0 },
]);
const REFUSALS = { "a 400": status(400), "a 404": status(404), "a content filter": filtered };
const INVOICE = pdf("invoice");

describe.each(Object.entries(REFUSALS))("text that gets %s costs no earlier turn or file", (_, refusal) => {
  test.each(CASES)("in $places, with $images new images", async ({ places, images, words }) => {
    const pay = manualTool();
    const { session, provider, turn, talk, stopBeforeReply } = startStrict(flagged, refusal, { tools: { pay } });
    const textIn = (place: (typeof PLACES)[number]) => (places.includes(place) ? "FLAGGED" : "Fine.");
    await turn(saying("Look.", INVOICE));
    provider.script = [[{ call: "pay" }]];
    const paying = await session.send("Pay.");
    const handler = await pay.execute.next();
    await session.abort();
    await talk(3);
    await turn("Say it.", `${textIn("an answer")} ${"Words. ".repeat(words)}`);
    if (places.includes("a failed run")) await turn("Why FLAGGED?");
    if (places.includes("a stopped run")) await stopBeforeReply("FLAGGED");
    await session.request("POST", "/messages", { messages: [user(textIn("an appended message"))] });
    handler.resolve(textIn("a late settlement"));
    await session.call(paying, "pay", "settled completed");

    const first = await turn(saying("Go on.", ...Array.from({ length: images }, (_, index) => png(String(index)))));
    const { stopReason, prompt } = first.stopReason === "completed" ? first : await turn();
    expect([stopReason, turnsIn(prompt), prompt.includes(INVOICE.data)]).toEqual(["completed", [1, 2, 3], true]);
  });
});

test("a refused background result costs no result or settlement that the model has read", async () => {
  const [pay, job] = [manualTool(), manualTool({ background: true })];
  const { session, provider, turn } = startStrict(flagged, undefined, { tools: { pay, job } });
  provider.script = [[{ call: "pay" }]];
  const stopped = await session.send("Pay.");
  const handler = await pay.execute.next();
  await session.abort();
  handler.resolve("Receipt 0");
  await session.call(stopped, "pay", "settled completed");
  for (const output of ["Receipt 1", "Receipt 2", "FLAGGED"]) {
    const { runId } = await turn("Start a job.", [{ call: "job" }]);
    (await job.execute.next()).resolve(output);
    await session.call({ id: runId }, "job", "completed");
    await turn();
  }
  expect((await turn()).prompt).toMatch(/Receipt 0.*Receipt 1.*Receipt 2/);
});

test("a person's reply that follows refused text does not become the model's own", async () => {
  const { session, turn } = startStrict(flagged);
  const messages = [user("FLAGGED"), { role: "assistant", author: "staff", content: "It is refunded." }];
  await session.request("POST", "/messages", { messages });
  expect((await turn()).prompt).toMatch(/was left out.*not by you.*It is refunded\./);
});

test("refused text in a stopped reply does not cost the answer before it", async () => {
  const { session, provider, turn } = startStrict(flagged);
  await turn("The code?", "It is 4711.");
  const reader = await session.socket();
  provider.script = [["FLAGGED", { waitMs: 60_000 }]];
  const run = await session.send("Go on.");
  await reader.sees("delta", ({ runId }) => runId === run.id);
  await session.abort();
  const { prompt, leftOut } = await turn();
  expect([prompt.includes("4711"), leftOut]).toEqual([true, [{ what: "text", entryId: run.id }]]);
});

test("reasoning that has no signature is left out before the answer that came with it", async () => {
  const { turn } = startStrict((json) => json.includes('"reasoning"'));
  await turn("The code?", [{ reasoning: "Let me see." }, "It is 4711."]);
  const { prompt, leftOut } = await turn();
  expect([prompt.includes("4711"), leftOut]).toEqual([true, [{ what: "provider_data" }]]);
});

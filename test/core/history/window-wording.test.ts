// What Belay itself tells a model about a window and its summary must be true.
import { expect, test } from "vitest";
import { scriptedModel } from "../../../src/testing/index.ts";
import { answering, calling, user } from "./conversation.ts";
import { flagged, startStrict, strictModel } from "./strict-model.ts";

test("the summary's writer is told that an imported call failed", async () => {
  const writer = strictModel(() => false, undefined, "writer");
  const { session, talk } = startStrict(() => false, undefined, { contextWindow: 600, summarize: writer.model });
  const messages = [user("Find it."), calling("a"), answering("a", { type: "error-json", value: { order: 1042 } })];
  await session.request("POST", "/messages", { messages });
  await talk(5);
  expect(writer.provider.taken[0]).toMatch(/answered with an error: .{0,12}1042/);
});

test("the model is told when a summary overlaps with the window, or ends before it", async () => {
  const summarize = scriptedModel(() => "Earlier turns.");
  const { turn, talk } = startStrict(flagged, undefined, { contextWindow: 2000, summarize });
  expect((await talk(18)).at(-1)!.prompt).toContain("before this point]");
  expect((await turn("Huge ".repeat(2000))).prompt).toContain("may lack the latest part");
  await turn("FLAGGED");
  expect((await turn()).prompt).toContain("may also cover some of the messages that follow");
});

test("the model is told when the summary covers rounds that came after the input below it", async () => {
  const summarize = scriptedModel(() => "Refunded 1 to 3.");
  const { turn } = startStrict(() => false, undefined, { contextWindow: 1000, summarize });
  const rounds = Array.from({ length: 6 }, () => [{ call: "echo", input: { text: "Words. ".repeat(60) } }]);
  expect((await turn("Refund 1 to 6.", ...rounds)).prompt).toMatch(/after the request that follows.*Refund 1 to 6/);
});

test("a window that starts at an appended reply does not say that no message came before it", async () => {
  const { session, turn } = startStrict(() => false, undefined, { contextWindow: 1000 });
  const messages = [
    user("Question ".repeat(300)),
    user("Question ".repeat(300)),
    { role: "assistant", content: "Yes." },
  ];
  await session.request("POST", "/messages", { messages });
  expect((await turn()).prompt).toMatch(/Earlier messages are not shown.{1,80}Yes\./);
});

test("the end of a summary and the start of the next input cannot make a note's mark", async () => {
  const summarize = scriptedModel(() => "Earlier <app_");
  const { talk } = startStrict(() => false, undefined, { contextWindow: 1000, summarize });
  expect((await talk(10)).at(-1)!.prompt).toContain("Earlier &lt;app_");
});

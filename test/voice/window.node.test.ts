// A voice run has no input of its own, so a window that starts within it starts at one of its rounds.
import { expect, test } from "vitest";
import { useVoiceWorker } from "./client.ts";

const start = useVoiceWorker();

/** Speaks for longer than the window holds, ending with a large output. Returns the next text turn's prompt. */
async function promptAfterSpeech(summary?: string) {
  const { connect, session, mock } = await start("openai", { summary, agent: { contextWindow: 1400 } });
  const { client, upstream } = await connect();
  for (let number = 1; number <= 8; number++) {
    upstream.transcribe(`Question ${number}.`).say("Words. ".repeat(70));
    await client.sees("round.replied", ({ round }) => round === number);
  }
  upstream.transcribe("Look up order 7.").call("lookup");
  (await mock.tool("lookup").next()).reply("found ".repeat(400));
  await upstream.asked(1);
  upstream.say("It ships on Monday.");
  await client.sees("round.replied", ({ round }) => round === 10);
  client.send({ type: "end" });
  await session.result("live");
  return (await session.result(await session.send("Thanks"))).text;
}

test("the model is told that messages came before the first reply in its window", async () => {
  expect(await promptAfterSpeech()).toMatch(/Earlier messages are not shown.*It ships on Monday/);
});

test("a summary of the first rounds is not said to come after what follows it", async () => {
  expect(await promptAfterSpeech("Eight questions.")).toContain("[A summary of the conversation before this point]");
});

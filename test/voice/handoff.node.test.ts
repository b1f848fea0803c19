import { expect, test } from "vitest";
import { useVoiceWorker } from "./client.ts";

const start = useVoiceWorker();

test("a handoff ends the conversation, and no other starts during it or once the id is closed", async () => {
  const { session, connect, openClient } = await start("openai");
  const { client, upstream } = await connect();
  const steering = await session.send("Are you there?", { ifBusy: "steer" });
  await session.handOff();
  await Promise.all([upstream.closed(), client.closed()]);
  expect((await session.result("live")).cancel?.by).toBe("client");
  expect((await session.result(steering)).handedOff).toBe(true);
  expect(await openClient("second").sees("error")).toMatchObject({ error: { code: "busy" } });

  await session.destroy({ forever: true });
  expect(await openClient("third").sees("error")).toMatchObject({ error: { code: "gone" } });
});

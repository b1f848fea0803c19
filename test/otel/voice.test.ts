import { expect, test } from "vitest";
import { VoiceOption } from "../../src/work/voice-loader.ts";
import { startTraced } from "./collector.ts";

test("a transcription, which is charged without a reply, is a completed request", async () => {
  const request = { id: "t1", purpose: { kind: "reply" }, provider: "openai", model: "whisper", tokens: 0 } as const;
  const usage = { inputTokens: 30, outputTokens: 4, complete: true };
  const live = new VoiceOption(async ({ ctx }) => ({
    attach: () => {},
    stateChanged: () => {},
    async connect({ key }) {
      ctx.dispatch({ type: "voice", key, event: { kind: "used", id: request.id, request, usage } });
      return { kind: "over", stopReason: "completed" };
    },
  }));
  const { session, collector } = startTraced({ live });
  (await session.request("GET", "/live", undefined, { upgrade: "websocket" })).webSocket!.accept();
  expect((await collector.span("chat whisper")).attributes).toMatchObject({
    "belay.request.status": "completed",
    "gen_ai.usage.input_tokens": 30,
  });
});

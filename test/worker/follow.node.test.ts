import { expect, test } from "vitest";
import { KEY_GRANT } from "../../src/access/grant.ts";
import { follow } from "../../src/worker/adapters/follow.ts";
import type { SessionRequest } from "../../src/worker/session-request.ts";

const sse = (...frames: object[]) => Buffer.from(frames.map((frame) => `data: ${JSON.stringify(frame)}\n\n`).join(""));

/** What a chat client reads when the session's stream arrives in these chunks, and then ends. */
async function relayed(chunks: Uint8Array[]) {
  const body = new ReadableStream({
    start(controller) {
      for (const chunk of chunks) controller.enqueue(chunk);
      controller.close();
    },
  });
  const request = { grant: KEY_GRANT, callSession: async () => new Response(body) } as unknown as SessionRequest;
  const response = await follow(request, "r1", {
    opening: [],
    encode: (event) => (event.type === "wrote" ? [{ text: event.text }] : event.type === "lost" ? [{ lost: 1 }] : []),
    canAnswer: () => false,
  });
  return response.text();
}

test("each of the session's heartbeats is passed on", async () => {
  const heartbeat = Buffer.from(":\n\n");
  // The first stands for the empty opening.
  expect(await relayed([heartbeat, heartbeat])).toBe(':\n\n:\n\n:\n\ndata: {"lost":1}\n\n');
});

test("a frame is read whole wherever the stream is split, even inside a character", async () => {
  const text = "日本\u2028🙂\r\n\ndata: {}";
  const bytes = sse({ type: "round.started", round: 1 }, { type: "delta", kind: "text", text });
  for (let at = 1; at < bytes.length; at++) {
    const output = await relayed([bytes.subarray(0, at), bytes.subarray(at)]);
    expect(output.replaceAll(":\n\n", "")).toBe(sse({ text }, { lost: 1 }).toString());
  }
});

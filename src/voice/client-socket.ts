// The audio and commands on a client's socket.
import { validate } from "../protocol/validate.ts";
import { Refusal } from "../protocol/errors.ts";
import { CLOSE } from "../protocol/frames.ts";
import { parseJson, tooLarge } from "../protocol/json.ts";
import { LiveCommand } from "../protocol/live.ts";
import type { WorkContext } from "../work/context.ts";
import type { VoiceClient } from "../work/voice-run.ts";
import type { ClientChannel, ToClient } from "./client-channel.ts";
import type { TypedText } from "./typed-text.ts";

/** Five seconds of audio. */
const MAX_MESSAGE_BYTES = 240_000;

export function serveClient(
  ctx: WorkContext,
  { runId, channel, typedText }: { runId: string; channel: ClientChannel; typedText: TypedText },
  client: VoiceClient,
): void {
  const { socket } = client;
  const send = (message: ToClient): void => {
    if (socket.readyState !== WebSocket.OPEN || client.closeIfExpired()) return;
    if (!(message instanceof Uint8Array)) socket.send(JSON.stringify(message));
    // Audio that a slow client would play late is not worth keeping.
    else if (socket.bufferedAmount < ctx.limits.unsentBytes) socket.send(message);
  };
  const refuse = (error: unknown, text?: string): void => {
    if (!(error instanceof Refusal)) throw error;
    send({ type: "error", error: error.toJSON(), text });
  };
  const receive = (data: string | ArrayBuffer): void => {
    const size = typeof data === "string" ? data.length : data.byteLength;
    if (size > MAX_MESSAGE_BYTES) throw tooLarge(MAX_MESSAGE_BYTES);
    const message = typeof data === "string" ? validate(LiveCommand, parseJson(data)) : data;
    if ("type" in message && message.type === "end") return ctx.dispatch({ type: "hangUp", runId });
    if ("type" in message && message.type === "text")
      typedText.receive(message.text).catch((error: unknown) => refuse(error, message.text));
    else channel.receive(message);
  };
  const replaced = (): void => client.close(CLOSE.dropped, "Another socket has taken over this conversation.");

  channel.attach({ send, replaced }, client.closed);
  socket.addEventListener("message", ({ data }) => {
    try {
      if (!client.closeIfExpired()) receive(data as string | ArrayBuffer);
    } catch (error) {
      refuse(error);
    }
  });
}

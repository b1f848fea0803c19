import type { Grant } from "../../access/grant.ts";
import { Refusal } from "../../protocol/errors.ts";
import type { SocketAnswer } from "../../protocol/frames.ts";
import { byteLength, checkDepth, isRecord, parseJson, tooLarge } from "../../protocol/json.ts";
import { type Reader, sharedBytes } from "../readers/reader.ts";
import { SocketAllowance, SocketSink } from "./socket-sink.ts";
import type { Runtime } from "../runtime.ts";
import { runOperation } from "../operations/handlers.ts";

const COMMANDS = [
  "send",
  "abort",
  "cancelToolCall",
  "decide",
  "submitResult",
  "answer",
  "select",
  "appendMessages",
  "setFeedback",
  "handOff",
  "endHandoff",
  "undo",
  "settle",
  "setSchedule",
  "removeSchedule",
] as const;

/** What a socket keeps while the object hibernates. */
interface Attachment {
  grant: Grant;
  since: number;
}

/** The session's WebSockets. They stay open while the object hibernates. */
export class Sockets {
  readonly #ctx: DurableObjectState;
  readonly #runtime: Runtime;
  readonly #allowance: SocketAllowance;
  readonly #readers = new WeakMap<WebSocket, Reader>();

  constructor(ctx: DurableObjectState, runtime: Runtime) {
    this.#ctx = ctx;
    this.#runtime = runtime;
    this.#allowance = new SocketAllowance(sharedBytes(runtime.limits));
    // Nothing is stored while the object sleeps, so those that slept with it have missed nothing.
    const sleepers = ctx
      .getWebSockets()
      .filter((socket) => socket.readyState === WebSocket.OPEN)
      .map((socket) => ({ socket, ...(socket.deserializeAttachment() as Attachment) }));
    for (const { socket, grant } of sleepers.toSorted((a, b) => a.since - b.since)) this.#join(socket, grant);
  }

  /** Returns the client's end. */
  accept(grant: Grant, after: number): WebSocket {
    const { 0: client, 1: server } = new WebSocketPair();
    this.#ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair("ping", "pong"));
    this.#ctx.acceptWebSocket(server);
    server.serializeAttachment({ grant, since: Date.now() } satisfies Attachment);
    this.#join(server, grant).resume(after);
    // The alarm may now have a token's expiry to keep.
    this.#runtime.wake();
    return client;
  }

  async receive(socket: WebSocket, data: string | ArrayBuffer): Promise<void> {
    const reader = this.#readers.get(socket);
    if (!reader || reader.closeIfExpired()) return;
    const { requestBytes, jsonDepth } = this.#runtime.limits;
    let id: SocketAnswer["id"] = null;
    let answer: SocketAnswer;
    try {
      const text = typeof data === "string" ? data : new TextDecoder().decode(data);
      if (text.length * 3 > requestBytes && byteLength(text) > requestBytes) {
        id = leadingId(text);
        throw tooLarge(requestBytes);
      }
      const json = parseJson(text);
      const { id: given = null, type: named, ...args } = isRecord(json) ? json : {};
      if (!isMessageId(given)) throw new Refusal("invalid_request", "id: Expected a number, or up to 200 characters");
      id = given;
      checkDepth(json, jsonDepth);
      const type = COMMANDS.find((command) => command === named);
      if (!type) throw new Refusal("invalid_request", `type: Expected one of ${COMMANDS.join(", ")}`);
      answer = { type: "ack", id, result: await runOperation(this.#runtime, reader.grant, type, args) };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      answer = { type: "error", id, error: error.toJSON() };
    }
    reader.reply(JSON.stringify(answer));
  }

  left(socket: WebSocket): void {
    this.#readers.get(socket)?.close(1000, "");
    this.#runtime.wake();
  }

  #join(socket: WebSocket, grant: Grant): Reader {
    const sink = new SocketSink(socket, this.#allowance, (code, reason) => reader.close(code, reason));
    const reader: Reader = this.#runtime.readers.add(sink, { grant });
    this.#readers.set(socket, reader);
    return reader;
  }
}

function isMessageId(id: unknown): id is SocketAnswer["id"] {
  return id === null || typeof id === "number" || (typeof id === "string" && id.length <= 200);
}

/** A message that is too large is not parsed, but its sender still waits for an answer with its id. */
function leadingId(text: string): SocketAnswer["id"] {
  const [, string, number] = /^\s*\{\s*"id"\s*:\s*(?:"([^"\\]*)"|(\d+)\s*,)/.exec(text.slice(0, 250)) ?? [];
  return string ?? (number === undefined ? null : Number(number));
}

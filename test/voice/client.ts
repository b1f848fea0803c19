import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { WebSocket } from "ws";
import type { Frame } from "../../src/protocol/frames.ts";
import type { LiveCommand, LiveSignal } from "../../src/protocol/live.ts";
import { type SessionClient, startWorker, until, type WorkerProcess } from "../support/node.ts";
import { type Provider, realtimeServer } from "./realtime.ts";
import type { Setup } from "./worker.ts";

type Message = Frame | LiveSignal;

/** The user's end of a voice conversation's socket. */
export class VoiceClient {
  readonly messages: Message[] = [];
  readonly socket: WebSocket;
  audioBytes = 0;
  closeCode?: number;

  constructor(origin: string, session: SessionClient, runId: string) {
    this.socket = new WebSocket(`${origin.replace("http", "ws")}${session.path}/live?runId=${runId}`, [
      "belay",
      session.credential,
    ]);
    this.socket.on("message", (data: Buffer, isBinary) => {
      if (isBinary) this.audioBytes += data.length;
      else this.messages.push(JSON.parse(data.toString()));
    });
    this.socket.on("close", (code) => (this.closeCode = code)).on("error", () => {});
    onTestFinished(() => this.socket.terminate());
  }

  all<Type extends Message["type"]>(type: Type) {
    return this.messages.filter((message): message is Extract<Message, { type: Type }> => message.type === type);
  }

  sees<Type extends Message["type"]>(
    type: Type,
    matches: (message: Extract<Message, { type: Type }>) => unknown = () => true,
  ) {
    return until(
      () => this.all(type).find(matches),
      () => `${type}, in ${JSON.stringify(this.messages.slice(-8))}`,
    );
  }

  send(command: LiveCommand | Buffer) {
    this.socket.send(Buffer.isBuffer(command) ? command : JSON.stringify(command));
  }

  async closed() {
    return until(() => this.closeCode, "the voice socket to close");
  }
}

/** One Worker for a file's tests. The returned function starts a conversation with it. */
export function useVoiceWorker(bindings?: () => Record<string, string>) {
  let worker: WorkerProcess;
  beforeAll(async () => {
    worker = await startWorker({ entry: "test/voice/worker.ts", bindings: bindings?.() });
  });
  afterAll(() => worker.dispose());

  return async (provider: Provider, setup: Partial<Setup> = {}) => {
    const mock = await realtimeServer();
    const session = worker.session();
    await session.setContext({ origin: mock.origin, provider, ...setup });
    onTestFinished(async () => {
      await session.destroy();
      mock.close();
      expect(mock.faults).toEqual([]);
    });
    const openClient = (runId = "live", as = session) => new VoiceClient(worker.origin, as, runId);
    const connect = async (runId = "live") => {
      const client = openClient(runId);
      const upstream = await mock.next();
      await client.sees("live.ready");
      return { client, upstream };
    };
    return { worker, mock, session, openClient, connect };
  };
}

// OpenAI's and Google's realtime sockets, on loopback. A test plays the model, and sees what it was sent.
import type { ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { type WebSocket, WebSocketServer } from "ws";
import { Log, serve, until } from "../support/node.ts";

export const PROVIDERS = ["openai", "google"] as const;
export type Provider = (typeof PROVIDERS)[number];
export type ToolRequest = string | [tool: string, input: object];

const BYTES_PER_MS = 48;
const pcm = (ms: number) => Buffer.alloc(ms * BYTES_PER_MS, 1).toString("base64");

export abstract class Connection {
  instructions = "";
  tools: string[] = [];
  /** The input schema of the first tool. */
  schema: unknown;
  audioBytes = 0;
  readonly typed: string[] = [];
  readonly outputs: { id: string; output: string }[] = [];
  readonly truncations: { itemId: string; ms: number }[] = [];
  cancels = 0;
  /** The turn detection that the setup asked for, in the provider's terms. */
  detection: unknown;
  /** Whether the setup asked for transcripts of the user's speech. */
  transcribes = false;
  /** The turns that the client has ended itself. */
  commits = 0;
  /** How often it was asked to reply, however the provider is asked. */
  asks = 0;
  isClosed = false;
  readonly socket: WebSocket;
  protected readonly openCalls = new Set<string>();
  protected readonly faults: string[];
  protected turn = 0;
  protected replying = false;

  constructor(socket: WebSocket, faults: string[]) {
    this.socket = socket;
    this.faults = faults;
    socket.on("message", (data: Buffer) => this.receive(JSON.parse(data.toString()) as never));
    socket.on("close", () => (this.isClosed = true));
  }

  /** The user has spoken, and the provider has made out these words. */
  abstract transcribe(words: string): this;
  /** More of a reply: this long of audio, with its transcript. */
  abstract speak(words: string, ms?: number): this;
  /** Ends the reply, which used 100 tokens in and 10 out. */
  abstract finish(): this;
  abstract call(...calls: ToolRequest[]): this;
  /** The user starts to speak over the reply. */
  abstract bargeIn(): this;
  protected abstract receive(message: never): void;

  say(words: string) {
    return this.speak(words).finish();
  }

  closed() {
    return until(() => this.isClosed, "the provider's socket to close");
  }

  asked(times: number) {
    return until(() => this.asks >= times, `request ${times} for a reply`);
  }

  protected asCalls(calls: ToolRequest[]) {
    return calls.map((call, index) => {
      const [name, args] = typeof call === "string" ? [call, {}] : call;
      const id = `call_${this.turn}_${index}`;
      this.openCalls.add(id);
      return { id, name, args };
    });
  }

  protected answered(id: string, output: string) {
    if (!this.openCalls.delete(id)) this.faults.push(`an output for no open call: ${id}`);
    this.outputs.push({ id, output });
  }
}

export class OpenAiConnection extends Connection {
  readonly #lengths = new Map<string, number>();
  #utterances = 0;
  #committedBytes = 0;

  constructor(socket: WebSocket, faults: string[]) {
    super(socket, faults);
    this.send({ type: "session.created", session: { id: "sess_1" } });
  }

  send(event: object) {
    this.socket.send(JSON.stringify(event));
    return this;
  }

  /** An utterance whose transcript comes when the returned function is called. */
  transcribeLater(transcript: string) {
    const item_id = `user_${++this.#utterances}`;
    for (const step of ["speech_started", "speech_stopped", "committed"]) {
      this.send({ type: `input_audio_buffer.${step}`, item_id });
    }
    return (usage?: object) =>
      this.send({ type: "conversation.item.input_audio_transcription.completed", item_id, transcript, usage });
  }

  transcribe(words: string) {
    return this.transcribeLater(words)();
  }

  speak(words: string, ms = 100) {
    const ids = this.#begin();
    this.#lengths.set(ids.item_id, (this.#lengths.get(ids.item_id) ?? 0) + ms);
    this.send({ type: "response.output_audio.delta", ...ids, delta: pcm(ms) });
    return this.send({ type: "response.output_audio_transcript.delta", ...ids, delta: words });
  }

  /** Streams calls without ending the response. */
  propose(...calls: ToolRequest[]) {
    const ids = this.#begin();
    for (const { id, name, args } of this.asCalls(calls)) {
      this.send({
        type: "response.function_call_arguments.done",
        ...ids,
        call_id: id,
        name,
        arguments: JSON.stringify(args),
      });
    }
    return this;
  }

  call(...calls: ToolRequest[]) {
    return this.propose(...calls).finish();
  }

  /** A response that begins and fails at once. */
  fail(code: string, message: string) {
    const { response_id: id } = this.#begin();
    this.replying = false;
    const status_details = { type: "failed", error: { type: "tokens", code, message } };
    return this.send({ type: "response.done", response: { id, status: "failed", status_details } });
  }

  finish(status = "completed", reason?: string) {
    this.replying = false;
    const usage = { input_tokens: 100, output_tokens: 10 };
    const response = { id: `resp_${this.turn}`, status, status_details: reason && { type: status, reason }, usage };
    return this.send({ type: "response.done", response });
  }

  bargeIn() {
    return this.send({ type: "input_audio_buffer.speech_started", item_id: `user_${++this.#utterances}` });
  }

  #begin() {
    if (!this.replying) this.send({ type: "response.created", response: { id: `resp_${++this.turn}` } });
    this.replying = true;
    return { response_id: `resp_${this.turn}`, item_id: `item_${this.turn}` };
  }

  protected receive(event: OpenAiEvent) {
    const { type, session, item } = event;
    if (type === "session.update") {
      this.instructions = session.instructions;
      this.tools = session.tools?.map(({ name }) => name) ?? [];
      this.schema = session.tools?.[0]?.parameters;
      this.detection = session.audio.input.turn_detection;
      this.transcribes = !!session.audio.input.transcription;
      this.send({ type: "session.updated" });
    } else if (type === "input_audio_buffer.commit" || type === "input_audio_buffer.clear") {
      const ms = (this.audioBytes - this.#committedBytes) / BYTES_PER_MS;
      this.#committedBytes = this.audioBytes;
      if (type === "input_audio_buffer.clear") return;
      if (ms < 100) this.faults.push("a commit of less than 100 ms");
      this.commits++;
      this.send({ type: "input_audio_buffer.committed", item_id: `user_${++this.#utterances}` });
    } else if (type === "input_audio_buffer.append") {
      this.audioBytes += Buffer.from(event.audio, "base64").length;
    } else if (type === "conversation.item.create") {
      if (item.type === "message") this.typed.push(item.content[0]!.text);
      else this.answered(item.call_id, item.output);
    } else if (type === "conversation.item.truncate") {
      if (event.audio_end_ms > (this.#lengths.get(event.item_id) ?? -1)) this.faults.push("a cut past the audio's end");
      this.truncations.push({ itemId: event.item_id, ms: event.audio_end_ms });
    } else if (type === "response.create") {
      if (this.replying) this.faults.push("a response asked for while one is active");
      this.asks++;
    } else if (type === "response.cancel") {
      this.cancels++;
      if (this.replying) this.finish("cancelled");
      else this.send({ type: "error", error: { code: "response_cancel_not_active", message: "No active response." } });
    }
  }
}

interface OpenAiEvent {
  type: string;
  session: {
    instructions: string;
    tools?: { name: string; parameters: unknown }[];
    audio: { input: { turn_detection: unknown; transcription?: object } };
  };
  item: { type: string; content: { text: string }[]; call_id: string; output: string };
  audio: string;
  item_id: string;
  audio_end_ms: number;
}

export class GoogleConnection extends Connection {
  #isSetUp = false;
  #isManual = false;
  #isActive = false;

  /** Google sends its JSON in binary messages. */
  send(message: object) {
    this.socket.send(Buffer.from(JSON.stringify(message)));
    return this;
  }

  transcribe(words: string) {
    const half = words.length >> 1;
    this.send({ serverContent: { inputTranscription: { text: words.slice(0, half) } } });
    return this.send({ serverContent: { inputTranscription: { text: words.slice(half), finished: true } } });
  }

  speak(words: string, ms = 100) {
    this.send({ serverContent: { modelTurn: { parts: [{ inlineData: { data: pcm(ms) } }] } } });
    return this.send({ serverContent: { outputTranscription: { text: words } } });
  }

  call(...calls: ToolRequest[]) {
    this.turn++;
    return this.send({ toolCall: { functionCalls: this.asCalls(calls) } });
  }

  finish() {
    const usageMetadata = { promptTokenCount: 100, responseTokenCount: 10 };
    return this.send({ serverContent: { turnComplete: true }, usageMetadata });
  }

  bargeIn() {
    return this.send({ serverContent: { interrupted: true } }).finish();
  }

  protected receive({ setup, realtimeInput, toolResponse }: GoogleMessage) {
    if (setup) {
      this.instructions = setup.systemInstruction.parts[0]!.text;
      this.tools = setup.tools?.[0]?.functionDeclarations.map(({ name }) => name) ?? [];
      this.schema = setup.tools?.[0]?.functionDeclarations[0]?.parametersJsonSchema;
      this.detection = setup.realtimeInputConfig?.automaticActivityDetection;
      this.transcribes = !!setup.inputAudioTranscription;
      this.#isManual = !!setup.realtimeInputConfig?.automaticActivityDetection?.disabled;
      this.#isSetUp = true;
      this.send({ setupComplete: {} });
    } else if (!this.#isSetUp) {
      this.faults.push("a message before the setup");
    } else if (realtimeInput?.activityStart || realtimeInput?.activityEnd) {
      if (!this.#isManual) this.faults.push("an activity signal with automatic detection on");
      if (this.#isActive === !!realtimeInput.activityStart) this.faults.push("activity signals out of order");
      this.#isActive = !!realtimeInput.activityStart;
      if (this.#isActive) return;
      this.commits++;
      this.asks++;
    } else if (realtimeInput && this.#isManual && !this.#isActive) {
      this.faults.push("input outside an activity");
    } else if (realtimeInput?.audio) {
      this.audioBytes += Buffer.from(realtimeInput.audio.data, "base64").length;
    } else if (realtimeInput?.text) {
      this.typed.push(realtimeInput.text);
      if (!this.#isManual) this.asks++;
    }
    for (const { id, response } of toolResponse?.functionResponses ?? []) {
      this.answered(id, response.output ?? JSON.stringify(response));
      // It replies by itself once a message's calls all have their results.
      const group = id.slice(0, id.lastIndexOf("_") + 1);
      if (![...this.openCalls].some((open) => open.startsWith(group))) this.asks++;
    }
  }
}

interface GoogleMessage {
  setup?: {
    systemInstruction: { parts: { text: string }[] };
    tools?: { functionDeclarations: { name: string; parametersJsonSchema: unknown }[] }[];
    inputAudioTranscription?: object;
    realtimeInputConfig?: { automaticActivityDetection?: { disabled?: boolean } };
  };
  realtimeInput?: { audio?: { data: string }; text?: string; activityStart?: object; activityEnd?: object };
  toolResponse?: { functionResponses: { id: string; response: { output?: string } }[] };
}

/** A tool's request to the test. */
export class Exchange {
  dropped = false;
  readonly body: unknown;
  readonly #response: ServerResponse;

  constructor(body: unknown, response: ServerResponse) {
    this.body = body;
    this.#response = response;
    response.on("close", () => (this.dropped = !response.writableEnded));
  }

  reply(value: unknown = null) {
    this.#response.end(JSON.stringify(value));
  }

  fail(message: string) {
    this.#response.writeHead(500).end(message);
  }
}

/** Both providers, told apart by their paths, and the remote side of the agent's tools. */
export async function realtimeServer() {
  const connections = new Log<Connection>("a connection to the provider");
  const exchanges = new Map<string, Log<Exchange>>();
  const tool = (name: string) => exchanges.get(name) ?? exchanges.set(name, new Log(`a request to ${name}`)).get(name)!;
  const { server, origin, close } = await serve((request, response) => {
    text(request).then(
      (body) => tool(request.url!.slice(1)).push(new Exchange(JSON.parse(body), response)),
      () => {},
    );
  });
  const sockets = new WebSocketServer({ noServer: true });
  const mock = {
    origin,
    tool,
    connections,
    /** What a real provider would have refused. */
    faults: [] as string[],
    attempts: 0,
    /** Set it to refuse connections with this status. */
    refusesWith: 0,
    /** Set it to take connections, and close them with this code and reason before any message. */
    closesWith: undefined as [code: number, reason: string] | undefined,
    /** Set it to hold new connections back until it resolves, with a status if they are to be refused. */
    opensAfter: undefined as Promise<number | void> | undefined,
    /** The next connection, once it has been set up. */
    async next() {
      const connection = await connections.next();
      await until(() => connection.instructions, "the session's setup");
      return connection;
    },
    close() {
      for (const socket of sockets.clients) socket.terminate();
      close();
    },
  };
  server.on("upgrade", async (request, socket, head) => {
    mock.attempts++;
    socket.on("error", () => {});
    const lateStatus = await mock.opensAfter;
    const key = request.headers.authorization ?? request.headers["x-goog-api-key"];
    const status = key ? (lateStatus ?? mock.refusesWith) : 401;
    if (status) return void socket.end(`HTTP/1.1 ${status} No\r\ncontent-length: 0\r\n\r\n`);
    const ProviderConnection = request.url!.includes("/realtime") ? OpenAiConnection : GoogleConnection;
    sockets.handleUpgrade(request, socket, head, (opened) =>
      mock.closesWith
        ? opened.close(...mock.closesWith)
        : connections.push(new ProviderConnection(opened, mock.faults)),
    );
  });
  return mock;
}

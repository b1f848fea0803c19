// A provider's server, behind an injected `fetch`. It plays queued replies, and refuses what the real one would.
import type { LanguageModelV4 } from "@ai-sdk/provider";

export type Piece = { text: string } | { think: string } | { call: string; args: string };

export interface Script {
  id: string;
  pieces: Piece[];
  /** Without one, the stream breaks off halfway through its last piece. */
  finish?: "stop" | "calls" | "length";
}

/** One provider's wire format. Every whole reply used 100 tokens in and 10 out. */
export interface Dialect {
  name: string;
  model(fetch: typeof globalThis.fetch): LanguageModelV4;
  events(script: Script): unknown[];
  /** An error as a response's body, and as an event in a 200. */
  error(status: number, message: string): object;
  tooLong: string;
  /** Why the provider would refuse this request. `issued` is the text of the streams that it has finished. */
  fault(body: never, issued: string): string | undefined;
  /** Its package drops these. */
  lacks?: ("reasoning" | "signatures" | "id" | "stream errors")[];
  /** It reports the prompt's tokens before the reply ends. */
  countsEarly?: true;
}

export type End = "close" | "hang" | "drop";
type Answer = { events: unknown[]; end: End } | { status: number; body: object; headers?: Record<string, string> };

export const BASE_URL = "http://127.0.0.1:1/v1";
export const signed = (id: string) => `signature-of-${id}`;
export const wholeOf = (piece: Piece) => ("text" in piece ? piece.text : "think" in piece ? piece.think : piece.args);
export const firstHalf = (text: string) => text.slice(0, Math.ceil(text.length / 2));

/** Each piece with its deltas, and whether the stream gets to its end. */
export function streamed({ pieces, finish }: Script) {
  return pieces.map((piece, index) => {
    const whole = index < pieces.length - 1 || finish === "stop" || finish === "calls";
    const half = firstHalf(wholeOf(piece));
    const deltas = whole ? [half, wholeOf(piece).slice(half.length)] : [half];
    return { piece, index, deltas, closed: whole || !!finish };
  });
}

export class Wire {
  readonly dialect: Dialect;
  readonly model: LanguageModelV4;
  /** `json` is the body as it was sent. */
  readonly requests: { json: string; at: number; closed: boolean }[] = [];
  readonly faults: string[] = [];
  /** The streams that it has finished. Emptied, it has forgotten their items and signatures. */
  issued = "";
  readonly #answers: Answer[] = [];
  #replies = 0;

  constructor(dialect: Dialect) {
    this.dialect = dialect;
    this.model = dialect.model(async (_, init) => this.#answer(init!.body as string, init!.signal));
  }

  get last() {
    return this.requests.at(-1)!.json;
  }

  say(...pieces: Piece[]) {
    return this.play(this.events(pieces, pieces.some((piece) => "call" in piece) ? "calls" : "stop"));
  }

  /** A reply that breaks off halfway through its last piece. */
  cut(end: End, ...pieces: Piece[]) {
    return this.play(this.events(pieces), end);
  }

  refuse(status: number, message = "Refused", headers?: Record<string, string>) {
    this.#answers.push({ status, body: this.dialect.error(status, message), headers });
    return this;
  }

  play(events: unknown[], end: End = "close") {
    this.#answers.push({ events, end });
    return this;
  }

  /** Replies are named `reply1`, `reply2` and so on. */
  events(pieces: Piece[], finish?: Script["finish"]) {
    return this.dialect.events({ id: `reply${++this.#replies}`, pieces, finish });
  }

  #answer(json: string, signal?: AbortSignal | null) {
    const request = { json, at: Date.now(), closed: false };
    this.requests.push(request);
    // `JSON.stringify` escapes a surrogate only when it is alone.
    const fault = /\\ud[89a-f]/.test(json)
      ? "lone surrogate"
      : this.dialect.fault(JSON.parse(json) as never, this.issued);
    const answer = fault ? undefined : this.#answers.shift();
    if (!answer) {
      this.faults.push(fault ?? "no reply was queued");
      return Response.json(this.dialect.error(400, this.faults.at(-1)!), { status: 400 });
    }
    if ("status" in answer) return Response.json(answer.body, answer);

    const lines = answer.events.map(
      (event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`,
    );
    if (answer.end === "close") this.issued += lines.join("");
    const body = new ReadableStream({
      start: (controller) =>
        signal?.addEventListener("abort", () => {
          request.closed = true;
          controller.error(signal.reason);
        }),
      async pull(controller) {
        if (lines.length) return controller.enqueue(new TextEncoder().encode(lines.shift()));
        if (answer.end === "close") return controller.close();
        if (answer.end === "hang") return;
        // An error throws away whatever a stream still holds, so the reader gets its turn first.
        await new Promise((wake) => setTimeout(wake));
        controller.error(new Error("Network connection lost."));
      },
      cancel: () => void (request.closed = true),
    });
    return new Response(body, { headers: { "content-type": "text/event-stream" } });
  }
}

import { json } from "node:stream/consumers";
import { serve, until } from "../../../support/node.ts";

export interface Sent {
  id?: number;
  method: string;
  params: { _meta?: Record<string, unknown>; [key: string]: unknown };
  headers: Headers;
  at: number;
  /** The client closed the connection before the answer was over. */
  dropped: boolean;
}

export type Backend = { fetch: (request: Request) => Promise<Response> };
type Fault = (forward: (change?: object) => Promise<Response>, sent: Sent) => Response | Promise<Response>;

/** A loopback proxy in front of a real server. It records each message, and lets a test meddle with some. */
export class Wire {
  url = "";
  backend: Backend;
  readonly log: Sent[] = [];
  readonly #faults: { method: string; fault: Fault; times: number }[] = [];

  constructor(backend: Backend) {
    this.backend = backend;
  }

  sent(method: string) {
    return this.log.filter((each) => each.method === method);
  }

  /** Waits for the nth message of this method. */
  sees(method: string, nth = 1) {
    return until(() => this.sent(method)[nth - 1], `${method} number ${nth}`);
  }

  /** Has `fault` answer the next messages of this method, or of any with "*". */
  meddle(method: string, fault: Fault, times = 1) {
    this.#faults.push({ method, fault, times });
  }

  mend() {
    this.#faults.length = 0;
  }

  /** Lets the next such message through, and keeps its answer until the returned function is called. */
  holdAnswer(method: string) {
    const { promise, resolve } = Promise.withResolvers<void>();
    this.meddle(method, (forward) => forward().then((response) => promise.then(() => response)));
    return resolve;
  }

  /** Changes the text of the next such answer. */
  rewrite(method: string, change: (text: string) => string, times = 1) {
    const fault: Fault = async (forward) => {
      const response = await forward();
      return new Response(change(await response.text()), response);
    };
    this.meddle(method, fault, times);
  }

  async listen() {
    const { origin, close } = await serve(async (incoming, outgoing) => {
      const gone = new AbortController();
      try {
        const message = incoming.method === "POST" ? ((await json(incoming)) as object) : undefined;
        const headers = new Headers(incoming.headers as Record<string, string>);
        for (const name of ["content-length", "connection", "transfer-encoding"]) headers.delete(name);
        const sent = { method: incoming.method!, params: {}, ...message, headers, at: Date.now(), dropped: false };
        this.log.push(sent);
        outgoing.on("close", () => (sent.dropped = !outgoing.writableFinished) && gone.abort());

        const forward = (change?: object) => {
          const body = message && JSON.stringify({ ...message, ...change });
          return this.backend.fetch(
            new Request(this.url, { method: incoming.method, headers, body, signal: gone.signal }),
          );
        };
        const meddler = this.#faults.find(({ method, times }) => times > 0 && [sent.method, "*"].includes(method));
        if (meddler) meddler.times--;
        const response = await (meddler ? meddler.fault(forward, sent) : forward());
        const passed = [...response.headers].filter(([name]) => /^(content-type|mcp-|www-authenticate)/.test(name));
        outgoing.writeHead(response.status, Object.fromEntries(passed)).flushHeaders();
        for await (const chunk of response.body ?? []) outgoing.write(chunk);
        outgoing.end();
      } catch {
        outgoing.destroy();
      }
    });
    this.url = `${origin}/mcp`;
    return close;
  }
}

export const status =
  (code: number, body = "") =>
  () =>
    new Response(body, { status: code });

export const rpcError =
  (code: number, message: string): Fault =>
  (_, { id }) =>
    Response.json({ jsonrpc: "2.0", id, error: { code, message } });

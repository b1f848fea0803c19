import {
  type JSONRPCMessage,
  type JSONRPCRequest,
  type RequestId,
  type Result,
  StreamableHTTPClientTransport,
  type StreamableHTTPClientTransportOptions,
  type Transport,
  type TransportSendOptions,
} from "@modelcontextprotocol/client";

/**
 * The transport of one step, on an MCP session that other steps and later objects share. It wraps the stock
 * transport, which assumes that one client lives as long as the session.
 */
export class StepTransport implements Transport {
  onmessage?: Transport["onmessage"];
  onclose?: () => void;
  /** A request's headers have come, and its answer is to follow on the stream. */
  onstream?: () => void;
  /** Changes each result before the client checks it. */
  mapResult?: (result: Result) => Result;
  /** Changes the JSON of each message that arrives. */
  redact?: (json: string) => string;
  readonly hasPerRequestStream = true;
  /** Never `undefined`, which would make the client shake hands again with a server that keeps no sessions. */
  readonly sessionId: string;

  readonly #http: StreamableHTTPClientTransport;
  /**
   * Every client counts its requests from 0. On a shared session that sends one call's result to another, and servers
   * on the 1.x SDK ignore the cancellation of request 0. So on the wire each step counts from a random base.
   */
  readonly #base = 1 + Math.floor(Math.random() * 2 ** 30);
  readonly #unanswered = new Set<RequestId | undefined>();
  /** The requests that wait for their headers. */
  readonly #waiting = new Map<RequestId, AbortController>();
  #cancellation?: Promise<void>;

  constructor(url: URL, options: StreamableHTTPClientTransportOptions) {
    this.sessionId = options.sessionId ?? "";
    this.#http = new StreamableHTTPClientTransport(url, options);
    this.#http.onclose = () => this.onclose?.();
    this.#http.onmessage = (message) =>
      this.#receive(this.redact ? (JSON.parse(this.redact(JSON.stringify(message))) as JSONRPCMessage) : message);
  }

  start(): Promise<void> {
    return this.#http.start();
  }

  close(): Promise<void> {
    return this.#http.close();
  }

  setProtocolVersion(version: string): void {
    this.#http.setProtocolVersion(version);
  }

  send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    if (!("method" in message)) return this.#http.send(message, options);
    const { params } = message;
    if ("id" in message) {
      const id = this.#base + Number(message.id);
      const meta = params?._meta?.progressToken === undefined ? {} : { _meta: { ...params._meta, progressToken: id } };
      return this.#request({ ...message, id, params: { ...params, ...meta } }, options);
    }
    if (message.method !== "notifications/cancelled") return this.#http.send(message, options);
    const requestId = this.#base + Number(params?.requestId);
    // The request may still be in the platform's queue, and would then reach the server only after the stop.
    this.#waiting.get(requestId)?.abort();
    this.#cancellation = this.#http.send({ ...message, params: { ...params, requestId } }, options);
    return this.#cancellation;
  }

  /** Waits for a cancellation that is on its way, since closing would lose it. False if the server did not take it. */
  async cancelled(): Promise<boolean> {
    return (
      this.#cancellation?.then(
        () => true,
        () => false,
      ) ?? true
    );
  }

  async #request(message: JSONRPCRequest, options?: TransportSendOptions): Promise<void> {
    const { id } = message;
    // The client would wait out its timeout for a stream that has ended for good.
    const onRequestStreamEnd = (): void => {
      if (this.#unanswered.has(id)) void this.close();
    };
    const withdraw = new AbortController();
    const requestSignal = options?.requestSignal ?? withdraw.signal;
    this.#unanswered.add(id);
    this.#waiting.set(id, withdraw);
    try {
      await this.#http.send(message, { ...options, requestSignal, onRequestStreamEnd });
    } finally {
      this.#waiting.delete(id);
    }
    if (this.#unanswered.has(id)) this.onstream?.();
  }

  #receive(message: JSONRPCMessage): void {
    if (!("method" in message)) {
      this.#unanswered.delete(message.id);
      const mapped = "result" in message && this.mapResult && { result: this.mapResult(message.result) };
      this.onmessage?.({ ...message, ...mapped, id: Number(message.id) - this.#base });
    } else if (message.method === "notifications/progress") {
      const progressToken = Number(message.params?.progressToken) - this.#base;
      this.onmessage?.({ ...message, params: { ...message.params, progressToken } });
    } else {
      this.onmessage?.(message);
    }
  }
}

// Everything outside the Worker, behind one server that no kill reaches. Its record is what the soak judges by.
import { EventEmitter } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import type { StoredEvent } from "../../../src/protocol/frames.ts";
import type { Random } from "../../sim/random.ts";
import { serve } from "../../support/node.ts";
import type { Findings } from "../findings.ts";
import { secretsIn } from "../messages.ts";
import { EventLog } from "./event-log.ts";
import { mcpServer } from "./mcp.ts";
import { Model } from "./model.ts";
import { Declined, Service } from "./service.ts";

interface Span {
  spanId: string;
  name: string;
  attributes: { key: string; value: { stringValue?: string } }[];
}

export class World {
  readonly model: Model;
  readonly service: Service;
  /** By the id of the session, or of the call that has the sub-agent. */
  readonly logs = new Map<string, EventLog>();
  /** The JSON of each span, by what it is about: `run SESSION ID` or `call SESSION ID`. */
  readonly spans = new Map<string, string>();
  /** Emits the path of each request as it arrives. */
  readonly arrivals = new EventEmitter();
  requests = 0;
  lastRequestAt = 0;
  readonly #mcp: ReturnType<typeof mcpServer>;
  readonly #findings: Findings;

  constructor(random: Random, findings: Findings) {
    this.model = new Model(random);
    this.service = new Service(random);
    this.#mcp = mcpServer(this.service);
    this.#findings = findings;
  }

  async listen() {
    const { server, origin } = await serve((request, response) => void this.#answer(request, response));
    // Closing an idle connection could fail a request that is just being sent on it.
    server.keepAliveTimeout = 0;
    return origin;
  }

  logOf(sessionId: string, parentCallId?: string) {
    const log = this.logs.get(parentCallId ?? sessionId) ?? new EventLog(sessionId, parentCallId);
    this.logs.set(parentCallId ?? sessionId, log);
    return log;
  }

  async #answer(request: IncomingMessage, response: ServerResponse) {
    // A kill can cut a request short.
    const body = (await json(request).catch(() => undefined)) as never;
    if (!body) return void response.writeHead(405).end();
    const path = request.url!.slice(1);
    this.requests++;
    this.lastRequestAt = Date.now();
    this.arrivals.emit(path);
    try {
      if (path === "model") await this.model.reply(body, response);
      else if (path === "mcp") await this.#mcp(body, request, response);
      else response.end(JSON.stringify((await this.#route(path, body)) ?? null));
    } catch (error) {
      if (!(error instanceof Declined)) throw error;
      response.writeHead(409).end(error.message);
    }
  }

  #route(path: string, body: never): unknown {
    if (path === "event") return this.#takeEvent(body);
    if (path === "traces") return this.#takeSpans(body);
    if (path === "usage") return this.model.requests.get(body["generationId"])?.usage;
    return this.service[path as "execute" | "start" | "poll" | "cancel" | "verify" | "undo"](body);
  }

  #takeEvent({ sessionId, isSubAgent, event }: { sessionId: string; isSubAgent: boolean; event: StoredEvent }) {
    this.#findings.add(this.logOf(sessionId, isSubAgent ? event.runId : undefined).add(event));
  }

  #takeSpans({ resourceSpans }: { resourceSpans: { scopeSpans: { spans: Span[] }[] }[] }) {
    for (const span of resourceSpans.flatMap(({ scopeSpans }) => scopeSpans).flatMap(({ spans }) => spans)) {
      const read = (name: string) => span.attributes.find(({ key }) => key === name)?.value.stringValue;
      const sessionId = read("gen_ai.conversation.id");
      const text = JSON.stringify(span);
      let subject = `span ${sessionId} ${span.spanId}`;
      if (span.name.startsWith("invoke_agent")) subject = `run ${sessionId} ${read("belay.run.id")}`;
      if (span.name.startsWith("execute_tool")) subject = `call ${sessionId} ${read("belay.call.id")}`;
      if (secretsIn(text).length) this.#findings.add([`${sessionId}: the span of ${subject} holds content.`]);
      if ((this.spans.get(subject) ?? text) !== text) this.#findings.add([`${sessionId}: ${subject} has two spans.`]);
      this.spans.set(subject, text);
    }
    return {};
  }
}

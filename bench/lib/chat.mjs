// One session of any side: a client's socket, and the model's end of the same conversation.
import assert from "node:assert/strict";
import { once } from "node:events";
import { API_KEY } from "../../test/support/node.ts";
import { tagOf } from "./mock.mjs";
import { PromptCache } from "./prompt-cache.mjs";
import { within } from "./within.mjs";

const INPUT = "Please tell me more about that. ".repeat(6);
export const SHORT = ["Here is a little more about it. ".repeat(3), "And that is all there is to say. ".repeat(3)];

export class Chat {
  /** The last stored event that was seen, for a side that has cursors. */
  seq = 0;
  /** What the mock of Claude has cached of this session's prompts. */
  cache = new PromptCache();
  #worker;
  #compress;
  #socket;
  #turns = new Map();
  #awaited = [];

  /** Browsers ask for compression. A crowd goes without, since this one process would have to undo it for all. */
  constructor(worker, { name = crypto.randomUUID(), compress = true } = {}) {
    this.#compress = compress;
    this.#worker = worker;
    this.name = name;
    /** Tool calls carry it as their input. */
    this.tag = tagOf(name);
  }

  async connect() {
    const { origin, side } = this.#worker;
    const url = origin.replace("http", "ws") + side.protocol.path(this.name, this.seq);
    // Not at the top, since the first run installs it.
    const { WebSocket } = await import("ws");
    const headers = { authorization: `Bearer ${API_KEY}` };
    this.#socket = new WebSocket(url, { headers, perMessageDeflate: this.#compress });
    this.#socket.on("message", (data) => this.#receive(data, performance.now()));
    this.#socket.on("error", (error) => this.#turns.forEach((turn) => turn.take({ error: error.message })));
    await within("the socket to open", once(this.#socket, "open"));
    return this;
  }

  close() {
    this.#socket.close();
  }

  /** The model's next request for this session. Ask before it comes. */
  nextRequest() {
    this.#worker.mock.listeners.set(this.name, this);
    return within("a model request", new Promise((resolve) => this.#awaited.push(resolve)));
  }

  onRequest(reply) {
    const resolve = this.#awaited.shift();
    if (resolve) resolve(reply);
    else reply.finish();
  }

  /** What the back end answers to a tool's handler. A figure may replace it. */
  onTool = () => "ok";

  /** Follows a turn, which another socket may send. */
  follow(id) {
    const turn = new Turn(id);
    this.#turns.set(id, turn);
    return turn;
  }

  /** Resolves once the model has been asked. */
  async send(id = crypto.randomUUID()) {
    const turn = this.follow(id);
    const asked = this.nextRequest();
    const message = JSON.stringify(this.#worker.side.protocol.send(id, `${INPUT}${this.tag}`));
    turn.sentAt = performance.now();
    this.#socket.send(message);
    turn.reply = await Promise.race([asked, turn.failed]);
    return turn;
  }

  /** Returns the time at which the stop was sent. */
  stop(turn) {
    const at = performance.now();
    this.#socket.send(JSON.stringify(this.#worker.side.protocol.stop(turn.id)));
    return at;
  }

  /** A whole turn, whose deltas the model sends as fast as it can. */
  async turn(deltas = SHORT) {
    const turn = await this.send();
    return turn.answer(deltas);
  }

  #receive(data, at) {
    const frame = JSON.parse(data);
    const { turn: id, ...news } = this.#worker.side.protocol.read(frame);
    this.seq = frame.seq ?? this.seq;
    this.#turns.get(id)?.take(news, at);
    if (news.ended) this.#turns.delete(id);
  }
}

class Turn {
  text = "";
  /** When each frame of text came, and how long the text then was. */
  arrivals = [];
  #began = Promise.withResolvers();
  #ended = Promise.withResolvers();
  #failed = Promise.withResolvers();

  constructor(id) {
    this.id = id;
    this.failed = this.#failed.promise;
    // A side may report a stop as an error, when nothing is waiting on the turn any more.
    this.failed.catch(() => {});
  }

  take({ text, ended, error }, at) {
    if (error) return this.#failed.reject(new Error(`The turn failed: ${error}`));
    if (text) {
      this.text += text;
      this.arrivals.push({ at, length: this.text.length });
      this.#began.resolve(at);
    }
    if (ended) this.#ended.resolve(at);
  }

  began() {
    return within("the first token", Promise.race([this.#began.promise, this.failed]));
  }

  ended() {
    return within("the turn to end", Promise.race([this.#ended.promise, this.failed]));
  }

  /** Ends the reply with these deltas, checks that the client has them, and sets `ms` to the time since the send. */
  async answer(deltas = SHORT, reply = this.reply) {
    for (const delta of deltas) reply.text(delta);
    reply.finish();
    this.ms = (await this.ended()) - this.sentAt;
    assert(this.text.endsWith(deltas.join("")), "The client did not get the whole reply.");
    return this;
  }
}

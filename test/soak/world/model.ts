// A model that answers at random, and keeps its own bills.
import type { ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { ScriptStep } from "../../../src/testing/model.ts";
import type { Random } from "../../sim/random.ts";
import type { ModelRequest } from "../messages.ts";

export interface BilledRequest extends ModelRequest {
  usage: { inputTokens: number; outputTokens: number };
  /** The reply's text, once all of it has been sent. */
  text?: string;
  /** The model refused the request, or dropped its stream. */
  failed?: true;
}

/** These end a run or a conversation early, so they are called less often. */
const RARE_TOOLS = ["escalate", "quit"];
/** These have the most that a kill can get wrong, so they are called more often. */
const COMMON_TOOLS = ["charge", "pay"];

export class Model {
  /** By generation id. */
  readonly requests = new Map<string, BilledRequest>();
  readonly #random: Random;

  constructor(random: Random) {
    this.#random = random;
  }

  async reply(sent: ModelRequest, response: ServerResponse) {
    const random = this.#random;
    const request: BilledRequest = { ...sent, usage: { inputTokens: 0, outputTokens: 0 } };
    this.requests.set(request.generationId, request);
    const fate = random.weighted({ whole: 94, refused: 3, dropped: 3 });
    if (fate !== "whole") request.failed = true;
    if (fate === "refused") return void response.writeHead(503).end("The model is overloaded.");

    request.usage = { inputTokens: request.runId ? 400 + random.below(50) : 20, outputTokens: 1 + random.below(10) };
    const send = (step: ScriptStep) => response.write(`data: ${JSON.stringify(step)}\n\n`);
    const said = `Reply ${this.requests.size} about ${request.secrets.join(" and ")}`;
    const text = request.wantsJson ? JSON.stringify({ said }) : said;
    const pauseMs = random.percent(30) ? 150 : 10;
    for (const word of text.split(/(?= )/)) {
      send(word);
      await sleep(random.below(pauseMs));
      if (response.destroyed) return;
    }
    if (fate === "whole") {
      const calls = this.#callsFor(request);
      calls.forEach(send);
      send({ finish: calls.length ? "tool-calls" : "stop", ...request.usage });
      request.text = text;
    } else {
      send({ finish: false });
    }
    response.end();
  }

  #callsFor({ tools, secrets }: ModelRequest): ScriptStep[] {
    const random = this.#random;
    const offered = tools.filter((name) => !RARE_TOOLS.includes(name) || random.percent(25));
    offered.push(...offered.filter((name) => COMMON_TOOLS.includes(name)).flatMap((name) => [name, name]));
    const length = offered.length && random.percent(60) ? 1 + random.below(3) : 0;
    const text = `See to ${secrets.join(" and ")}`;
    return Array.from({ length }, () => {
      const call = random.oneOf(offered);
      return { call, input: call === "helper" || call === "researcher" ? { task: text } : { text } };
    });
  }
}

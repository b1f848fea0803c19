import type { AgentOptions } from "../../../src/agent/options.ts";
import type { RunInput } from "../../../src/protocol/shapes/input.ts";
import { start } from "../../support/index.ts";

/** A session to fill with turns of about 100 tokens each, whose inputs are "Turn 1.", "Turn 2." and so on. */
export function startLongSession(options: Partial<AgentOptions> = {}) {
  const { session, model } = start(options);
  let turns = 0;
  const send = (input: RunInput = `Turn ${++turns}.`) => session.send(input);

  /** Returns the last request. */
  async function addTurns(count = 1) {
    for (let left = count; left; left--) {
      const run = await send();
      (await model.next()).say("Words. ".repeat(50));
      await session.result(run);
    }
    return model.requests.at(-1)!;
  }
  return { session, model, send, addTurns };
}

export const turnsIn = (text: string) => [...text.matchAll(/Turn (\d+)\./g)].map(([, turn]) => Number(turn));

import { expect, onTestFinished } from "vitest";
import * as z from "zod";
import type { AgentOptions } from "../../src/agent/options.ts";
import { tool } from "../../src/index.ts";
import type { RunInput } from "../../src/protocol/shapes/input.ts";
import { start, until } from "../support/index.ts";
import { anthropic } from "./dialects/anthropic.ts";
import { compatible, openaiChat, openrouter, workersAi } from "./dialects/chat.ts";
import { google } from "./dialects/google.ts";
import { responses } from "./dialects/responses.ts";
import { Wire, type Dialect } from "./wire.ts";

export const DIALECTS = [openaiChat, responses, anthropic, google, openrouter, compatible, workersAi];
export const ASK = { call: "weather", args: '{"city":"Oslo"}' };

/** A session whose model is a real provider's, with a `weather` tool. The test fails if the provider refuses a request. */
export function startOn(dialect: Dialect, options: Partial<AgentOptions> = {}) {
  const wire = new Wire(dialect);
  const asked: unknown[] = [];
  const weather = tool({
    description: "Tells the weather",
    inputSchema: z.object({ city: z.string().optional() }),
    execute: (input) => {
      asked.push(input);
      return "Sleet";
    },
  });
  const agent = { model: wire.model, instructions: "Be brief.", ...options, tools: { weather, ...options.tools } };
  const { session } = start(agent);
  onTestFinished(() => expect(wire.faults, "requests that the provider refused").toEqual([]));

  /** Runs one turn to its end, with the waits between tries cut short. */
  async function turn(input: RunInput = "Hello") {
    const run = await session.send(input);
    return until(async () => {
      const { result } = await session.getRun(run, { wait: 0.02 });
      if (!result) await session.passTime(1000);
      return result;
    }, "the run to end");
  }

  /** Shows that the provider takes the session's next turn, and returns that request. */
  async function goOn() {
    wire.say({ text: "Still here" });
    expect(await turn("Go on")).toMatchObject({ stopReason: "completed", text: "Still here" });
    return wire.last;
  }

  return { session, wire, agent, asked, turn, goOn };
}

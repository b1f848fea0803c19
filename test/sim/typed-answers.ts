// The rules for a run that was sent with an `outputSchema`.
import type { LanguageModelV4CallOptions } from "@ai-sdk/provider";
import { sameJson } from "../../src/protocol/json.ts";
import type { AgentResult } from "../../src/protocol/shapes/result.ts";
import { must } from "./must.ts";
import type { SeenRun } from "./seen.ts";
import type { World } from "./world.ts";

const MAX_ANSWERS = 3;
export const SCHEMA = { type: "object", properties: { answer: { type: "string" } }, required: ["answer"] };

/** A reply that holds this word: JSON that fits, JSON that does not, or no JSON. */
export function typedReply({ random }: World, word: string) {
  const replies = { fits: `{"answer":"${word}"}`, misfits: `{"other":"${word}"}`, prose: word };
  return replies[random.weighted({ fits: 2, misfits: 1, prose: 1 })];
}

function fits(reply: string) {
  return /^\{"answer":"[^"]*"\}$/.test(reply);
}

/** The replies that made no call. */
function answersOf(world: World, run: SeenRun) {
  const calls = [...world.calls.values()].filter((call) => call.run === run);
  return run.replies.filter((_, index) => !calls.some(({ round }) => round === index + 1));
}

export function checkTypedRequest(world: World, run: SeenRun, { responseFormat }: LanguageModelV4CallOptions) {
  if (!run.sent?.outputSchema) return must(!responseFormat, "Only a run with a schema asks for a format");
  const isAsked = sameJson(responseFormat, { type: "json", schema: SCHEMA });
  must(isAsked || run.wasRefused, "The schema is the response format, until the provider refuses a request");
  const answers = answersOf(world, run);
  must(answers.length < MAX_ANSWERS && !answers.some(fits), "Only a misfit is asked for again, and twice at most");
}

export function checkTypedResult(world: World, run: SeenRun, { stopReason, error, output, handedOff }: AgentResult) {
  if (run.sent?.outputSchema && stopReason === "completed" && !handedOff) {
    const reply = run.replies.at(-1)!;
    must(fits(reply) && sameJson(output, JSON.parse(reply)), "The output is a final reply that fits");
    return world.reached(answersOf(world, run).length > 1 ? "a corrected answer" : "a typed answer");
  }
  must(output === undefined, "Only a typed answer has an output");
  if (error?.code !== "invalid_output") return;
  const answers = answersOf(world, run);
  must(answers.length === MAX_ANSWERS && !answers.some(fits), "An output is invalid after three misfits");
  world.reached("an invalid output");
}

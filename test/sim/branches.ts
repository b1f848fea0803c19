// The rules for what a prompt may say of other branches: none of their text, and each of their effects once.
import type { LanguageModelV4Prompt } from "@ai-sdk/provider";
import type { EventOf } from "../../src/protocol/frames.ts";
import { isOpen } from "../../src/protocol/calls.ts";
import { sameJson } from "../../src/protocol/json.ts";
import { markerOf, markersIn } from "./auxiliary.ts";
import { outputOf } from "./calls.ts";
import { textOf } from "./files.ts";
import type { Monitor } from "./monitor.ts";
import { must } from "./must.ts";
import type { SeenRun, Turn } from "./seen.ts";
import type { World } from "./world.ts";

const MAX_LISTED = 20;
export const NOTE = "<app_note>\n";

/** The calls that this run, which has just become the leaf, must be told of. */
export function effectsFor(started: SeenRun, { priorEffects = [] }: EventOf<"run.started">) {
  const { monitor } = started;
  const { world } = monitor.object;
  const turns = monitor.history.turns();
  const told = turns.flatMap(({ effects = [], passedOver = [] }) => [...effects, ...passedOver]);
  const off = [...world.calls.values()].filter(
    ({ run }) => run.monitor === monitor && !run.erased && !turns.includes(run),
  );
  // A background call that begins later is told as news.
  started.passedOver = off.filter(({ hasBegun, view }) => !hasBegun || view.settlement?.effect);
  const effects = off.filter(
    (call) => !started.passedOver!.includes(call) && !call.kind.readOnly && !told.includes(call),
  );
  started.listed = new Map(
    effects.slice(-MAX_LISTED).map((call) => [call, { wasOpen: isOpen(call.view), news: call.news }]),
  );
  const listed = [...started.listed.keys()].map(({ view }) => view.id);
  must(sameJson(priorEffects, listed), () => `priorEffects is [${listed.join()}], and not [${priorEffects.join()}]`);
  if (off.some((call) => told.includes(call))) world.reached("an effect was told already");
  if (off.some((call) => !call.hasBegun)) world.reached("a call that never began was not told");
  if (off.some((call) => call.hasBegun && call.kind.readOnly)) world.reached("a read-only call was not told");
  return effects;
}

/** Holds for every request. What a summary in the prompt was written from counts as being in it. */
export function checkOwnText({ history, conversation, runs }: Monitor, prompt: LanguageModelV4Prompt) {
  const json = JSON.stringify(prompt);
  const turns = history.turns();
  const inputs = turns.flatMap(({ input, steering }) => [input, ...steering.map(({ run }) => run.input)]);
  const own = new Set(inputs.map((input) => markerOf(textOf(input))));
  const others = [...runs.values()].filter((run) => !turns.includes(run));
  const foreign = new Set(markersIn(others.flatMap(({ replies, shown }) => [...replies, shown]).join()));
  for (const marker of [...markersIn(json), ...conversation.auxiliary.coveredBy(json)]) {
    must(marker.startsWith("input-") ? own.has(marker) : !foreign.has(marker), `${marker} is not of this branch`);
  }
}

export function notesIn(prompt: LanguageModelV4Prompt) {
  return prompt.flatMap(({ role, content: [first] }) =>
    role === "user" && typeof first === "object" && first.type === "text" && first.text.startsWith(NOTE)
      ? first.text
      : [],
  );
}

/** `turns` are those that the prompt holds. */
export function checkNotes(world: World, prompt: LanguageModelV4Prompt, turns: Turn[]) {
  const told = turns.filter(({ effects }) => effects?.length);
  const lists = notesIn(prompt).filter((note) => note.includes("other versions"));
  must(lists.length === told.length, "Each turn that was told of effects keeps its one note");
  told.forEach((turn, index) => checkList(world, lists[index]!, turn));
}

function checkList(world: World, note: string, { effects = [], listed: states }: Turn) {
  const lines = note.split("\n").filter((line) => line.startsWith("- "));
  const listed = effects.slice(-MAX_LISTED);
  const rest = effects.length - listed.length;
  if (rest) must(lines.shift()?.startsWith(`- ${rest} earlier`), "A note counts the effects that it does not list");
  must(lines.length === listed.length, "A note lists each of the latest effects once");
  world.reached(rest ? "more effects than a note lists" : "an effect was told");
  if (note.includes("(left out)")) return;
  listed.forEach((call, index) => {
    const { view } = call;
    const isRunning = lines[index]!.includes("is still running");
    const mayHaveBeenRetried = world.setup.retryCall && view.background;
    must(isRunning === states!.get(call)!.wasOpen || mayHaveBeenRetried, "A note keeps an open call as still running");
    const output = outputOf(view);
    const doubt = view.settlement?.effect ? "had no effect" : "may have taken effect";
    const outcome = isRunning ? "will follow" : output === undefined ? doubt : String(output).split("~")[0]!;
    for (const fact of [view.tool, markerOf(JSON.stringify(view.input)), outcome])
      must(lines[index]!.includes(fact), () => `The note on ${view.id} says "${fact}": ${lines[index]}`);
  });
}

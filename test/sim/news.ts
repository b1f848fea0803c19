// The rules for what the model is told of a call after it has read that call's answer.
import type { LanguageModelV4Prompt } from "@ai-sdk/provider";
import { isOpen } from "../../src/protocol/calls.ts";
import type { Call } from "../../src/protocol/shapes/call.ts";
import { markerOf } from "./auxiliary.ts";
import { NOTE, notesIn } from "./branches.ts";
import { outputOf } from "./calls.ts";
import { must } from "./must.ts";
import { justTimedOut, type SeenCall, type SeenRun, type Turn } from "./seen.ts";
import type { World } from "./world.ts";

/** Counts the changes that may be worth a note, and marks the call once one must have a note. */
export function countNews(call: SeenCall, before: Call | undefined) {
  const { view } = call;
  // A call that failed may be retried.
  if (isOpen(view)) call.needsNote = false;
  if (!before || isOpen(view)) return;
  const gains = (each: Call) => [outputOf(each), each.error, each.settlement?.effect, each.undo?.state === "done"];
  const had = gains(before);
  const hasGained = gains(view).some((fact, index) => fact && fact !== had[index]);
  const hasSettled = before.settlement?.state === "pending" && view.settlement?.state !== "pending";
  const isNews = view.background
    ? isOpen(before) || !before.background || hasGained || hasSettled
    : hasGained && (!!before.settlement || !!before.undo);
  if (!isNews) return;
  call.news++;
  call.needsNote ||= view.background ?? (call.wasRead || view.undo?.state === "done");
}

export function checkBackgroundAnswer(call: SeenCall, answer: string) {
  const phrase = call.leftAs === "awaiting_approval" ? "waiting for approval" : "still running";
  must(answer.includes(phrase) && answer.includes("will follow"), `The model reads that ${call.view.id} is ${phrase}`);
  must(answer === (call.answer ??= answer), "A background call's answer never changes");
}

/** `turns` are the branch, all of which the prompt holds. */
export function checkNews(world: World, prompt: LanguageModelV4Prompt, { monitor }: SeenRun, turns: Turn[]) {
  const notes = notesIn(prompt).filter((note) => note.startsWith(`${NOTE}The earlier call`));
  // A repair has taken the words by which a note is matched to its call.
  if (notes.some((note) => note.includes("(left out)"))) return;
  for (const call of world.calls.values()) {
    const { view, run } = call;
    if (run.monitor !== monitor || run.erased) continue;
    const marker = markerOf(JSON.stringify(view.input));
    const own = notes.filter((note) => note.split("</data>")[0]!.includes(marker));
    const listed = turns.flatMap((turn) => turn.listed?.get(call) ?? [])[0];
    const alreadyTold = world.setup.retryCall ? 0 : (listed?.news ?? 0);
    // What becomes of a sub-agent's calls is news too.
    const most = view.tool === "subAgent" ? Infinity : call.news - alreadyTold;
    must(own.length <= most, `A branch is told each change to ${view.id} once`);
    must(!own.length || !isOpen(view), "The model reads no outcome of a call that is open");
    if (!call.needsNote || run.monitor.background.mayBeRetried(call) || justTimedOut(call)) continue;
    if (turns.includes(run) || listed?.wasOpen) checkLatest(world, call, own.at(-1));
    else if (call.hasBegun && !call.kind.readOnly && !view.settlement?.effect) {
      const isListed = turns.some(({ effects }) => effects?.includes(call));
      must(isListed || own.length, `Another branch is told of ${view.id} too`);
      if (own.length) world.reached("news of another branch");
    }
  }
}

function checkLatest(world: World, { view, changedAt }: SeenCall, note: string | undefined) {
  must(note?.includes(view.tool), `A note tells the model what became of ${view.id}`);
  const [what, phrase] = truthOf(view);
  // A wait can run out in the very step that makes the request.
  if (what === "unsettled" && changedAt === world.now) return;
  must(note!.includes(phrase), () => `The latest note on ${view.id} says "${phrase}": ${note}`);
  // A sub-agent's own calls may still be finishing once it has stopped.
  must(
    what === "pending" || view.tool === "subAgent" || !note!.includes("still finishing"),
    "The model is told once a call has settled",
  );
  world.reached(`a note: ${what}`);
}

function truthOf(view: Call): [what: string, phrase: string] {
  const output = outputOf(view);
  if (view.undo?.state === "done") return ["undone", "was undone"];
  if (output !== undefined) return ["an output", view.background ? String(output) : String(output).split("~")[0]!];
  if (view.settlement?.effect) return ["no effect", "had no effect"];
  if (view.settlement?.state === "pending" && view.background) return ["pending", "still finishing"];
  if (view.settlement) return ["unsettled", "may have taken effect"];
  if (view.status === "failed") return ["an error", JSON.stringify(view.error).slice(1, 12)];
  return ["never ran", view.status === "denied" ? "was denied" : "never started"];
}

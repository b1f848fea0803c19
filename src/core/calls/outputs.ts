import { byteLength, clip } from "../../protocol/json.ts";
import { close, settle } from "./lifecycle.ts";
import type { Change } from "../change.ts";
import { storeFile } from "../history/files.ts";
import type { Output } from "../inputs.ts";
import type { ContentPart, ToolOutput } from "../history/messages.ts";
import { isOpen } from "../../protocol/calls.ts";
import type { CallRecord } from "../records.ts";

export const TRUNCATED = "\n[The output goes on, and was truncated here.]";

/** How much of an output is shown where there is little room. */
export const BRIEF_CHARS = 2000;
/** A result holds all that its run has shown, twice, and must fit in memory. Later outputs are shown in brief. */
const MAX_SHOWN_A_RUN = 10_000_000;

/** The call's work has finished. That is its result if it is still open, and else its settlement. */
export function finish(change: Change, call: CallRecord, { value, forModel }: Output): void {
  if (!awaitsOutput(call)) return;
  if (call.erased !== undefined) return settle(change, call, { state: "completed" });

  const { outputBytes, roundBytes } = change.limits;
  const text = typeof value === "string" ? value : JSON.stringify(value);
  const bytes = byteLength(text);
  const run = isOpen(call) ? change.head.active : undefined;
  const round = run?.attempt;
  if (bytes > outputBytes) {
    return finishUnkept(change, call, `it is ${bytes} bytes, and limits.outputBytes is ${outputBytes}`);
  }
  if (round && round.outputBytes + bytes > roundBytes) {
    return finishUnkept(change, call, `this round's outputs pass limits.roundBytes, ${roundBytes}`);
  }
  if (round) round.outputBytes += bytes;

  const room = (run?.shownChars ?? 0) > MAX_SHOWN_A_RUN ? BRIEF_CHARS : Infinity;
  const shownChars = Math.min(change.limits.shownChars, room);
  if (run) run.shownChars = (run.shownChars ?? 0) + Math.min(text.length, shownChars);
  const truncated = text.length > shownChars || undefined;
  if (truncated) change.put(`output/${call.id}`, value);
  const output = truncated ? clip(text, shownChars) : value;
  const finished = { ...call, truncated, forModel: forModel && keep(change, call, forModel, shownChars) };
  if (isOpen(call)) close(change, { ...finished, output }, { status: "completed" });
  else settle(change, finished, { state: "completed", output });
}

export function finishUnkept(change: Change, call: CallRecord, why: string): void {
  if (!awaitsOutput(call)) return;
  const error = `The tool ran, but its output could not be kept: ${why}.`;
  if (isOpen(call)) close(change, call, { status: "failed", error });
  else settle(change, { ...call, error }, { state: "completed" });
}

function awaitsOutput(call: CallRecord): boolean {
  return call.settlement ? call.settlement.state !== "completed" : isOpen(call);
}

/** A tool's own form for the model, with its files stored and its text within the limit. */
function keep(change: Change, call: CallRecord, output: ToolOutput, room: number): ToolOutput {
  const fit = (text: string): string => {
    const kept = clip(text, room);
    room -= kept.length;
    return kept === text ? text : kept + TRUNCATED;
  };
  if (output.type === "execution-denied") return output;
  if (output.type !== "content") {
    const text = typeof output.value === "string" ? output.value : JSON.stringify(output.value);
    return text.length > room ? { type: "text", value: fit(text) } : output;
  }
  const value = output.value.map((part, index): ContentPart => {
    if (part.type === "text") return { ...part, text: fit(part.text) };
    return (
      storeFile(change, `${call.id}-${index}`, part, call.private) ?? {
        type: "text",
        text: "[A file that cannot be read.]",
      }
    );
  });
  return { ...output, value };
}

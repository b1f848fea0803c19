// A call's output: its limits, and how it is stored.
import { byteLength, clip } from "../../protocol/json.ts";
import type { Change } from "../change.ts";
import { storeFile } from "../history/files.ts";
import { type ContentPart, type ToolOutput, TRUNCATED } from "../history/messages.ts";
import type { Output } from "../outcomes.ts";
import { settleCall, startInFlight } from "./lifecycle.ts";
import { isCutShort, isOpenCall, settlementOf } from "./read.ts";
import type { CallRecord, StoredOutput } from "./records.ts";
import { BRIEF_CHARS, moveTo, storeError } from "./save.ts";

/** A result holds all that its run has shown, twice, and must fit in memory. Past this, outputs are shown in brief. */
const MAX_SHOWN_CHARS_PER_RUN = 10_000_000;

/** The call's work has finished. The output is the call's result if it is still open, and otherwise its settlement. */
export function acceptOutput(change: Change, call: CallRecord, output: Output, by?: string): void {
  if (!awaitsOutput(call)) return;
  const { outputBytes, roundBytes } = change.limits;
  const text = typeof output.value === "string" ? output.value : JSON.stringify(output.value);
  const bytes = byteLength(text);
  if (isCutShort(call) && call.erased !== undefined) {
    // An erased call's content must not come back with a late output, unless an undo is waiting for it.
    const isKept = !!call.undo && bytes <= outputBytes;
    return settleCall(change, call, {
      state: "completed",
      output: isKept ? { shown: { value: output.value } } : undefined,
    });
  }

  const { active } = change.head;
  const run = isOpenCall(call) && active?.id === call.runId ? active : undefined;
  const round = call.background ? undefined : run?.attempt;
  if (bytes > outputBytes) {
    return rejectOutput(change, call, `it is ${bytes} bytes, and limits.outputBytes is ${outputBytes}`);
  }
  if (round && round.outputBytes + bytes > roundBytes) {
    return rejectOutput(change, call, `this round's outputs pass limits.roundBytes, ${roundBytes}`);
  }

  const isFull = (run?.shownChars ?? 0) > MAX_SHOWN_CHARS_PER_RUN;
  const maxChars = Math.min(change.limits.shownChars, isFull ? BRIEF_CHARS : Infinity);
  if (round) round.outputBytes += bytes;
  if (run) run.shownChars = (run.shownChars ?? 0) + Math.min(text.length, maxChars);
  const stored = storeOutput(change, call, output, text, maxChars);
  if (isCutShort(call)) settleCall(change, call, { state: "completed", output: stored, by });
  else moveTo(change, call, { status: "completed", output: stored, action: startInFlight(call) });
}

/** The call's work has finished, with an output that cannot be kept. */
export function rejectOutput(change: Change, call: CallRecord, why: string): void {
  if (!awaitsOutput(call)) return;
  const error = storeError(change, call, `The tool ran, but its output could not be kept: ${why}.`);
  if (isCutShort(call)) settleCall(change, { ...call, state: { ...call.state, error } }, { state: "completed" });
  else moveTo(change, call, { status: "failed", error, action: startInFlight(call) });
}

function awaitsOutput(call: CallRecord): boolean {
  return isCutShort(call) ? settlementOf(call) !== "completed" : isOpenCall(call);
}

function storeOutput(change: Change, call: CallRecord, output: Output, text: string, maxChars: number): StoredOutput {
  const forModel = output.forModel && change.store(fitForModel(change, call, output.forModel, maxChars));
  if (text.length <= maxChars) return { shown: change.store(output.value), forModel };
  const shown = clip(text, maxChars);
  change.put(`output/${call.id}`, text.slice(shown.length));
  return { shown: change.store(shown), truncated: typeof output.value === "string" ? "text" : "json", forModel };
}

/** A tool's own form for the model, with its files stored and its text within the limit. */
function fitForModel(change: Change, call: CallRecord, output: ToolOutput, room: number): ToolOutput {
  const fit = (text: string): string => {
    const kept = clip(text, room);
    room -= kept.length;
    return kept === text ? text : kept + TRUNCATED;
  };
  if (output.type === "execution-denied") return { ...output, reason: output.reason && fit(output.reason) };
  if (output.type !== "content") {
    const text = typeof output.value === "string" ? output.value : JSON.stringify(output.value);
    if (text.length <= room) return output;
    return { type: output.type.startsWith("error") ? "error-text" : "text", value: fit(text) };
  }
  const value = output.value.map((part, index): ContentPart => {
    if (part.type === "text") return { ...part, text: fit(part.text) };
    const file = storeFile(change, `${call.id}-${index}`, part, call.private);
    return file.part ?? { type: "text", text: `[A file that cannot be read. ${file.problem}.]` };
  });
  return { ...output, value };
}

// The end of a run that was sent with an `outputSchema`.
import { clip } from "../../protocol/json.ts";
import type { Change } from "../change.ts";
import { ABOUT_DATA, asData } from "../history/notes.ts";
import { endRun } from "./end.ts";
import type { ActiveRun } from "./records.ts";
import { addRoundInput } from "./rounds.ts";

const MAX_CORRECTIONS = 2;
const MAX_FAULT_CHARS = 2000;

/** Ends the run with its final reply as its output, or if that has a `fault`, asks for it again in a new round. */
export function endOrAskForCorrection(change: Change, run: ActiveRun, fault: string | undefined): void {
  if (fault === undefined) return endRun(change, run, { stopReason: "completed", hasOutput: true });
  run.corrections = (run.corrections ?? 0) + 1;
  if (run.corrections > MAX_CORRECTIONS) {
    const message = `The model's answer did not fit outputSchema in ${run.corrections} tries. ${clip(fault, MAX_FAULT_CHARS)}`;
    return endRun(change, run, { stopReason: "error", error: { code: "invalid_output", message } });
  }
  // A stop that has waited for this round ends the run now, so there is no round to correct it in.
  if (run.stop) return;
  const text = `Your reply does not fit the JSON Schema: ${asData(fault, MAX_FAULT_CHARS)}\n${ABOUT_DATA}\nReply again, with only JSON that fits.`;
  addRoundInput(run, { kind: "note", text: { value: text } });
}

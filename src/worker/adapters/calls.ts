// How a run's calls look to a chat client.
import type { Call } from "../../protocol/shapes/call.ts";

const ERROR_BY_STATUS: Partial<Record<Call["status"], string>> = {
  denied: "The call was denied.",
  not_started: "The call never started.",
  timed_out: "The call timed out, and may have taken effect.",
  interrupted: "The call was interrupted, and may have taken effect.",
  failed: "The call failed.",
};

/** A private call shows no input. */
export function inputOf(call: Partial<Call>): unknown {
  return call.input ?? {};
}

/** The output or error of a closed call, taking its settlement into account. */
export function outcomeOf({ status, output, error, settlement }: Call): { output: unknown } | { error: string } {
  if (status === "completed") return { output: output ?? null };
  if (settlement?.state === "completed") return { output: settlement.output ?? null };
  if (settlement?.effect === "none") return { error: "The call had no effect." };
  return { error: error ?? ERROR_BY_STATUS[status] ?? "The call was stopped, and may have taken effect." };
}

// What the model reads as a call's result: the best truth known when the prompt is built.
import type { Call } from "../../protocol/shapes.ts";
import type { ToolOutput } from "./messages.ts";
import { TRUNCATED } from "../calls/outputs.ts";
import type { CallRecord } from "../records.ts";

const DENIED = "The tool call was denied.";
const CUT = { cancelled: "was stopped", timed_out: "timed out", interrupted: "was interrupted" };

export function answerOf(call: CallRecord): ToolOutput {
  const output = call.settlement ? call.settlement.output : call.output;
  if (output !== undefined) {
    if (call.forModel) return withoutBlanks(call.forModel);
    if (typeof output !== "string") return { type: "json", value: output };
    return withoutBlanks({ type: "text", value: call.truncated ? output + TRUNCATED : output });
  }
  if (call.status === "denied") {
    const reason = call.verdict === "deny" ? call.verdictReason : call.approval?.reason;
    // Not `execution-denied`: Workers AI rewords that, and OpenAI throws on it for a call that a program made.
    return { type: "text", value: reason ? `${DENIED} Reason: ${reason}` : DENIED };
  }
  return { type: "error-text", value: withoutOutput(call) + startedBelow(call) };
}

/** Providers refuse an empty result, and an empty text within one. */
function withoutBlanks(output: ToolOutput): ToolOutput {
  if (output.type === "text" && !output.value.trim()) return { ...output, value: JSON.stringify(output.value) };
  if (output.type !== "content") return output;
  const value = output.value.filter((part) => part.type !== "text" || part.text.trim());
  return value.length ? { ...output, value } : { type: "text", value: '""' };
}

function withoutOutput({ status, error, settlement }: Call): string {
  const why = error ? ` ${error}` : "";
  if (status === "failed" || settlement?.state === "completed") return `Error: ${error}`;
  if (status === "not_started") return `The tool call never started.${why}`;
  if (status === "cancelled" || status === "timed_out" || status === "interrupted") {
    return `The tool call ${CUT[status]} before it finished, and may have taken effect.${why}`;
  }
  return "The tool call is still running. Its result will follow.";
}

/** A sub-agent that gave no answer may still have acted. */
function startedBelow(call: Call): string {
  const lines = startedCalls(call).map(({ tool, input, status, settlement }) => {
    const state = settlement?.state === "completed" ? "completed" : status;
    const known = state === "completed" || state === "failed";
    return `\n- ${tool}(${JSON.stringify(input).slice(0, 200)}): ${known ? state : "may have taken effect"}`;
  });
  return lines.length ? `\nThe sub-agent had started these calls:${lines.join("")}` : "";
}

function startedCalls({ children = [] }: Call): Call[] {
  const unstarted = ["checking", "awaiting_approval", "denied", "not_started"];
  return children.filter((call) => !unstarted.includes(call.status)).flatMap((call) => [call, ...startedCalls(call)]);
}

// What the model reads as a call's result: the best truth that is known when the prompt is built.
import { neverStarted } from "../../protocol/calls.ts";
import type { Json } from "../../protocol/json.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import type { CallSnapshot, StoredOutput } from "../calls/records.ts";
import { deref } from "../read.ts";
import type { State } from "../state.ts";
import { allChildren } from "../sub-agents/children.ts";
import { type FilePart, type ToolOutput, TRUNCATED } from "./messages.ts";

export const DENIED = "The tool call was denied.";
const RAN = "The tool call ran.";
const FAILED = "The tool call failed.";
/** An imported output has the same type as these answers, so only their exact form counts. */
const WITHOUT_OUTPUT =
  /^The tool call (was denied\.(?= Reason: |$)|is [a-z ]+\.(?= Its result will follow in a note\.$))/;
const UNFINISHED = /^The tool call (was|never|timed|is)\b[a-z, ]{1,80}\./;
const RAN_WITHOUT_OUTPUT = /^Error: The tool ran, but /;
const CUT_SHORT = { cancelled: "was stopped", timed_out: "timed out", interrupted: "was interrupted" };
const IN_BACKGROUND = {
  checking: "still running or waiting for approval",
  awaiting_approval: "waiting for approval",
  running: "still running",
};

/** A background call's answer never changes. What becomes of it is told in notes. */
export function answerOf(state: State, call: CallSnapshot): ToolOutput {
  if (!call.background) return outcomeOf(state, call);
  return {
    type: "text",
    value: `The tool call is ${IN_BACKGROUND[call.background]}. Its result will follow in a note.`,
  };
}

/** The text or JSON in an answer. Of a file, only its name and type are left, and `where` it is. */
export function contentOfAnswer(answer: ToolOutput, where = "is not shown"): Json | undefined {
  if (answer.type === "execution-denied") return answer.reason;
  if (answer.type !== "content") return answer.value;
  const name = ({ filename = "", mediaType }: FilePart): string => `[The file ${filename} (${mediaType}) ${where}.]`;
  return answer.value.map((part) => (part.type === "text" ? part.text : name(part))).join("\n");
}

export function outcomeOf(state: State, call: CallSnapshot): ToolOutput {
  if (call.output) return withoutBlanks(outputForModel(state, call.output));
  if (call.status === "denied") {
    const reason = call.verdict === "deny" ? call.verdictReason : call.approval?.reason;
    // Not `execution-denied`: Workers AI rewords that, and OpenAI throws on it for a call that a program made.
    return { type: "text", value: reason ? `${DENIED} Reason: ${reason}` : DENIED };
  }
  return { type: "error-text", value: whyNoOutput(call, deref(state, call.error)) + subAgentEffects(state, call) };
}

/** An answer with a mark in place of all that a tool or a person wrote. It still says whether the call ran. */
export function answerWithoutContent(answer: ToolOutput, mark: string, isOutput: boolean): ToolOutput {
  const outcome = isOutput && answer.type === "text" ? RAN : outcomeIn(answer);
  return { type: answer.type.startsWith("error") ? "error-text" : "text", value: `${outcome} ${mark}` };
}

/** What an answer says became of its call. It goes by the words, since an imported answer has no call on record. */
function outcomeIn(answer: ToolOutput): string {
  switch (answer.type) {
    case "execution-denied":
      return DENIED;
    case "text":
      return WITHOUT_OUTPUT.exec(answer.value)?.[0] ?? RAN;
    case "error-text":
      return RAN_WITHOUT_OUTPUT.test(answer.value) ? RAN : (UNFINISHED.exec(answer.value)?.[0] ?? FAILED);
    case "error-json":
      return FAILED;
    default:
      return RAN;
  }
}

function outputForModel(state: State, { shown, truncated, forModel }: StoredOutput): ToolOutput {
  if (forModel) return deref(state, forModel);
  const value = deref(state, shown);
  if (typeof value !== "string") return { type: "json", value };
  return { type: "text", value: truncated ? value + TRUNCATED : value };
}

/** Providers refuse an empty result, and an empty text within one. */
export function withoutBlanks(output: ToolOutput): ToolOutput {
  if (output.type === "text" && !output.value.trim()) return { ...output, value: JSON.stringify(output.value) };
  if (output.type !== "content") return output;
  const value = output.value.filter((part) => part.type !== "text" || part.text.trim());
  return value.length ? { ...output, value } : { type: "text", value: '""' };
}

function whyNoOutput({ status, settlement, effect }: CallSnapshot, error: string | undefined): string {
  const why = error ? ` ${error}` : "";
  if (status === "failed" || settlement === "completed") return `Error: ${error}`;
  if (status === "not_started") return `The tool call never started.${why}`;
  if (status === "cancelled" || status === "timed_out" || status === "interrupted") {
    const cut = `The tool call ${CUT_SHORT[status]}`;
    if (settlement === "pending") return `${cut}, but it is still finishing, and may have taken effect.${why}`;
    return `${cut} before it finished, and ${effect ? "had no effect" : "may have taken effect"}.${why}`;
  }
  return "The tool call is still running. Its result will follow.";
}

/** A sub-agent that gave no answer may still have acted. */
function subAgentEffects(state: State, { children }: CallSnapshot): string {
  const lines = startedCalls(children ? allChildren(state, children) : {}).map(
    (call) => `\n- ${call.tool}(${JSON.stringify(call.input).slice(0, 200)}): ${effectOf(call)}`,
  );
  return lines.length ? `\nThe sub-agent had started these calls:${lines.join("")}` : "";
}

function effectOf({ status, settlement, undo }: Call): string {
  if (undo?.state === "done") return "completed, and was undone";
  if (status === "completed" || settlement?.state === "completed") return "completed";
  if (status === "failed") return "failed";
  if (settlement?.effect) return "had no effect";
  return settlement?.state === "pending" ? "still finishing, and may have taken effect" : "may have taken effect";
}

/**
 * What has been learned about a sub-agent's call since it closed, if anything has. If the call above it was cut short,
 * an ordinary end counts too, since the model may have read of that stop before the sub-agent got it.
 */
export function laterOutcomeOf({ status, settlement, error, undo }: Call, isCutAbove: boolean): string | undefined {
  if (undo?.state === "done") return "was undone";
  if (settlement?.state === "completed" || (isCutAbove && status === "completed")) return "has finished";
  if (isCutAbove && status === "failed") return "has failed";
  if (settlement?.effect) return "had no effect";
  return settlement && error ? "gave an error, and may have taken effect" : undefined;
}

/** A sub-agent's calls that have begun, at every depth. */
export function startedCalls({ children = [] }: Pick<Call, "children">): Call[] {
  return children
    .filter((call) => call.status !== "checking" && call.status !== "awaiting_approval" && !neverStarted(call))
    .flatMap((call) => [call, ...startedCalls(call)]);
}

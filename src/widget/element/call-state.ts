import { type Call, isLoginQuestion } from "../../client/index.ts";
import type { Setup } from "./context.ts";
import type { IconName } from "./icons.tsx";

export interface CallState {
  label: string;
  icon: IconName;
  tone: "busy" | "asks" | "good" | "bad" | "warn" | "idle";
  hint?: string;
}

export function mayDecide(call: Call, { canApprove }: Setup): boolean {
  return call.status === "awaiting_approval" && (canApprove || call.approver === "user");
}

export function mayUndo({ undo, userMayUndo }: Call, { canApprove }: Setup): boolean {
  return (undo?.state === "available" || undo?.state === "failed") && (canApprove || userMayUndo === true);
}

export function hasQuestion(call: Call): boolean {
  return call.status === "waiting" && call.question !== undefined;
}

/** What a person needs to know of a call: above all, whether it took effect. */
export function stateOf(call: Call, setup: Setup): CallState {
  const { texts } = setup;
  if (call.undo?.state === "pending") return { label: texts.callUndoing, icon: "spinner", tone: "idle" };
  if (call.undo?.state === "done") return { label: texts.callUndone, icon: "undo", tone: "idle" };
  if (call.undo?.state === "failed") return { label: texts.callUndoFailed, icon: "alert", tone: "bad" };
  switch (call.status) {
    case "checking":
      return { label: texts.callChecking, icon: "spinner", tone: "busy" };
    case "awaiting_approval":
      if (mayDecide(call, setup)) return { label: texts.callNeedsApproval, icon: "shield", tone: "asks" };
      return { label: texts.callAwaitsApproval, icon: "clock", tone: "idle", hint: texts.awaitsApprovalHint };
    case "running":
    case "waiting":
      if (isLoginQuestion(call.question)) return { label: texts.callNeedsLogin, icon: "shield", tone: "asks" };
      if (hasQuestion(call)) return { label: texts.callNeedsAnswer, icon: "ask", tone: "asks" };
      return { label: call.background ? texts.callInBackground : texts.callRunning, icon: "spinner", tone: "busy" };
    case "completed":
      return { label: texts.callDone, icon: "done", tone: "good" };
    case "failed":
      return { label: texts.callFailed, icon: "alert", tone: "bad" };
    case "denied":
      return { label: texts.callDenied, icon: "barred", tone: "idle", hint: call.approval?.reason };
    case "not_started":
      return { label: texts.callNotStarted, icon: "barred", tone: "idle" };
    case "cancelled":
      return settled(call, setup);
    case "timed_out":
      return settled(call, setup, texts.callTimedOut);
    case "interrupted":
      return settled(call, setup, texts.callInterrupted);
  }
}

function settled({ settlement }: Call, { texts }: Setup, cause?: string): CallState {
  switch (settlement?.state) {
    case "pending":
      return { label: texts.callStopping, icon: "spinner", tone: "idle", hint: cause };
    case "stopped":
      if (settlement.effect) return { label: texts.callNoEffect, icon: "barred", tone: "idle", hint: cause };
      return { label: texts.callStopped, icon: "halted", tone: "idle", hint: cause };
    case "completed":
      return { label: texts.callFinishedAnyway, icon: "done", tone: "warn", hint: cause ?? texts.finishedAnywayHint };
    default:
      return { label: texts.callUnknown, icon: "ask", tone: "warn", hint: `${cause ?? ""} ${texts.unknownHint}` };
  }
}

/** Reads a percentage, a line of text, `{ percent, message }`, or MCP's `{ progress, total, message }`. */
export function progressOf(value: unknown): { percent?: number; message?: string } {
  if (typeof value === "string") return { message: value };
  const fields = (typeof value === "number" ? { percent: value } : (value ?? {})) as Record<string, unknown>;
  const percent = Number(fields.percent ?? (Number(fields.progress) / Number(fields.total)) * 100);
  return {
    percent: Number.isFinite(percent) ? Math.round(Math.min(100, Math.max(0, percent))) : undefined,
    message: typeof fields.message === "string" ? fields.message : undefined,
  };
}

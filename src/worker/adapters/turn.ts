// A chat protocol's request is a new message, or answers to a run that waits for them.
import { isOpen } from "../../protocol/calls.ts";
import { type Grant, permit } from "../../access/grant.ts";
import { SendBody, validate, OPERATIONS } from "../../protocol/commands.ts";
import { Refusal } from "../../protocol/errors.ts";
import type { Call, Run } from "../../protocol/shapes.ts";
import type { SessionRequest } from "../session-request.ts";

type Need = "decide" | "submitResult" | "answer";

/** What a client says to a call: a verb, and its arguments but for the call's id. */
export interface Reply {
  verb: Need | "cancelToolCall";
  args?: object;
}

const CUT_SHORT: Partial<Record<Call["status"], string>> = {
  denied: "The call was denied.",
  not_started: "The call never started.",
  timed_out: "The call timed out, and may have taken effect.",
  interrupted: "The call was interrupted, and may have taken effect.",
  failed: "The call failed.",
};

/** The calls, each followed by its sub-agent's. */
export function flatten(calls: Call[] = []): Call[] {
  return calls.flatMap((call) => [call, ...flatten(call.children)]);
}

/** A private call shows no input. */
export function inputOf(call: Partial<Call>): unknown {
  return call.input ?? {};
}

/** The best that is known of a call that is over. */
export function outcomeOf({ status, output, error, settlement }: Call): { output: unknown } | { error: string } {
  if (status === "completed") return { output: output ?? null };
  if (settlement?.state === "completed") return { output: settlement.output ?? null };
  return { error: error ?? CUT_SHORT[status] ?? "The call was stopped, and may have taken effect." };
}

/** What the call waits for from this client, if anything. */
export function needOf({ scopes }: Grant, call: Call): Need | undefined {
  const responds = scopes.includes("respond");
  if (call.status === "awaiting_approval") {
    return scopes.includes("approve") || (responds && call.approver === "user") ? "decide" : undefined;
  }
  if (!responds || !isOpen(call)) return undefined;
  return call.client ? "submitResult" : call.question === undefined ? undefined : "answer";
}

/** The calls that wait for the client, if nothing else can move the run on. */
export function blockers(calls: Call[] | undefined, asks: (call: Call) => unknown): Call[] {
  const each = (calls ?? []).filter(isOpen).map((call) => (asks(call) ? [call] : blockers(call.children, asks)));
  return each.every(({ length }) => length) ? each.flat() : [];
}

/** A reason that is a lone word is quoted, or "ok" would be read as an approval. */
export function decisionOf(approved: boolean, reason = ""): boolean | string {
  if (approved || !reason.trim()) return approved;
  return /\p{L}\s+\p{L}/u.test(reason) ? reason : `"${reason}"`;
}

export function findRun(visit: SessionRequest, runId: string): Promise<Run | undefined> {
  return visit.ask("getRun", { runId }).catch((error: unknown) => {
    if (error instanceof Refusal && error.code === "not_found") return undefined;
    throw error;
  });
}

/** Checks a message now, and returns the step that sends it and gives its run's id. */
export function prepareSend(visit: SessionRequest, body: unknown): () => Promise<string> {
  const { grant } = visit;
  permit(grant, "send", validate(SendBody, body));
  return async () => {
    const run = await visit.ask("send", body);
    if (run.status !== "queued" || !grant.scopes.includes("stop")) return run.id;
    // A run that waits for this very user would keep the message queued until its calls expire.
    const { run: active } = await visit.ask("getSession", {});
    if (active && active.id !== run.id && blockers(active.calls, (call) => needOf(grant, call)).length) {
      await visit.ask("abort", { runId: active.id, reason: "The user sent a new message instead of answering." });
    }
    return run.id;
  };
}

/** A client sends its whole history, so only what a call still waits for is passed on. */
export async function passOn(
  visit: SessionRequest,
  calls: Call[],
  replyTo: (call: Call) => Reply | undefined,
): Promise<void> {
  const replies = flatten(calls).flatMap((call) => {
    const reply = isOpen(call) && replyTo(call);
    if (!reply) return [];
    const { verb } = reply;
    if (verb === "cancelToolCall" || verb === needOf(visit.grant, call)) {
      permit(visit.grant, verb);
      return { verb, args: validate(OPERATIONS[verb].args, { ...reply.args, callId: call.id }) };
    }
    if (!(verb === "decide" ? call.status === "awaiting_approval" : call.client)) return [];
    throw new Refusal("forbidden", `This call needs the ${verb === "decide" ? "approve" : "respond"} scope.`);
  });
  for (const { verb, args } of replies) {
    await visit.ask(verb, args).catch((error: unknown) => {
      // Someone else got there first, and the stream will show it.
      if (!(error instanceof Refusal && error.code === "call_closed")) throw error;
    });
  }
}

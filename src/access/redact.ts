// What is left out without `inspect`. Every answer and frame passes through here.
import type { Frame } from "../protocol/frames.ts";
import type { AgentResult, Call, Round, Run, Usage } from "../protocol/shapes.ts";
import type { Grant } from "./grant.ts";

export function seesAll(grant: Grant): boolean {
  return grant.scopes.includes("inspect");
}

export function usageFor(grant: Grant, usage: Usage): Usage {
  return seesAll(grant) ? usage : plainUsage(usage);
}

export function callFor(grant: Grant, call: Call): Call {
  return seesAll(grant) ? call : plainCall(call);
}

export function runFor(grant: Grant, run: Run): Run {
  if (seesAll(grant)) return run;
  const { id, seq, status, input, calls, usage, result } = run;
  // A token that may send or stop, but not read, is told only where the run stands.
  if (!grant.scopes.includes("read")) {
    const outline =
      result &&
      plainResult({
        ...result,
        text: "",
        rounds: [],
        cutOffRound: undefined,
        partialMessage: undefined,
        heard: undefined,
      });
    return { id, seq, status, input: "", calls: [], usage: plainUsage(usage), result: outline };
  }
  return {
    ...run,
    input,
    calls: calls.map(plainCall),
    usage: plainUsage(usage),
    result: result && plainResult(result),
  };
}

/** Nothing, for a frame that is hidden whole. */
export function frameFor(grant: Grant, frame: Frame): Frame | undefined {
  if (seesAll(grant)) return frame;
  switch (frame.type) {
    case "delta":
      return frame.kind === "reasoning" || frame.private ? undefined : frame;
    case "call.progress":
      return frame.private ? undefined : frame;
    case "round.replied":
      return { ...frame, reasoning: undefined };
    case "call.updated":
    case "call.settled":
      return { ...frame, call: plainCall(frame.call) };
    case "usage.recorded":
      return { ...frame, usage: plainUsage(frame.usage) };
    case "run.ended":
      return { ...frame, result: plainResult(frame.result) };
    case "run.queued":
    case "run.started":
    case "run.heard":
    case "round.started":
    case "round.retracted":
    case "reasoning.started":
    case "reasoning.ended":
    case "reset":
      return frame;
  }
}

function plainUsage({ cost: _cost, ...usage }: Usage): Usage {
  return usage;
}

function plainCall({ verdict: _verdict, verdictReason: _reason, ...call }: Call): Call {
  const { id, tool, status, approver, settlement, children } = call;
  if (call.private)
    return { id, tool, status, approver, settlement: settlement && { state: settlement.state } } as Call;
  return { ...call, children: children?.map(plainCall) };
}

function plainRound({ reasoning: _reasoning, ...round }: Round): Round {
  return { ...round, calls: round.calls.map(plainCall), usage: plainUsage(round.usage) };
}

function plainResult({ history: _history, gateCost: _gateCost, ...result }: AgentResult): AgentResult {
  const { error, rounds, cutOffRound, partialMessage, usage } = result;
  return {
    ...result,
    error: error && { code: error.code, message: "The run failed. Its cause needs the inspect scope." },
    rounds: rounds.map(plainRound),
    cutOffRound: cutOffRound && plainRound(cutOffRound),
    partialMessage: partialMessage && { text: partialMessage.text },
    usage: plainUsage(usage),
  } as AgentResult;
}

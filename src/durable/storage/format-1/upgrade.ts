// From format 1 to format 2. Events need no upgrade: format 1 stored them as they are sent, which format 2 allows.
import type { RoundInput, Window } from "../../../core/history/records.ts";
import { WHOLE_BRANCH } from "../../../core/history/tree.ts";
import type { Consumer } from "../../../core/outbox/records.ts";
import type { ActiveRun, ModelRequest, RoundRecord, RunRecord, RunStep } from "../../../core/runs/records.ts";
import type { Head } from "../../../core/state.ts";
import type { Charge, UsageTotals } from "../../../core/usage/records.ts";
import { isRecord } from "../../../protocol/json.ts";
import { upgradeCall } from "./calls.ts";
import type * as old from "./records.ts";

export function upgradeHead(
  stored: unknown,
  read: (key: string) => unknown,
): { head: Head; records: Map<string, unknown> } {
  const { active, errands, feeds, lastStarted, turns: _turns, window: start, tally, ...kept } = stored as old.Head;
  const records = new Map(kept.calls.map((id) => [`call/${id}`, upgradeRecord(`call/${id}`, read(`call/${id}`))]));

  // The session's one window becomes its leaf's. Earlier entries start with the whole branch, and no summary.
  const position = { depth: start.turn, round: start.round };
  const summary = read("summary") === undefined ? undefined : ({ key: "summary", upTo: position } as const);
  const { plainBefore } = start;
  const filesFrom = plainBefore === undefined ? undefined : { depth: plainBefore, round: 0 };
  const window: Window = { ...position, summary, plainBefore, filesFrom };
  if (lastStarted !== undefined && !active) {
    records.set(`run/${lastStarted}`, upgradeRun(read(`run/${lastStarted}`) as old.Run, window));
  }

  const head: Head = {
    ...kept,
    format: 2,
    active: active && upgradeActiveRun(active, window),
    jobs: errands.map(({ kind, id, attempts }) => ({ kind, id, retry: attempts })),
    outbox: { onEvent: feeds.hook && upgradeFeed(feeds.hook), parent: feeds.parent && upgradeFeed(feeds.parent) },
    lastStarted,
    leafId: lastStarted,
    // Format 1 does not say which calls a model has read. A note too many does less harm than one too few.
    askedAt: kept.seq,
    totals: upgradeTally(tally),
  };
  return { head, records };
}

/** Each record that has changed is known by a field that only format 1 has. Any other is returned as it is. */
export function upgradeRecord(key: string, record: unknown): unknown {
  const isOld = (prefix: string, field: string): boolean =>
    key.startsWith(prefix) && isRecord(record) && field in record;
  if (isOld("run/", "tally")) return upgradeRun(record as old.Run, WHOLE_BRANCH);
  if (isOld("round/", "parts")) return upgradeRound(record as old.Round);
  if (isOld("call/", "status")) return upgradeCall(record as old.CallRecord);
  if (isOld("charge/", "guess")) return upgradeCharge(record as old.Charge);
  return record;
}

function upgradeRun({ live, heard, startedAfter, turn, tally, ...kept }: old.Run, window: Window): RunRecord {
  return {
    ...kept,
    startedAfter,
    kind: live ? "voice" : "run",
    node: turn === undefined ? undefined : { parentId: startedAfter, depth: turn, window },
    nextInputs: speechOf(heard),
    totals: upgradeTally(tally),
  };
}

function upgradeActiveRun(run: old.ActiveRun, window: Window): ActiveRun {
  const { steps, stop, stopRound, extraRounds, shownChars } = run;
  const { announced, failures, outputBytes, cuts } = run.attempt;
  return {
    ...upgradeRun(run, window),
    node: { parentId: run.startedAfter, depth: run.turn, window },
    step: upgradeStep(run.step),
    // What the provider had refused in this round is not kept. It refuses that again, at no cost.
    attempt: { announced, failures, models: [{ count: failures, nextAt: 0 }], outputBytes, restartCount: cuts },
    steps,
    stop,
    stopRound,
    extraRounds,
    shownChars,
  };
}

function upgradeStep(step: old.ActiveRun["step"]): RunStep {
  if (step.kind === "request") return { kind: "request", request: upgradeRequest(step.request) };
  if (step.kind === "line") return { kind: "voice", request: step.request && upgradeRequest(step.request) };
  return step;
}

function upgradeRequest({ purpose, ...kept }: old.ModelRequest): ModelRequest {
  if (purpose.kind === "reply") return { ...kept, purpose: { kind: "reply" } };
  if (purpose.kind === "image") return { ...kept, purpose: { kind: "image", imageKey: purpose.sighting } };
  return { ...kept, purpose: { kind: "summary", upTo: { depth: purpose.upTo.turn, round: purpose.upTo.round } } };
}

function upgradeRound({ heard, ...reply }: old.Round): RoundRecord {
  const callIds = reply.parts.flatMap((part) => (part.type === "call" ? part.callId : []));
  return { inputs: speechOf(heard), reply: { value: reply }, callIds };
}

function speechOf(heard: string | undefined): RoundInput[] | undefined {
  return heard === undefined ? undefined : [{ kind: "speech", text: { value: heard } }];
}

function upgradeFeed({ delivered, failures, nextAt }: old.Feed): Consumer {
  return { delivered, retry: { count: failures, nextAt } };
}

function upgradeCharge({ guess, ...kept }: old.Charge): Charge {
  return { ...kept, estimate: guess };
}

function upgradeTally({ guess, ...kept }: old.Tally): UsageTotals {
  return { ...kept, estimate: guess };
}

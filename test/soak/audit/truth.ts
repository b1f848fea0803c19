// What Belay says has happened, against what the model and the service have received and done.
import { isDeepStrictEqual } from "node:util";
import type { Call } from "../../../src/protocol/shapes/call.ts";
import { isDuring } from "../traffic/records.ts";
import { chargesIn, repeatsIn, type Rule, type SessionRecord, tokensOf } from "./record.ts";

/** These may start three times. The client's tool, `locate`, runs again in each reader that finds it waiting. */
const MAX_STARTS: Record<string, number> = { lookUp: 3, render: 3, pay: 3, locate: Infinity };
const NEEDS_APPROVAL = ["refund", "sign"];
/** These tools never reach the service. */
const LOCAL = ["remind", "escalate", "quit", "helper", "researcher"];

const runsHappenOnce: Rule = function* ({ log, logs, requests }) {
  for (const type of ["run.queued", "run.started", "run.ended"] as const) {
    const ids = logs.flatMap((each) => each.all(type)).map(({ runId }) => runId);
    for (const id of repeatsIn(ids)) yield `run ${id} has two ${type} events.`;
  }
  const triggers = log.all("run.queued").flatMap(({ trigger }) => (trigger ? JSON.stringify(trigger) : []));
  for (const trigger of repeatsIn(triggers)) yield `${trigger} sent two runs.`;
  for (const id of repeatsIn(log.all("message.appended").map(({ message }) => message.id!)))
    yield `message ${id} was appended twice.`;

  for (const { runId, result } of logs.flatMap((each) => each.all("run.ended"))) {
    const own = requests.filter((request) => request.runId === runId);
    const { error, rounds } = result;
    const isExcused =
      error?.code === "restarted" || (error?.code === "model_error" && own.some(({ failed }) => failed));
    if (error && !isExcused) yield `run ${runId} failed with ${error.code}: ${error.message}`;
    for (const { number, text, generationId } of rounds) {
      const sent = own.find((request) => request.generationId === generationId)?.text;
      if (text !== sent) yield `round ${number} of run ${runId} reads "${text}", and the model sent "${sent}".`;
    }
  }
};

const callsTellTheTruth: Rule = function* ({ conversation, calls, accounts }) {
  const ids = new Set(calls.map(({ id }) => id));
  for (const { callId, tool } of accounts) if (!ids.has(callId)) yield `${tool} ran as ${callId}, which is no call.`;

  for (const call of calls) {
    const { id, tool, status, settlement, undo, account } = call;
    const { starts = [], effects = 0, undos = 0 } = account ?? {};
    const it = `call ${id} of ${tool}`;
    if (starts.length && (status === "not_started" || status === "denied")) yield `${it} reads ${status}, and ran.`;
    if (effects && settlement?.effect === "none") yield `${it} reads that it had no effect, and had one.`;
    if (effects && status === "failed") yield `${it} reads failed, and took effect: ${call.error}`;
    if (starts.length > (MAX_STARTS[tool] ?? 1)) yield `${it} started ${starts.length} times.`;
    if (effects > 1 && tool === "pay") yield `${it} took effect ${effects} times, although it has verify.`;
    if (starts.length && NEEDS_APPROVAL.includes(tool) && !conversation.approvals.has(id))
      yield `${it} ran without approval.`;
    if (account?.job === "running" && settlement?.state === "stopped") yield `${it} reads stopped, and its job runs.`;

    const hasOutput = status === "completed" || settlement?.state === "completed";
    const output = JSON.stringify(call.output ?? settlement?.output);
    if (hasOutput && !LOCAL.includes(tool) && !(effects && output.includes(account!.output)))
      yield `${it} has an output that the service never gave: ${output}`;
    if (undos && !conversation.undos.has(id) && !conversation.undos.has(call.rootRunId))
      yield `${it} was undone, and nobody had asked.`;
    if (undo?.state === "done" && !account?.undone) yield `${it} reads undone, and is not.`;
  }
};

const parentsKnowTheirChildren: Rule = function* ({ log, calls }) {
  const outcomeOf = (call?: Call) => [call?.status, call?.output, call?.settlement?.state, call?.undo?.state];
  for (const call of calls.filter(({ inSubAgent, isErased }) => inSubAgent && !isErased)) {
    const copy = log.calls.get(call.runId)?.children?.find(({ id }) => id === call.id);
    if (!isDeepStrictEqual(outcomeOf(copy), outcomeOf(call)))
      yield `call ${call.id} is ${JSON.stringify(outcomeOf(call))}, and its parent has ${JSON.stringify(outcomeOf(copy))}.`;
  }
};

const requestsAreCharged: Rule = function* ({ conversation, log, logs, requests }) {
  const charges = chargesIn(logs);
  const generationIds = charges.flatMap(({ generationId }) => generationId ?? []);
  for (const id of repeatsIn(generationIds)) yield `request ${id} was charged twice.`;
  // A request that is cut early leaves a charge with no generation id.
  const unnamed = charges.length - generationIds.length;
  const unmatched = requests.filter(({ generationId }) => !generationIds.includes(generationId)).length;
  if (unmatched > unnamed) yield `${unmatched - unnamed} model requests were not charged.`;
  for (const charge of charges.filter(({ usage }) => usage.complete)) {
    const billed = tokensOf(requests.filter(({ generationId }) => generationId === charge.generationId));
    if (tokensOf([charge]) !== billed)
      yield `charge ${charge.id} is ${tokensOf([charge])} tokens, and the bill ${billed}.`;
  }
  if (!conversation.erasures && chargesIn([log]).length < charges.length) yield "it lacks a charge of a sub-agent.";
};

const stopsHold: Rule = function* (record) {
  const { conversation, log, logs, calls, requests } = record;
  const { stops, handoffs, tenant } = conversation;
  const isAfter = (id: string, at: number) => at > (stops.get(id) ?? Infinity);
  const ends = new Map(logs.flatMap((each) => each.all("run.ended")).map(({ runId, at }) => [runId, Date.parse(at)]));
  for (const { runId = "", at } of requests) {
    const it = `run ${runId} asked the model`;
    if (at > (ends.get(runId) ?? Infinity)) yield `${it} after its end.`;
    if (isDuring(tenant.halts, at)) yield `${it} during a halt.`;
    if (tenant.halts.some(({ sentAt, from }) => at < sentAt && from < (ends.get(runId) ?? 0)))
      yield `run ${runId} went on after every session had taken a halt.`;
    if (log.calls.has(runId)) continue;
    if (isAfter(runId, at)) yield `${it} after its stop.`;
    if (runId && isDuring(handoffs, at)) yield `${it} during a handoff.`;
  }
  for (const { id, tool, rootRunId, inSubAgent, closedAt = Infinity, account } of calls) {
    for (const at of tool === "locate" ? [] : (account?.starts ?? [])) {
      // A sub-agent's handler can start while the stop is on its way to it.
      if (at > closedAt || isAfter(id, at) || (!inSubAgent && isAfter(rootRunId, at)))
        yield `call ${id} of ${tool} started after its stop.`;
      if (isDuring(tenant.halts, at)) yield `call ${id} of ${tool} started during a halt.`;
    }
  }
  yield* requestsAfterLastOne(record);
};

/** One request may still follow a stop that waits for the round, or one that a sub-agent has just asked about. */
function* requestsAfterLastOne({ conversation, log, requests }: SessionRecord) {
  const subAgentStops = [...log.calls.values()].map(({ id, closedAt = Infinity }) => [id, closedAt] as const);
  for (const [id, stoppedAt] of [...conversation.stopsAfterRound, ...subAgentStops]) {
    const late = requests.filter(({ runId, at }) => runId === id && at > stoppedAt).length;
    if (late > 1) yield `run ${id} asked the model ${late} times after its stop.`;
  }
}

const promptsKeepToThemselves: Rule = function* ({ conversation, requests }) {
  for (const { runId, secrets } of requests) {
    if (secrets.length > 1 || secrets.some((secret) => !secret.includes(`_${conversation.id}_`)))
      yield `a prompt of run ${runId} held erased text, or another session's: ${secrets.join(", ")}.`;
  }
};

export const TRUTH: Rule[] = [
  runsHappenOnce,
  callsTellTheTruth,
  parentsKnowTheirChildren,
  requestsAreCharged,
  stopsHold,
  promptsKeepToThemselves,
];

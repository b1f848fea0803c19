import { awaitedCalls, snapshotOf } from "../core/calls/read.ts";
import { answerOf } from "../core/history/answers.ts";
import { allEventsAfter, need } from "../core/read.ts";
import { roundOf } from "../core/runs/read.ts";
import type { ActiveRun } from "../core/runs/records.ts";
import type { State } from "../core/state.ts";
import { wellFormed } from "../protocol/json.ts";
import type { ClientEvent } from "./provider-socket.ts";
import { textOf } from "../work/prompt.ts";

/** The calls whose results the provider has yet to get, a group for each reply. Groups can overlap. */
export class CallGroups {
  readonly #state: State;
  /** The provider's id of each call, by ours. A call from before this connection has none. */
  readonly #groups = new Set<Map<string, string | undefined>>();

  constructor(state: State, run: ActiveRun) {
    this.#state = state;
    for (const round of roundsWithUnsentResults(state, run)) {
      this.add(roundOf(state, run, round).callIds.map((id) => [id, undefined]));
    }
  }

  get isEmpty(): boolean {
    return this.#groups.size === 0;
  }

  add(calls: [callId: string, providerId: string | undefined][]): void {
    if (calls.length) this.#groups.add(new Map(calls));
  }

  /** The provider has taken these calls back, and wants no result for them. Returns our ids. */
  withdraw(providerIds: unknown[]): string[] {
    return [...this.#groups].flatMap((group) => {
      const ids = [...group].flatMap(([id, providerId]) => (providerIds.includes(providerId) ? id : []));
      for (const id of ids) group.delete(id);
      return ids;
    });
  }

  /** Takes out the groups whose calls have all closed, and returns their results. */
  takeFinished(): ClientEvent[] {
    if (this.isEmpty) return [];
    const awaited = awaitedCalls(this.#state);
    const finished = [...this.#groups].filter((group) => !awaited.some((call) => group.has(call.id)));
    for (const group of finished) this.#groups.delete(group);
    return finished.flatMap((group) => [...group]).map(([id, providerId]) => resultEvent(this.#state, id, providerId));
  }
}

/** The rounds whose results no stored reply can have known: their calls are open, or closed after the last one began. */
function roundsWithUnsentResults(state: State, run: ActiveRun): Set<number> {
  const updatedAt = new Map<number, number>();
  let began = 0;
  let knownUpTo = 0;
  for (const event of allEventsAfter(state, run.seq)) {
    if (event.type === "call.updated" && event.runId === run.id) updatedAt.set(event.round, event.seq);
    // A reply that replaces a retracted one has no start of its own.
    else if (event.type === "round.started" || event.type === "round.retracted") began = event.seq;
    else if (event.type === "round.replied") knownUpTo = began;
  }
  const late = [...updatedAt].flatMap(([round, seq]) => (seq > knownUpTo ? round : []));
  return new Set([...late, ...awaitedCalls(state).map((call) => call.round)]);
}

function resultEvent(state: State, callId: string, providerId: string | undefined): ClientEvent {
  const call = snapshotOf(need(state, `call/${callId}`));
  const answer = wellFormed(answerOf(state, call));
  const value = answer.type === "execution-denied" ? answer.reason : answer.value;
  const output =
    answer.type === "content"
      ? answer.value.map(textOf).join("\n")
      : typeof value === "string"
        ? value
        : JSON.stringify(value);
  return {
    type: "conversation-item-create",
    item: providerId
      ? { type: "function-call-output", callId: providerId, name: call.tool, output }
      : { type: "text-message", role: "user", text: `[Your earlier call to ${call.tool} has answered: ${output}]` },
  };
}

import { awaitedCalls, snapshotOf } from "../core/calls/read.ts";
import { answerOf, DENIED } from "../core/history/answers.ts";
import { ABOUT_DATA, asData, escapeMarks, withNoteMarks } from "../core/history/notes.ts";
import { allEventsAfter, deref, need } from "../core/read.ts";
import { roundOf } from "../core/runs/read.ts";
import type { ActiveRun } from "../core/runs/records.ts";
import type { State } from "../core/state.ts";
import { wellFormed } from "../protocol/json.ts";
import type { WorkContext } from "../work/context.ts";
import { textOf } from "../work/prompt.ts";
import type { ConnectionContext } from "./context.ts";
import type { ClientEvent } from "./provider-socket.ts";

/** The calls whose results the provider has yet to get, a group for each reply. Groups can overlap. */
export class CallGroups {
  readonly #ctx: WorkContext;
  /** The provider's id of each call, by ours. A call from before this connection has none. */
  readonly #groups = new Set<Map<string, string | undefined>>();
  /** The notes that were waiting for the next round at the last look. */
  #seenNotes: string[];
  readonly #unsentNotes = new Set<string>();

  constructor({ ctx, run }: ConnectionContext) {
    const { state } = ctx;
    this.#ctx = ctx;
    // These are in the connection's recap.
    this.#seenNotes = waitingNotes(state);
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

  /** Cancels the calls that the provider has taken back. It wants no result for them. */
  withdraw(providerIds: unknown): void {
    if (!Array.isArray(providerIds)) return;
    for (const group of this.#groups) {
      for (const [callId, providerId] of group) {
        if (!providerIds.includes(providerId)) continue;
        group.delete(callId);
        this.#ctx.dispatch({ type: "cancelCall", callId });
      }
    }
  }

  /** Call it after each decision. A new note goes with the next result, since Google would answer one that came alone. */
  collectNotes(): void {
    const notes = waitingNotes(this.#ctx.state);
    for (const text of notes) if (!this.#seenNotes.includes(text)) this.#unsentNotes.add(text);
    this.#seenNotes = notes;
  }

  /** Takes out the groups whose calls have all closed, and returns their results. */
  takeFinished(): ClientEvent[] {
    if (this.isEmpty) return [];
    const awaited = awaitedCalls(this.#ctx.state);
    const finished = [...this.#groups].filter((group) => !awaited.some((call) => group.has(call.id)));
    for (const group of finished) this.#groups.delete(group);
    const calls = finished.flatMap((group) => [...group]);
    return calls.map(([id, providerId]) => resultEvent(this.#ctx.state, id, providerId, this.#takeNotes()));
  }

  #takeNotes(): string[] {
    const notes = [...this.#unsentNotes];
    this.#unsentNotes.clear();
    return notes;
  }
}

function waitingNotes(state: State): string[] {
  return (
    state.head.active?.nextInputs?.flatMap((input) => (input.kind === "note" ? deref(state, input.text) : [])) ?? []
  );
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

function resultEvent(state: State, callId: string, providerId: string | undefined, notes: string[]): ClientEvent {
  const call = snapshotOf(need(state, `call/${callId}`));
  const answer = wellFormed(answerOf(state, call));
  const value = answer.type === "execution-denied" ? answer.reason || DENIED : answer.value;
  const output =
    answer.type === "content"
      ? answer.value.map(textOf).join("\n")
      : typeof value === "string"
        ? value
        : JSON.stringify(value);
  if (providerId) {
    const text = [escapeMarks(output), ...notes.map(withNoteMarks)].join("\n");
    const item = { type: "function-call-output", callId: providerId, name: call.tool, output: text } as const;
    return { type: "conversation-item-create", item };
  }
  // This connection knows nothing of the call, and takes its result only as a user's message.
  const result = `Your earlier call to ${JSON.stringify(call.tool)} has answered: ${asData(answer.type === "json" ? value : output, Infinity)}`;
  const text = withNoteMarks([result, ABOUT_DATA, ...notes].join("\n"));
  return { type: "conversation-item-create", item: { type: "text-message", role: "user", text } };
}

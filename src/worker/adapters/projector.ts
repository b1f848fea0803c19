import { flattenCalls, isOpen } from "../../protocol/calls.ts";
import type { Frame } from "../../protocol/frames.ts";
import type { Call } from "../../protocol/shapes/call.ts";
import type { Run } from "../../protocol/shapes/run.ts";
import type { ChatEvent, Steering, TextKind } from "./chat-events.ts";
import { isUsers } from "./parts.ts";

const KINDS = ["reasoning", "text"] as const;

/** A run as it stood at the event `seq`, or later. */
export interface RunSnapshot {
  seq: number;
  run: Run;
}

/** Turns one run's frames into chat events, and remembers what it has emitted so far. */
export class RunProjector {
  readonly #snapshot?: RunSnapshot;
  /** Each call as it was last emitted, including the calls of sub-agents. */
  readonly #emitted = new Map<string, Call>();
  readonly #ownCalls = new Map<string, Call>();
  #round = 0;
  #seq?: number;
  #steering: Steering[] = [];
  #steeringEmitted = 0;
  /** The reply in progress. */
  #draft?: Record<TextKind, string>;

  constructor(snapshot?: RunSnapshot) {
    this.#snapshot = snapshot;
  }

  get calls(): Call[] {
    return [...this.#ownCalls.values()];
  }

  /** The last event that was read. */
  get seq(): number | undefined {
    return this.#seq;
  }

  hasEmitted(calls: Call[]): boolean {
    return flattenCalls(calls).every(({ id, status }) => this.#emitted.get(id)?.status === status);
  }

  /** A steering message's events are its own, so the run that it joins shows only a gap in the sequence. */
  skipsEvents(frames: Frame[]): boolean {
    let skips = false;
    for (const frame of frames) {
      if (!("seq" in frame)) continue;
      skips ||= this.#seq !== undefined && frame.seq > this.#seq + 1;
      this.#seq = frame.seq;
    }
    return skips;
  }

  setSteering(steering: Steering[] = []): void {
    this.#steering = steering.filter(isUsers);
  }

  read(frame: Frame): ChatEvent[] {
    switch (frame.type) {
      case "round.started":
        this.#round = frame.round;
        this.#draft = { reasoning: "", text: "" };
        return [...this.#emitSteering(frame.round), { type: "round", round: frame.round }];
      case "round.retracted":
        return this.#reconcileDraft({});
      case "delta":
        return frame.kind === "tool_input" ? [] : this.#write(frame.kind, frame.text);
      case "round.replied": {
        const events = this.#reconcileDraft(frame);
        this.#draft = undefined;
        return [...events, { type: "replied", round: frame.round, sources: frame.sources, files: frame.files }];
      }
      case "call.updated":
      case "call.settled": {
        const current = frame.seq <= (this.#snapshot?.seq ?? 0) ? this.#snapshot?.run.calls : undefined;
        const call = current?.find(({ id }) => id === frame.call.id) ?? frame.call;
        this.#ownCalls.set(call.id, call);
        return flattenCalls([call]).map((each) => this.#emitCall(each, frame.round));
      }
      case "call.progress": {
        const call = this.#emitted.get(frame.callId);
        return call ? [this.#emitCall({ ...call, progress: frame.progress })] : [];
      }
      case "run.ended": {
        // A stopped sub-agent reports on its calls only after the run has ended.
        const background = new Set(flattenCalls(this.calls.filter((call) => call.background)).map(({ id }) => id));
        const unreported = [...this.#emitted.values()].filter((call) => isOpen(call) && !background.has(call.id));
        const cut = unreported.map((call) => this.#emitCall({ ...call, status: "cancelled" }));
        return [
          ...this.#reconcileDraft(frame.result.partialMessage ?? {}),
          ...cut,
          ...this.#emitSteering(Infinity),
          { type: "ended", result: frame.result },
        ];
      }
      case "reset":
        return [{ type: "lost", message: "The session was erased." }];
      default:
        return [];
    }
  }

  #emitSteering(upToRound: number): ChatEvent[] {
    const due = this.#steering.slice(this.#steeringEmitted).filter(({ round }) => round <= upToRound);
    this.#steeringEmitted += due.length;
    return due.map((steering) => ({ type: "steered", ...steering }));
  }

  #emitCall(call: Call, round: number = this.#round): ChatEvent {
    const before = this.#emitted.get(call.id);
    this.#emitted.set(call.id, call);
    const stateChanged = before?.status !== call.status || before.settlement?.state !== call.settlement?.state;
    return { type: "call", round, call, stateChanged };
  }

  #write(kind: TextKind, text: string): ChatEvent[] {
    if (!text || !this.#draft) return [];
    const offset = this.#draft[kind].length;
    this.#draft[kind] += text;
    return [{ type: "wrote", round: this.#round, kind, offset, text }];
  }

  /**
   * Emits what makes the streamed reply match the stored one. Deltas are not stored, so a replay gets all its text
   * here.
   */
  #reconcileDraft(whole: Partial<Record<TextKind, string>>): ChatEvent[] {
    const draft = this.#draft;
    if (!draft) return [];
    if (KINDS.every((kind) => (whole[kind] ?? "").startsWith(draft[kind]))) {
      return KINDS.flatMap((kind) => this.#write(kind, (whole[kind] ?? "").slice(draft[kind].length)));
    }
    this.#draft = { reasoning: "", text: "" };
    return [{ type: "retracted", round: this.#round }, ...this.#reconcileDraft(whole)];
  }
}

// The rules for handing a conversation to a person.
import type { EventOf } from "../../src/protocol/frames.ts";
import type { AgentResult } from "../../src/protocol/shapes/result.ts";
import { must } from "./must.ts";
import type { World } from "./world.ts";

export class Handoff {
  isOn = false;
  readonly #world: World;
  /** Who has asked for a handoff that has not started yet. */
  #askedBy?: string;
  #isEnding = false;

  constructor(world: World) {
    this.#world = world;
  }

  /** A client's handoff starts at once, and so overtakes one that waits for a handler's round. */
  asked(by: string) {
    if (!this.isOn) this.#askedBy = by;
  }

  askedToEnd() {
    this.#isEnding = this.isOn;
  }

  started({ handoff }: EventOf<"handoff.started">) {
    must(handoff.by === this.#askedBy, "A handoff starts once, in the name of whoever asked for it");
    this.#world.reached(`handed off by ${handoff.by}`);
    this.#askedBy = undefined;
    this.isOn = true;
  }

  ended() {
    must(this.#isEnding, "A handoff ends only when a client ends it");
    this.#world.reached("handed back");
    this.isOn = this.#isEnding = false;
  }

  runStarted() {
    must(!this.#askedBy, "A handler's handoff starts before the next run");
  }

  /** For a run that has started. */
  runEnded({ handedOff, stopReason, text }: AgentResult, startedInHandoff: boolean) {
    must(!!handedOff === startedInHandoff, "Just the runs that start during a handoff are handed off");
    if (!handedOff) return;
    must(stopReason === "completed" && !text, "A run that is handed off ends completed, with no text");
    this.#world.reached("a run was handed off");
  }

  checkAtRest(isActive: boolean) {
    must(!this.#askedBy || (isActive && this.#askedBy === "tool"), "A handoff waits for nothing but a handler's run");
    must(!this.#isEnding, "A handoff ends at once");
    must(!this.isOn || !isActive, "No run stays active during a handoff");
  }
}

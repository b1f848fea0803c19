// The rules for the requests of one round: how often a prompt is repaired, and which model is asked after a failure.
import type { Why } from "./auxiliary.ts";
import { must } from "./must.ts";
import type { World } from "./world.ts";

const MAX_FAILURES = 3;
const MAX_REFUSALS = 24;

export class Tries {
  refusals = 0;
  readonly #world: World;
  readonly #failures: Record<string, number>;
  /** The model that must be asked next. After all have failed, any that has a try left may be. */
  #due: string | undefined;

  /** `model` is the one that answered the run's previous round. */
  constructor(world: World, model = "main") {
    this.#world = world;
    this.#failures = world.setup.fallback ? { main: 0, fallback: 0 } : { main: 0 };
    this.#due = model;
  }

  asked(model: string) {
    must(this.#failures[model]! < MAX_FAILURES, `The ${model} model is not asked once its tries are used up`);
    must(this.refusals <= MAX_REFUSALS * Object.keys(this.#failures).length, "A round's repairs are bounded");
    must(!this.#due || model === this.#due, `The ${this.#due} model is asked, and not the ${model} one`);
    if (model !== "main") this.#world.reached("fell back");
    this.#due = model;
  }

  failed(model: string, why: Why) {
    if (why !== "other" && why !== "unauthorized") {
      this.refusals++;
      return;
    }
    this.#failures[model] = why === "unauthorized" ? MAX_FAILURES : this.#failures[model]! + 1;
    this.#due = Object.keys(this.#failures).find((name) => !this.#failures[name]);
  }

  /** The request may time out or be cut by a crash, and the provider cannot tell which. */
  mayHaveFailed() {
    this.#due = undefined;
  }
}

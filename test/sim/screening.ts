// The agent's `onInput`, and the rules for what it screens.
import type { InputHook } from "../../src/durable/screening.ts";
import { markerOf } from "./auxiliary.ts";
import { textOf } from "./files.ts";
import { must } from "./must.ts";
import type { SimObject } from "./object.ts";
import type { World } from "./world.ts";

const TIMEOUT_MS = 30_000;

/** A send or a batch, with the texts that `onInput` may be asked about. */
export interface Screened {
  runId?: string;
  texts: string[];
  /** The code that it is refused with before `onInput` is asked. */
  refusal?: () => string | undefined;
}

interface Waiting {
  /** A repeat of a stored run is answered at once, so it has no place in the order. */
  place?: number;
  since: number;
  isStopped?: boolean;
  /** The code that an erasure has refused it with. */
  erasedWith?: "refused" | "gone";
}

export function onInputFor(object: SimObject): InputHook {
  const { world, monitor } = object;
  return (input) => {
    const text = textOf(input);
    const verdict = monitor.screening.verdictOn(text);
    object.record(() => must(!monitor.runs.has(markerOf(text).slice(6, -1)), "A repeated runId is not screened again"));
    const answer = () => {
      const fails = world.random.percent(6);
      object.record(() => monitor.screening.answered(text, fails));
      if (fails) throw new Error("onInput failed.");
      return { passes: undefined, replaces: { input: replacementOf(text) }, refuses: { refuse: "No." } }[verdict];
    };
    if (world.random.percent(25)) return answer();
    return world.request(object, `onInput on ${markerOf(text)}`, () => (world.random.percent(6) ? undefined : answer));
  };
}

function replacementOf(text: string) {
  return markerOf(text).replace(".", "screened.");
}

export class Screening {
  readonly #world: World;
  /** The hook always says the same of one text, unless it fails. */
  readonly #verdicts = new Map<string, "passes" | "replaces" | "refuses">();
  readonly #answered = new Set<string>();
  readonly #failed = new Set<string>();
  readonly #waiting = new Map<Screened, Waiting>();
  #arrivals = 0;
  #lastDecided = 0;

  constructor(world: World) {
    this.#world = world;
  }

  verdictOn(text: string) {
    if (!this.#verdicts.has(text))
      this.#verdicts.set(text, this.#world.random.weighted({ passes: 6, replaces: 2, refuses: 1 }));
    return this.#verdicts.get(text)!;
  }

  answered(text: string, hasFailed: boolean) {
    (hasFailed ? this.#failed : this.#answered).add(text);
  }

  /** What is stored for a text that a user sent. */
  passed(text: string) {
    if (!this.#world.setup.onInput) return text;
    const verdict = this.#verdicts.get(text);
    must(this.#answered.has(text) && verdict !== "refuses", "Only what onInput has accepted is stored");
    this.#world.reached(`onInput ${verdict}`);
    return verdict === "passes" ? text : replacementOf(text);
  }

  /** Returns the code that it must be refused with at once, if any. */
  arrived(request: Screened) {
    const { root, now } = this.#world;
    const isRepeat = root.monitor.runs.has(request.runId ?? "");
    const refusal = isRepeat ? undefined : request.refusal?.();
    if (!refusal) this.#waiting.set(request, { place: isRepeat ? undefined : ++this.#arrivals, since: now });
    return refusal;
  }

  /** Returns whether a stop has reached it. */
  decided(request: Screened) {
    const { place, isStopped = false, erasedWith } = this.#waiting.get(request)!;
    this.#waiting.delete(request);
    must(!erasedWith, "What was sent before an erasure is not stored after it");
    must(!place || place > this.#lastDecided, "Sends and batches keep their order");
    this.#lastDecided = place ?? this.#lastDecided;
    if (isStopped) this.#world.reached("stopped while it was screened");
    return isStopped;
  }

  refused(request: Screened, code: string) {
    const waiting = this.#waiting.get(request);
    this.#waiting.delete(request);
    must(waiting, `What has passed onInput is not refused with ${code}`);
    const causes = {
      "was cut by an erasure": code === waiting.erasedWith,
      refuses: code === "refused" && request.texts.some((text) => this.#verdicts.get(text) === "refuses"),
      "timed out": code === "unavailable" && this.#world.now >= waiting.since + TIMEOUT_MS,
      failed: code === "unavailable" && request.texts.some((text) => this.#failed.has(text)),
    };
    const [cause] = Object.entries(causes).find(([, holds]) => holds) ?? [];
    must(cause, `A refusal with ${code} has a cause`);
    this.#world.reached(`onInput ${cause}`);
  }

  stopped() {
    for (const waiting of this.#waiting.values()) waiting.isStopped = true;
  }

  erased(forever: boolean) {
    for (const waiting of this.#waiting.values()) waiting.erasedWith ??= forever ? "gone" : "refused";
  }

  crashed() {
    if (this.#waiting.size) this.#world.reached("onInput was cut by a crash");
    this.#waiting.clear();
  }

  /** Once calm. */
  audit({ disk, monitor }: SimObject) {
    must(!this.#waiting.size, "Everything that is screened gets an answer");
    // A batch that is not screened may hold the same message.
    const exempt = this.#world.unscreened;
    for (const [text, verdict] of this.#verdicts) {
      if (verdict === "passes" || exempt.has(text)) continue;
      const isKept = [...disk.rows.values(), ...monitor.sent.values()].some((json) => json.includes(markerOf(text)));
      must(!isKept, `${markerOf(text)} is nowhere, since onInput ${verdict} it`);
    }
  }
}

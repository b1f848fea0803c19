// Text that the user types. It is screened and stored whether or not a provider is connected.
import { requestOf } from "../core/runs/read.ts";
import type { ActiveRun } from "../core/runs/records.ts";
import { Refusal } from "../protocol/errors.ts";
import { MAX_HEARD } from "../protocol/live.ts";
import type { RunInput } from "../protocol/shapes/input.ts";
import type { WorkContext } from "../work/context.ts";
import type { ClientChannel } from "./client-channel.ts";
import { nextRound, roomInRound } from "./user-input.ts";

/** In one round. Each message is stored with all those before it, so a bound on characters is not enough. */
const MAX_MESSAGES = 20;

export class TypedText {
  readonly #ctx: WorkContext;
  readonly #run: Pick<ActiveRun, "id" | "seq" | "caller">;
  readonly #channel: ClientChannel;
  #typed = { round: 0, count: 0 };

  constructor(ctx: WorkContext, run: ActiveRun, channel: ClientChannel) {
    this.#ctx = ctx;
    this.#run = run;
    this.#channel = channel;
  }

  /** Rejects with a `Refusal` if the text is not taken. */
  async receive(text: string): Promise<void> {
    const { screener } = this.#ctx;
    if (!screener) return this.#store(text);
    return screener.inOrder(undefined, async ({ screen }) => {
      const screened = onlyText(await screen(text, { caller: this.#run.caller }));
      return () => this.#store(screened);
    });
  }

  #store(text: string): void {
    const { state } = this.#ctx;
    const run = state.head.active;
    // The conversation has ended while the text was being screened.
    if (run?.seq !== this.#run.seq) return;
    // Text that interrupts a reply belongs to the round after it.
    const interrupts = requestOf(run) !== undefined;
    const round = nextRound(state) + (interrupts ? 1 : 0);
    if (this.#typed.round !== round) this.#typed = { round, count: 0 };
    if (text.length >= (interrupts ? MAX_HEARD : roomInRound(state, round))) {
      throw new Refusal("too_large", `Fewer than ${MAX_HEARD} characters can be said before one reply.`);
    }
    if (++this.#typed.count > MAX_MESSAGES) {
      throw new Refusal("rate_limited", `${MAX_MESSAGES} messages can be typed before one reply. Wait for it.`);
    }
    // The reply that the text interrupts is stored first, so that the text comes after it.
    this.#channel.receive({ type: "interrupt" });
    this.#ctx.dispatch({ type: "voiceText", runId: this.#run.id, text });
    this.#channel.receive({ type: "text", text });
  }
}

function onlyText(input: RunInput): string {
  if (typeof input === "string") return input;
  const texts = input.flatMap((part) => (part.type === "text" ? part.text : []));
  if (texts.length === input.length) return texts.join("\n");
  throw new Refusal("unavailable", "onInput replaced the text with a file, which a voice conversation cannot take.");
}

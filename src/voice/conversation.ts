// Turn-taking on one connection: the provider's events become news for `decide`, and its decisions go back.
import { convertToBase64 } from "@ai-sdk/provider-utils";
import type { VoiceEvent } from "../core/outcomes.ts";
import type { ActiveRun } from "../core/runs/records.ts";
import type { ClientEvent, ProviderSocket, ServerEvent } from "./provider-connection.ts";
import { dig } from "../protocol/json.ts";
import type { ToolsByName } from "../work/tool-set.ts";
import { isSpent } from "../work/sub-agents.ts";
import type { FromUser } from "./client-channel.ts";
import type { LiveCall } from "./converse.ts";
import { Groups } from "./groups.ts";
import { Hearing } from "./hearing.ts";
import { limitsOf } from "./limits.ts";
import { Playback } from "./playback.ts";
import { Replies } from "./replies.ts";
import { Watchdog } from "./watchdog.ts";

export type Connection = LiveCall & {
  catalog: ToolsByName;
  /** An estimate of what each reply reads. */
  tokens: number;
  end: (news: VoiceEvent) => void;
  failed: (error: unknown) => void;
};

export class Conversation {
  socket?: ProviderSocket;
  readonly #on: Connection;
  readonly #replies: Replies;
  readonly #groups: Groups;
  readonly #playback: Playback;
  readonly #hearing: Hearing;
  readonly #watchdog: Watchdog;
  #ready = false;
  #speakingSince?: number;
  /** The provider has news to answer, and has not been asked to. */
  #owesReply = false;
  #asking = false;

  constructor(on: Connection) {
    const { ctx, signal } = on;
    this.#on = on;
    this.#replies = new Replies(on, (news) => this.#tell(news));
    this.#groups = new Groups(ctx.state, on.run);
    this.#playback = new Playback(ctx.clientChannel);
    this.#hearing = new Hearing(ctx, (news) => this.#tell(news));
    this.#watchdog = new Watchdog(on, () => ({
      expectsEvents: !this.#ready || this.#replies.isAwaited,
      speakingSince: this.#speakingSince,
      playsUntil: this.#playback.endsAt,
    }));
    // Not inside the step itself, where what the conversation tells `decide` would have to wait.
    ctx.afterSteps(() => queueMicrotask(() => this.#afterStep()), signal);
  }

  receive(events: ServerEvent[]): void {
    this.#watchdog.providerSent();
    for (const event of events) if (!this.#on.signal.aborted) this.#take(event);
    // Google asks for a reply's calls in one message, and says nothing more until it has their results.
    if (dig(events[0]?.raw, "toolCall")) this.#finish("completed");
    this.#carryOn();
  }

  #afterStep(): void {
    if (this.#on.signal.aborted) return;
    this.#updateLimits().catch(this.#on.failed);
    this.#carryOn();
  }

  async #updateLimits(): Promise<void> {
    this.#on.limits = limitsOf(await this.#on.ctx.loadAgent(), this.#on.limits);
  }

  #take(event: ServerEvent): void {
    switch (event.type) {
      case "session-created":
      case "session-started":
      case "session-updated":
        return this.#open();
      case "speech-started":
        // Google sends this only to interrupt, and never says that the speech has stopped.
        this.#speakingSince = event.itemId === undefined ? undefined : Date.now();
        this.#replies.expect(false);
        return this.#interrupt();
      case "speech-stopped":
        this.#speakingSince = undefined;
        this.#watchdog.someoneSpoke();
        // The provider answers speech without being asked.
        this.#owesReply = false;
        return this.#replies.expect(true);
      case "audio-committed":
        return void this.#hearing.utterance(event.itemId ?? "");
      case "input-transcription-completed":
        this.#replies.transcribed(event.usage);
        if (this.#hearing.transcribed(event.itemId, event.transcript)) this.#watchdog.someoneSpoke();
        return;
      case "response-created":
      case "audio-delta":
      case "audio-transcript-delta":
      case "text-delta":
      case "function-call-arguments-delta":
      case "function-call-arguments-done":
        return this.#continue(event);
      case "response-done":
        this.#replies.done(event.responseId, event.usage);
        if (event.status === "failed")
          return this.#on.failed(dig(event.raw, "response", "status_details", "error") ?? "A response failed.");
        return this.#replies.isCurrent(event.responseId) ? this.#finish(event.status) : undefined;
      case "custom":
        this.#replies.used(event.usage);
        if (event.rawType === "generationComplete") this.#replies.generated();
        return this.#withdraw(dig(event.raw, "toolCallCancellation", "ids"));
      case "error":
        // The provider's own reply began first, and may know nothing of what we asked it to answer.
        if (event.code === "conversation_already_has_active_response") this.#owesReply = true;
        // Most are harmless, such as a cancel that came too late. One that matters also closes the socket.
        if (!this.#ready || dig(event.raw, "error", "param")?.toString().startsWith("session.")) this.#on.failed(event);
        return;
      default:
        return;
    }
  }

  #open(): void {
    if (this.#ready) return;
    const { ctx, signal } = this.#on;
    this.#ready = true;
    if (this.#isUnanswered()) this.#say("[The line dropped and is back. Carry on from where you were.]");
    ctx.clientChannel.play({ type: "live.ready" });
    ctx.clientChannel.listen((message) => this.#fromUser(message), signal);
  }

  /** Whether an earlier connection left the user's words without a reply, or a reply unfinished. */
  #isUnanswered(): boolean {
    const { nextInputs, attempt } = this.#run;
    return nextInputs !== undefined || attempt.announced === true;
  }

  #fromUser(message: FromUser): void {
    if (message instanceof ArrayBuffer) {
      // With a stop pending, more speech would only start another reply.
      if (this.#run.stop || !this.#hearing.admitsAudio(message)) return;
      return this.#send({ type: "input-audio-append", audio: convertToBase64(new Uint8Array(message)) });
    }
    if (message.type === "played") return this.#send(...this.#playback.played(message.speech, message.ms));
    if (message.type === "joined") {
      this.#on.ctx.clientChannel.play({ type: "live.ready" });
    } else {
      if (!this.#hearing.admitsText(message.text)) return;
      this.#interrupt();
      this.#hearing.typed(message.text);
      if (!this.#run.stop) this.#say(message.text.toWellFormed());
    }
    // If the audio broke off in mid-speech, the provider never says that the speech has stopped.
    this.#speakingSince = undefined;
    this.#carryOn();
  }

  #say(text: string): void {
    this.#send({ type: "conversation-item-create", item: { type: "text-message", role: "user", text } });
    this.#owesReply = true;
  }

  #continue(event: Parameters<Replies["fold"]>[0]): void {
    if (this.#replies.isOver(event.responseId)) return this.#replies.keepLate(event);
    this.#watchdog.someoneSpoke();
    if (!this.#replies.isCurrent(event.responseId)) {
      // A reply that we asked for knows nothing of what was sent after the asking.
      if (!this.#replies.isAsked) this.#owesReply = false;
      this.#replies.begin(event.responseId);
      // The provider starts replies by itself, so one can begin that should not.
      if (this.#run.stop) return this.#interrupt();
      void this.#mayGoOn();
    }
    if (event.type === "audio-delta") this.#playback.play(event.itemId, event.delta);
    this.#replies.fold(event);
  }

  /** Speaking over the agent ends its reply, and nothing else. */
  #interrupt(): void {
    this.#watchdog.someoneSpoke();
    this.#playback.halt();
    if (!this.#replies.isOpen) return;
    this.#send({ type: "response-cancel" });
    this.#replies.cancel();
  }

  #finish(status: string): void {
    if (!this.#replies.isOpen) return;
    this.#groups.add(this.#replies.finish(status));
    if (this.#groups.isEmpty) void this.#mayGoOn();
  }

  #withdraw(providerIds: unknown): void {
    if (!Array.isArray(providerIds)) return;
    for (const callId of this.#groups.withdraw(providerIds)) this.#on.ctx.dispatch({ type: "cancelCall", callId });
  }

  /** Hands over the results of each group that has finished, and then asks for one reply. */
  #carryOn(): void {
    if (!this.#ready || this.#asking || this.#on.signal.aborted || this.#run.stop) return;
    const results = this.#groups.takeFinished();
    if (!results.length && !this.#mayAsk()) return;
    this.#asking = true;
    // Google replies as soon as it has the results, so the limits are checked before they go.
    void this.#mayGoOn().then((allowed) => {
      this.#asking = false;
      if (!allowed) return;
      this.#send(...results);
      this.#owesReply ||= results.length > 0;
      this.#watchdog.someoneSpoke();
      if (this.#mayAsk()) {
        this.#owesReply = false;
        this.#replies.asked();
        this.#send({ type: "response-create" });
      }
      this.#carryOn();
    });
  }

  #mayAsk(): boolean {
    return this.#owesReply && !this.#speakingSince && this.#replies.isQuiet;
  }

  /** Ends the conversation if it has run out of budget or rounds. */
  async #mayGoOn(): Promise<boolean> {
    const { ctx, signal, end, failed } = this.#on;
    const spent = await this.#updateLimits()
      .then(() => isSpent(ctx, this.#on.limits.agent))
      .catch(failed);
    if (signal.aborted) return false;
    if (spent) end({ kind: "over", stopReason: "budget" });
    else if (this.#run.rounds >= this.#on.limits.maxRounds) end({ kind: "over", stopReason: "max_rounds" });
    return !signal.aborted && !this.#run.stop;
  }

  get #run(): ActiveRun {
    return this.#on.ctx.state.head.active ?? this.#on.run;
  }

  #tell(news: VoiceEvent): void {
    this.#on.ctx.dispatch({ type: "voice", key: this.#on.key, event: news });
  }

  #send(...events: ClientEvent[]): void {
    for (const event of events) this.socket?.send(event);
  }
}

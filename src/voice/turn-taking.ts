// Who speaks when, on one connection. The provider's events go to `decide`, and its decisions go back to the provider.
import { convertToBase64 } from "@ai-sdk/provider-utils";
import { escapeMarks, withNoteMarks } from "../core/history/notes.ts";
import type { ActiveRun } from "../core/runs/records.ts";
import { dig } from "../protocol/json.ts";
import { endIfSpent } from "./budget.ts";
import { CallGroups } from "./call-groups.ts";
import { chargeTranscription, ExpectedRequests, usageIn } from "./charges.ts";
import type { ClientChannel, FromClient } from "./client-channel.ts";
import type { ConnectionContext } from "./context.ts";
import { Expiry } from "./expiry.ts";
import { isFatal, isRateLimit } from "./failures.ts";
import { Playback } from "./playback.ts";
import type { ClientEvent, ProviderSocket, ServerEvent } from "./provider-socket.ts";
import { PushToTalk } from "./push-to-talk.ts";
import { RateLimit } from "./rate-limit.ts";
import { type Cut, cutOf, Replies, type ReplyEvent } from "./replies.ts";
import { UserInput } from "./user-input.ts";
import { Watchdog } from "./watchdog.ts";

type EventOf<Type> = Extract<ServerEvent, { type: Type }>;

const CARRY_ON = withNoteMarks("You are connected now. Carry on from where the conversation stands.");

export class TurnTaking {
  readonly #connection: ConnectionContext;
  readonly #client: ClientChannel;
  readonly #expected: ExpectedRequests;
  readonly #replies: Replies;
  readonly #groups: CallGroups;
  readonly #playback: Playback;
  readonly #input: UserInput;
  readonly #watchdog: Watchdog;
  readonly #rateLimit: RateLimit;
  readonly #expiry: Expiry;
  #socket?: ProviderSocket;
  #pushToTalk?: PushToTalk;
  #isReady = false;
  #speakingSince?: number;
  /** The provider has been sent something to answer, and has not been asked for a reply. */
  #needsReply = false;
  #isCheckingLimits = false;

  constructor(connection: ConnectionContext) {
    const { conversation } = connection;
    this.#connection = connection;
    this.#client = conversation.client;
    this.#expected = new ExpectedRequests(connection);
    this.#replies = new Replies(connection, this.#expected);
    this.#groups = new CallGroups(connection);
    this.#playback = new Playback(this.#client);
    this.#input = new UserInput(connection);
    this.#watchdog = new Watchdog(connection);
    this.#rateLimit = new RateLimit(connection, () => this.#advance());
    this.#expiry = new Expiry(connection);
    conversation.onStateChange = () => this.#stateChanged();
    this.#updateWatchdog();
  }

  opened(socket: ProviderSocket): void {
    this.#socket = socket;
    if (this.#connection.config.turnDetection?.type !== "disabled") return;
    this.#pushToTalk = new PushToTalk(this.#connection, socket, {
      began: () => {
        this.#speakingSince = Date.now();
        this.#interrupt();
        this.#updateWatchdog();
      },
      ended: (isHeard) => {
        this.#speakingSince = undefined;
        this.#needsReply ||= isHeard;
        this.#advance();
      },
    });
  }

  /** The events of one message from the provider. */
  receive(events: ServerEvent[]): void {
    this.#watchdog.providerSent();
    for (const event of events) if (!this.#connection.signal.aborted) this.#fromProvider(event);
    // Google asks for a reply's calls in one message, and says nothing more until it has their results.
    if (dig(events[0]?.raw, "toolCall")) this.#finishReply();
    this.#advance();
  }

  #stateChanged(): void {
    const { conversation, signal, fail } = this.#connection;
    if (signal.aborted) return;
    this.#groups.collectNotes();
    conversation.refreshLimits().then(() => this.#updateWatchdog(), fail);
    this.#advance();
  }

  #updateWatchdog(): void {
    this.#watchdog.update({
      expectsEvents: !this.#isReady || this.#replies.isAwaited,
      speakingSince: this.#speakingSince,
      // A wait for a rate limit is no silence of the user's.
      playsUntil: Math.max(this.#playback.endsAt, this.#rateLimit.endsAt ?? 0),
    });
  }

  #fromProvider(event: ServerEvent): void {
    switch (event.type) {
      case "session-created":
      case "session-started":
      case "session-updated":
        return this.#becomeReady();
      case "speech-started":
        // Google sends this only to interrupt, and never says that the speech has stopped.
        if (!this.#pushToTalk) this.#speakingSince = event.itemId === undefined ? undefined : Date.now();
        this.#replies.expect(false);
        return this.#interrupt();
      case "speech-stopped":
        this.#speakingSince = undefined;
        this.#watchdog.someoneSpoke();
        // The provider answers speech without being asked.
        this.#needsReply = false;
        return this.#replies.expect(true);
      case "audio-committed":
        if (event.itemId) this.#expected.addTranscription(event.itemId);
        return void this.#input.utterance(event.itemId ?? "");
      case "input-transcription-completed":
        this.#expected.removeTranscription(event.itemId);
        chargeTranscription(this.#connection, event);
        if (this.#input.transcribed(event.itemId, event.transcript)) this.#watchdog.someoneSpoke();
        return;
      case "response-created":
      case "audio-delta":
      case "audio-transcript-delta":
      case "text-delta":
      case "function-call-arguments-delta":
      case "function-call-arguments-done":
        return this.#continueReply(event);
      case "response-done":
        return this.#responseDone(event);
      case "custom":
        return this.#custom(event);
      case "error":
        return this.#error(event);
      default:
        return;
    }
  }

  #responseDone(event: EventOf<"response-done">): void {
    this.#replies.done(event.responseId, usageIn(event));
    if (event.status === "failed") {
      const error = dig(event.raw, "response", "status_details", "error") ?? "A response failed.";
      return isRateLimit(error) ? this.#askAgainLater(error) : this.#connection.fail(error);
    }
    if (this.#replies.isCurrent(event.responseId)) this.#finishReply(cutOf(event));
  }

  /** An event that the adapter does not translate. */
  #custom(event: EventOf<"custom">): void {
    this.#replies.used(usageIn(event));
    switch (event.rawType) {
      case "generationComplete":
        return this.#replies.generated();
      case "waitingForInput":
        return this.#replies.declined();
      case "toolCallCancellation":
        return this.#groups.withdraw(dig(event.raw, "toolCallCancellation", "ids"));
      case "goAway":
        this.#expiry.isNear = true;
        return;
      case "conversation.item.input_audio_transcription.failed":
        this.#expected.removeTranscription(dig(event.raw, "item_id"));
        return this.#input.notTranscribed(dig(event.raw, "error"));
    }
  }

  /** Most errors are harmless, such as a cancel that came too late. One that matters also closes the socket. */
  #error(event: EventOf<"error">): void {
    const isOfSetup = !this.#isReady || dig(event.raw, "error", "param")?.toString().startsWith("session.");
    if (isOfSetup || isFatal(event)) return this.#connection.fail(event);
    // The provider's own reply began first, and may know nothing of what we asked it to answer.
    if (event.code === "conversation_already_has_active_response") this.#needsReply = true;
    if (isRateLimit(event) && this.#replies.isAwaited && !this.#replies.isOpen) this.#askAgainLater(event);
  }

  #askAgainLater(error: unknown): void {
    if (this.#replies.hasOutput) this.#playback.halt();
    this.#replies.retract();
    this.#needsReply = true;
    this.#rateLimit.reached(error);
  }

  #becomeReady(): void {
    if (this.#isReady) return;
    this.#isReady = true;
    if (this.#input.isUnanswered && !this.#client.hasWaitingText) this.#sendText(CARRY_ON);
    this.#client.send({ type: "live.ready" });
    this.#client.listen((message) => this.#fromClient(message), this.#connection.signal);
  }

  #fromClient(message: FromClient): void {
    if (message instanceof ArrayBuffer) {
      // With a stop pending, more speech would only start another reply.
      if (this.#run.stop || !this.#input.acceptsAudio(message)) return;
      this.#pushToTalk?.hear(message);
      return this.#send({ type: "input-audio-append", audio: convertToBase64(new Uint8Array(message)) });
    }
    if (message.type === "played") return this.#send(...this.#playback.played(message.speech, message.ms));
    if (message.type === "commit") return this.#pushToTalk?.commit();
    if (message.type === "interrupt") return this.#interrupt();
    if (message.type === "joined") {
      this.#pushToTalk?.commit();
      this.#client.send({ type: "live.ready" });
    } else if (!this.#run.stop) {
      this.#sendText(escapeMarks(message.text.toWellFormed()));
    }
    // If the audio broke off in mid-speech, the provider never says that the speech has stopped.
    this.#speakingSince = undefined;
    this.#advance();
  }

  #sendText(text: string): void {
    this.#send({ type: "conversation-item-create", item: { type: "text-message", role: "user", text } });
    this.#needsReply = true;
  }

  #continueReply(event: ReplyEvent): void {
    if (this.#replies.isOver(event.responseId)) return this.#replies.keepLate(event);
    this.#watchdog.someoneSpoke();
    if (!this.#replies.isCurrent(event.responseId)) {
      // A reply that we asked for knows nothing of what was sent after the request.
      if (!this.#replies.isRequested) this.#needsReply = false;
      this.#replies.begin(event.responseId);
      // The provider starts replies by itself, so one can begin that should not.
      if (this.#run.stop) return this.#interrupt();
      void this.#checkLimits();
    }
    if (event.type === "audio-delta") this.#playback.play(event.itemId, event.delta);
    this.#replies.append(event);
  }

  /** Speaking over the agent ends its reply, and nothing else. */
  #interrupt(): void {
    this.#watchdog.someoneSpoke();
    this.#playback.halt();
    if (!this.#replies.isOpen) return;
    this.#send({ type: "response-cancel" });
    this.#replies.cancel();
  }

  #finishReply(cutBy?: Cut): void {
    if (!this.#replies.isOpen) return;
    this.#rateLimit.lifted();
    this.#groups.add(this.#replies.finish(cutBy));
    if (this.#groups.isEmpty) void this.#checkLimits();
  }

  /** Sends the results of each group that has finished, and then asks for one reply. */
  #advance(): void {
    this.#updateWatchdog();
    if (!this.#isReady || this.#isCheckingLimits || this.#connection.signal.aborted || this.#run.stop) return;
    const results = this.#groups.takeFinished();
    if (!results.length && !this.#mayRequestReply()) return this.#leaveIfExpiring();
    this.#isCheckingLimits = true;
    // Google replies as soon as it has the results, so the limits are checked before they go.
    void this.#checkLimits().then((allowed) => {
      this.#isCheckingLimits = false;
      if (!allowed) return;
      this.#send(...results);
      this.#needsReply ||= results.length > 0;
      this.#watchdog.someoneSpoke();
      if (this.#mayRequestReply()) {
        this.#needsReply = false;
        this.#replies.requested();
        this.#send({ type: "response-create" });
      }
      this.#advance();
    });
  }

  #mayRequestReply(): boolean {
    return this.#needsReply && !this.#speakingSince && this.#replies.isIdle && !this.#rateLimit.endsAt;
  }

  /** Changes to a new connection between two turns, so that the provider does not hang up in the middle of one. */
  #leaveIfExpiring(): void {
    if (!this.#expiry.isNear || this.#needsReply || this.#speakingSince || this.#input.isUnanswered) return;
    if (!this.#replies.isIdle || !this.#groups.isEmpty) return;
    this.#watchdog.handOver();
    this.#expiry.leave();
  }

  /** Ends the conversation if it has run out of budget or rounds. Returns whether another reply is allowed. */
  async #checkLimits(): Promise<boolean> {
    await endIfSpent(this.#connection, this.#replies.nextTokens);
    return !this.#connection.signal.aborted && !this.#run.stop;
  }

  get #run(): ActiveRun {
    return this.#connection.ctx.state.head.active ?? this.#connection.run;
  }

  #send(...events: ClientEvent[]): void {
    for (const event of events) {
      const send = (): void => this.#socket?.send(event);
      const isText = event.type === "conversation-item-create" && event.item.type === "text-message";
      if (isText && this.#pushToTalk) this.#pushToTalk.asTurn(send);
      else send();
    }
  }
}

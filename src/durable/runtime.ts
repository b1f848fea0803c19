import { signToken } from "../access/tokens.ts";
import type { Changes } from "../core/change.ts";
import type { Input, Result } from "../core/inputs.ts";
import { isOpen } from "../protocol/calls.ts";
import { sessionIdOf } from "../core/read.ts";
import type { Work } from "../core/wanted.ts";
import { Draft } from "../model/draft.ts";
import type { Frame, LiveFrame } from "../protocol/frames.ts";
import type { Json } from "../protocol/json.ts";
import type { Limits } from "../protocol/limits.ts";
import { Agents } from "../work/agents.ts";
import { ClientChannel } from "../voice/client-channel.ts";
import { perform, type Ready } from "../work/perform.ts";
import { Transcript } from "../work/transcript.ts";
import type { PeerAnswer, PeerMessage, WorkContext } from "../work/context.ts";
import { Engine, type Host } from "./engine.ts";
import { Journal } from "./storage/journal.ts";
import { logEvent, logWarning } from "./log.ts";
import { Readers } from "./readers/readers.ts";
import type { Storage } from "./storage/chunked-store.ts";

/** What the runtime takes from Cloudflare and from the user. */
export interface Platform extends Pick<Host, "setAlarm" | "crash" | "limits"> {
  name: string;
  /** Where `post` reaches this object, if not by its name. */
  address?: string;
  storage: Storage;
  /** The alarm that stands, or `Infinity`. */
  alarm: number;
  apiKey: string | undefined;
  factory: (session: { sessionId: string; context: Json | undefined }) => ReturnType<WorkContext["factory"]>;
  /** Posts to another session's object, and returns its answer. */
  post: (name: string, endpoint: "peer" | "verb", body: unknown) => Promise<unknown>;
}

type Progress = Extract<LiveFrame, { type: "call.progress" }>;

/** One awake session: it joins the engine to the real work and the real readers. */
export class Runtime implements WorkContext {
  readonly platform: Platform;
  readonly address: string;
  readonly state: Journal;
  readonly limits: Limits;
  readonly engine: Engine;
  readonly readers: Readers;
  readonly agents: Agents;
  readonly transcript: Transcript;
  /** What running handlers have last said, by call. It is never stored. */
  readonly progress: Map<string, Progress> = new Map();
  #clientChannel?: { seq?: number; clientChannel: ClientChannel };
  readonly #afterSteps = new Set<() => void>();
  #draft?: Draft;
  #ready?: Ready;

  constructor(platform: Platform) {
    const { limits, setAlarm, crash } = platform;
    this.platform = platform;
    this.address = platform.address ?? platform.name;
    this.limits = limits;
    this.state = new Journal(platform.storage, platform.name);
    this.agents = new Agents(this);
    this.transcript = new Transcript(this.state);
    this.readers = new Readers(this.state, limits, () => this.#liveFrames());
    const host: Host = {
      journal: this.state,
      limits,
      setAlarm,
      crash,
      now: () => Date.now(),
      deadline: () => this.readers.expire(),
      publish: (changes) => this.#publish(changes),
      start: (work, signal, done) => void this.#perform(work, signal, done),
    };
    this.engine = new Engine(host, platform.alarm);
  }

  dispatch(input: Input): void {
    this.engine.dispatch(input);
  }

  /** Resumes what a restart has cut, and does what is overdue. */
  wake(): void {
    this.dispatch({ type: "tick" });
  }

  get clientChannel(): ClientChannel {
    const seq = this.state.head.active?.seq;
    if (!this.#clientChannel || this.#clientChannel.seq !== seq)
      this.#clientChannel = { seq, clientChannel: new ClientChannel() };
    return this.#clientChannel.clientChannel;
  }

  afterSteps(listener: () => void, signal: AbortSignal): void {
    this.#afterSteps.add(listener);
    signal.addEventListener("abort", () => this.#afterSteps.delete(listener));
  }

  readonly factory: WorkContext["factory"] = (context) =>
    this.platform.factory({ sessionId: sessionIdOf(this.state.head), context });

  readonly openDraft: WorkContext["openDraft"] = (requestId, readers) => {
    const outlet = readers ?? { runId: "", round: 0, isPrivate: () => true };
    const draft = new Draft(requestId, {
      ...outlet,
      show: (frame) => readers && this.readers.publish(frame),
      save: (record) => this.state.saveDraft(record),
    });
    this.#draft = readers && draft;
    this.state.liveDraft = draft;
    return draft;
  };

  showProgress(callId: string, progress: Json): void {
    const call = this.state.get(`call/${callId}`);
    if (!call || !isOpen(call)) return;
    const frame: Progress = { type: "call.progress", runId: call.runId, callId, progress, private: call.private };
    this.progress.set(callId, frame);
    this.readers.publish(frame);
  }

  async resultToken(callId: string, ttlMs: number): Promise<string> {
    const { apiKey } = this.platform;
    if (!apiKey) throw new Error("resultToken() needs the secret BELAY_API_KEY to be set.");
    const caller = { id: "webhook", claims: {} };
    const sessionId = sessionIdOf(this.state.head);
    return signToken({ sessionId, callId, caller, scopes: [], expiresAt: Date.now() + ttlMs }, apiKey);
  }

  tell(name: string, message: PeerMessage): Promise<PeerAnswer> {
    return this.platform.post(name, "peer", message) as Promise<PeerAnswer>;
  }

  readonly warn: WorkContext["warn"] = (event, fields, error) =>
    logWarning(sessionIdOf(this.state.head), event, fields, error);

  async #perform(work: Work, signal: AbortSignal, done: (result: Result) => void): Promise<void> {
    const { ready, ...result } = await perform(this, work, signal, this.#ready);
    // The work that this outcome starts is started inside `done`.
    this.#ready = ready;
    done(result);
    this.#ready = undefined;
  }

  #publish({ frames, head, wipes }: Changes): void {
    if (!head.active) this.#draft = this.state.liveDraft = undefined;
    if (wipes) this.transcript.clear();
    for (const frame of frames) {
      this.readers.publish(frame);
      if (frame.type === "call.progress") this.progress.delete(frame.callId);
      if ("call" in frame && !isOpen(frame.call)) this.progress.delete(frame.call.id);
      if (frame.type === "call.settled") this.transcript.forget(frame.runId);
      if ("seq" in frame) logEvent(sessionIdOf(head), frame);
    }
    for (const listener of this.#afterSteps) listener();
  }

  #liveFrames(): Frame[] {
    const stored = this.state.head.calls.flatMap((callId): Progress | never[] => {
      const call = this.state.get(`call/${callId}`);
      if (call?.progress === undefined || !isOpen(call) || this.progress.has(callId)) return [];
      return { type: "call.progress", runId: call.runId, callId, progress: call.progress, private: call.private };
    });
    return [...(this.#draft?.replay() ?? []), ...stored, ...this.progress.values()];
  }
}

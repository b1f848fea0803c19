import type { SenderInfo } from "../access/endpoints.ts";
import { signToken } from "../access/tokens.ts";
import type { AgentFactory, AgentOptions } from "../agent/options.ts";
import { isOpenCall, unfinishedCalls } from "../core/calls/read.ts";
import type { CallRecord } from "../core/calls/records.ts";
import type { Changes } from "../core/change.ts";
import type { SessionInput } from "../core/inputs.ts";
import { sessionIdOf } from "../core/read.ts";
import type { ActiveRun } from "../core/runs/records.ts";
import { Draft } from "../model/draft.ts";
import { isOpen } from "../protocol/calls.ts";
import { type Clock, SYSTEM_CLOCK } from "../protocol/clock.ts";
import type { LiveFrame } from "../protocol/frames.ts";
import type { Json } from "../protocol/json.ts";
import type { Limits } from "../protocol/limits.ts";
import type { Awaitable } from "../tools/tool.ts";
import { AgentLoader } from "../work/agents.ts";
import type { LoadedAgent, PeerAnswer, PeerMessage, WorkContext } from "../work/context.ts";
import { endTurn } from "../work/large-requests.ts";
import { perform } from "../work/perform.ts";
import type { Tracer } from "../work/tracer.ts";
import { Transcript } from "../work/transcript.ts";
import { VoiceLoader } from "../work/voice-loader.ts";
import type { VoiceRun } from "../work/voice-run.ts";
import { RequestDepth } from "./depth.ts";
import { Engine, type Host } from "./engine.ts";
import { logEvent, logWarning } from "./log.ts";
import { Readers } from "./readers/readers.ts";
import { type InputHook, Screener } from "./screening.ts";
import type { Storage } from "./storage/chunked-store.ts";
import { Journal } from "./storage/journal.ts";
import type { DirectoryLink } from "../work/directory-link.ts";
import { Refusal } from "../protocol/errors.ts";
import { DEFAULT_TENANT } from "../protocol/directory/option.ts";

/** What the runtime takes from Cloudflare and from the user. */
export interface Platform extends Pick<Host, "setAlarm" | "crash" | "limits"> {
  name: string;
  /** Where `post` reaches this object, if not by its name. */
  address?: string;
  jurisdiction?: DurableObjectJurisdiction;
  storage: Storage;
  /** The size of all that the object stores. Only guests need it. */
  storedBytes?: () => number;
  /** The time that the alarm is set for, or `Infinity`. */
  alarm: number;
  apiKey: string | undefined;
  factory: (session: Parameters<AgentFactory<never>>[1]) => Awaitable<AgentOptions>;
  onInput?: InputHook;
  tracer?: Tracer;
  linkToDirectory?: (session: Runtime) => DirectoryLink;
  /** The testing kit brings its own. */
  clock?: Clock;
  /** Lets the testing kit see each piece of work begin and end. */
  wrapPerform?: (perform: Host["perform"]) => Host["perform"];
  /** Posts to an internal endpoint of another session's object, and returns its answer. */
  post: (
    address: string,
    endpoint: "peer" | "verb",
    body: unknown,
    sender: SenderInfo & { sessionId: string },
  ) => Promise<unknown>;
}

/** One session while its object is awake. It connects the engine to the real work and the real readers. */
export class Runtime implements WorkContext {
  readonly platform: Platform;
  readonly address: string;
  readonly state: Journal;
  readonly limits: Limits;
  readonly clock: Clock;
  readonly engine: Engine;
  readonly readers: Readers;
  readonly transcript: Transcript;
  readonly tracer?: Tracer;
  readonly directory?: DirectoryLink;
  /** Present if the agent has an `onInput`. */
  readonly screener?: Screener;
  /** The latest progress of each running handler, by call. It is never stored. */
  readonly progress: Map<string, Json> = new Map();
  readonly depth: RequestDepth = new RequestDepth(() => this.wake());
  readonly #agents: AgentLoader;
  readonly #voice = new VoiceLoader(this);
  /** The reply in progress. Readers do not see that of a summary or an image's description. */
  #reply?: { draft: Draft; isShown: boolean };

  constructor(platform: Platform) {
    const { limits, setAlarm, crash, clock = SYSTEM_CLOCK, wrapPerform = (given) => given } = platform;
    this.platform = platform;
    this.address = platform.address ?? platform.name;
    this.limits = limits;
    this.clock = clock;
    this.state = new Journal(platform.storage, platform.name, () => this.#reply?.draft.record());
    this.state.place({ jurisdiction: platform.jurisdiction });
    this.#agents = new AgentLoader(this, (context) =>
      platform.factory({ sessionId: this.#sessionId, context, ...this.tenancy }),
    );
    this.transcript = new Transcript(this.state);
    this.tracer = platform.tracer;
    this.directory = platform.linkToDirectory?.(this);
    this.screener = platform.onInput && new Screener(this, platform.onInput);
    this.readers = new Readers(this.state, limits, () => this.#framesInProgress());
    const host: Host = {
      journal: this.state,
      limits,
      parts: { tracing: this.tracer?.rules, filing: this.directory?.rules },
      setAlarm,
      crash,
      now: clock.now,
      deadline: () => Math.min(this.readers.expire(), this.depth.alarmAt),
      publish: (changes) => this.#publish(changes),
      perform: wrapPerform((work, signal, ready) => perform(this, work, signal, ready)),
    };
    this.engine = new Engine(host, platform.alarm);
  }

  dispatch(input: SessionInput): void {
    this.engine.dispatch(input);
  }

  /** Resumes what a restart has cut, and does what is overdue. */
  wake(): void {
    this.dispatch({ type: "tick" });
  }

  alarmRang(): void {
    this.depth.alarmRang();
    this.engine.alarmRang();
  }

  loadAgent(erased?: number): Promise<LoadedAgent> {
    return this.#agents.load(erased);
  }

  readonly loadEarlierAgent: WorkContext["loadEarlierAgent"] = (origin, signal) =>
    this.#agents.loadEarlier(origin, signal);

  loadVoice(run: ActiveRun): Promise<VoiceRun> {
    return this.#voice.load(run);
  }

  readonly openDraft: WorkContext["openDraft"] = (requestId, readers) => {
    const draft = new Draft(requestId, {
      ...(readers ?? { runId: "", round: 0, isPrivate: () => true }),
      show: (frame) => readers && this.readers.publish(frame),
      save: (record) => this.state.saveDraft(record),
    });
    this.#reply = { draft, isShown: !!readers };
    return draft;
  };

  showProgress(callId: string, progress: Json): void {
    const call = this.state.get(`call/${callId}`);
    if (!call || !isOpenCall(call)) return;
    this.progress.set(callId, progress);
    this.readers.publish(progressFrame(call, progress));
  }

  async resultToken(callId: string, ttlMs: number): Promise<string> {
    const { apiKey } = this.platform;
    if (!apiKey) throw new Error("resultToken() needs the secret BELAY_API_KEY to be set.");
    const caller = { id: "webhook", claims: {} };
    const expiresAt = this.clock.now() + ttlMs;
    return signToken({ sessionId: this.#sessionId, callId, caller, scopes: [], expiresAt }, apiKey);
  }

  /** Posts to a parent's or a sub-agent's object, and returns its answer. */
  post(address: string, endpoint: "peer" | "verb", body: unknown): Promise<unknown> {
    const sender = { sessionId: this.#sessionId, placement: this.state.head.placement };
    return this.depth.send((depth) => this.platform.post(address, endpoint, body, { ...sender, depth }));
  }

  sendToPeer(address: string, message: PeerMessage): Promise<PeerAnswer> {
    return this.post(address, "peer", message) as Promise<PeerAnswer>;
  }

  readonly warn: WorkContext["warn"] = (event, fields, error) => logWarning(this.#sessionId, event, fields, error);

  /** Whose the session is, if the agent has a directory. */
  get tenancy(): { tenant?: string; owner?: string } {
    const { tenant = DEFAULT_TENANT, owner } = this.state.head.filing ?? {};
    return this.directory ? { tenant, owner } : {};
  }

  /** Throws a `Refusal` if the agent has no directory. */
  needDirectory(): DirectoryLink {
    if (this.directory) return this.directory;
    throw new Refusal("not_configured", "This needs the directory. Give defineAgent { directory: directory() }.");
  }

  get #sessionId(): string {
    return sessionIdOf(this.state.head);
  }

  #publish(changes: Changes): void {
    if (!changes.head.active) this.#reply = undefined;
    // The turn for a large request is taken while it is prepared, and lasts until its reply has ended.
    const step = changes.head.active?.step.kind;
    if (step !== "prepare" && step !== "request") endTurn(this.address);
    if (changes.wipes) this.transcript.clear();
    this.readers.publishAll(changes);
    for (const frame of changes.frames) {
      if (frame.type === "call.progress") this.progress.delete(frame.callId);
      if ("snapshot" in frame && !isOpen(frame.snapshot)) this.progress.delete(frame.snapshot.id);
      if (frame.type === "call.updated") this.transcript.forgetRound(frame.runId, frame.round);
      if (frame.type === "call.settled") this.transcript.forget(frame.runId);
      if ("seq" in frame) logEvent(this.#sessionId, frame);
    }
    this.#voice.stateChanged();
    this.directory?.stateChanged();
  }

  /** What a reader that has just caught up still lacks: the reply in progress, and each open call's progress. */
  #framesInProgress(): LiveFrame[] {
    const progress = unfinishedCalls(this.state).flatMap((call) => {
      const latest = this.progress.has(call.id) ? this.progress.get(call.id) : call.progress;
      return latest !== undefined && isOpenCall(call) ? progressFrame(call, latest) : [];
    });
    return [...(this.#reply?.isShown ? this.#reply.draft.replay() : []), ...progress];
  }
}

function progressFrame(call: CallRecord, progress: Json): LiveFrame {
  return { type: "call.progress", runId: call.runId, callId: call.id, progress, private: call.private };
}

// What clients see of a session. Each type is followed by its schema, from which the OpenAPI document is made.
import type { JSONValue } from "@ai-sdk/provider";
import type { ModelMessage } from "@ai-sdk/provider-utils";
import * as z from "zod";
import type { Json } from "./json.ts";
import { schemaFor } from "./schema-for.ts";

/** Any JSON. What arrives is parsed JSON already, so only a missing value is left to refuse. */
export const AnyJson = z.unknown().refine((value) => value !== undefined, "Required") as z.ZodType<Json, Json>;

export const Id: z.ZodString = z
  .string()
  .regex(/^[^/\p{Cc}\p{Cs}]{1,200}$/u, "An id is 1 to 200 characters, with no / and no control character");

/** Who sent a run. */
export type Caller = {
  /** The token's subject, or the id that a holder of the API key gave. */
  id: string;
  /** What the token, or the holder of the API key, says about them. */
  claims: Record<string, Json>;
};
/** A caller as a send names one. */
export type SentCaller = {
  /** Handlers and hooks get it as `caller.id`. */
  id: string;
  /**
   * Facts about the caller, which handlers and hooks get as `caller.claims`.
   * @default {}
   */
  claims?: Record<string, Json>;
};
export const Caller: z.ZodType<Caller, SentCaller> = z.strictObject({
  id: Id,
  claims: z.record(z.string(), AnyJson).default({}),
});

type ProviderOptions = Record<string, Record<string, Json>>;
const providerOptions = z.record(z.string(), z.record(z.string(), AnyJson)).optional();
const mediaType = z
  .string()
  .regex(/^( *[\w.+-]+(\/[\w.+*-]+)? *(;[ -~]*)?)?$/, "Expected a media type such as image/png");

/** One part of a message. Once it is stored, inline data reads as a link to the file. */
export type InputPart =
  | {
      /** Text. */
      type: "text";
      /** What the user wrote. */
      text: string;
      /** Passed to the model's provider, by provider name. */
      providerOptions?: ProviderOptions;
    }
  | {
      /** An image. */
      type: "image";
      /** Base64, a data URL or an http(s) URL. */
      image: string;
      /** Such as `image/png`. */
      mediaType?: string;
      /** Passed to the model's provider, by provider name. */
      providerOptions?: ProviderOptions;
    }
  | {
      /** A file, such as a PDF. */
      type: "file";
      /** Base64, a data URL or an http(s) URL. */
      data: string;
      /** Such as `application/pdf`. */
      mediaType: string;
      /** The name under which the model gets the file. */
      filename?: string;
      /** Passed to the model's provider, by provider name. */
      providerOptions?: ProviderOptions;
    };
export const InputPart = schemaFor<InputPart>()(
  z.discriminatedUnion("type", [
    z.strictObject({ type: z.literal("text"), text: z.string(), providerOptions }),
    z.strictObject({ type: z.literal("image"), image: z.string(), mediaType: mediaType.optional(), providerOptions }),
    z.strictObject({
      type: z.literal("file"),
      data: z.string(),
      mediaType,
      filename: z.string().optional(),
      providerOptions,
    }),
  ]),
);

/** The message that starts a run: text, or parts with images and files. */
export type RunInput = string | InputPart[];
export const RunInput: z.ZodType<RunInput, RunInput> = schemaFor<RunInput>()(z.union([z.string(), z.array(InputPart)]));

/** What model requests have used, as their providers reported it. It holds no estimates. */
export type Usage = {
  /** All the tokens of the prompts, cached ones included. */
  inputTokens: number;
  /** All the tokens of the replies, reasoning included. */
  outputTokens: number;
  /** The input tokens that were read from the provider's cache. */
  cachedInputTokens?: number;
  /** The input tokens that were written to the provider's cache. */
  cacheWriteTokens?: number;
  /** The output tokens that were spent on reasoning. */
  reasoningTokens?: number;
  /** In US dollars, if the provider or the agent's `prices` give one. Left out without the `inspect` scope. */
  cost?: number;
  /** False while some request's usage is not known, so that more may have been used. */
  complete: boolean;
};
export const Usage: z.ZodType<Usage, Usage> = schemaFor<Usage>()(
  z.object({
    inputTokens: z.number(),
    outputTokens: z.number(),
    cachedInputTokens: z.number().optional(),
    cacheWriteTokens: z.number().optional(),
    reasoningTokens: z.number().optional(),
    cost: z.number().optional(),
    complete: z.boolean(),
  }),
);

/** What became of the work of a call that was cut short. */
export type Settlement = {
  /**
   * - `pending`: not known yet.
   * - `stopped`: the work no longer runs, though it may have had an effect.
   * - `completed`: it finished anyway.
   * - `unknown`: there is no way to find out.
   */
  state: "pending" | "stopped" | "completed" | "unknown";
  /** The output of work that finished anyway. */
  output?: Json;
  /** With `stopped`: the tool's `verify`, or a person, has found that the work had no effect. */
  effect?: "none";
  /** The id of the caller who settled it, if a person did. */
  by?: string;
};
export const Settlement: z.ZodType<Settlement, Settlement> = schemaFor<Settlement>()(
  z.object({
    state: z.enum(["pending", "stopped", "completed", "unknown"]),
    output: AnyJson.optional(),
    effect: z.literal("none").optional(),
    by: z.string().optional(),
  }),
);

/** One use of a tool by the model. */
export type Call = {
  /** Belay's own id for the call, never the provider's. */
  id: string;
  /** The tool's name. */
  tool: string;
  /** The tool's arguments. Left out of a private call without the `inspect` scope, although this type requires it. */
  input: Json;
  /**
   * - Open: `checking`, `awaiting_approval`, `running` and `waiting`.
   * - Closed with a known outcome: `completed`, `failed`, `denied` and `not_started`.
   * - Cut short, so that it may have taken effect: `cancelled`, `timed_out` and `interrupted`. See `settlement`.
   */
  status:
    | "checking"
    | "awaiting_approval"
    | "running"
    | "waiting"
    | "completed"
    | "failed"
    | "denied"
    | "not_started"
    | "cancelled"
    | "timed_out"
    | "interrupted";
  /** What a completed call returned. */
  output?: Json;
  /** The output, or the settlement's, is only the start of its text or JSON. `getCall` returns all of it. */
  truncated?: true;
  /** Why the call did not complete. */
  error?: string;
  /** The latest progress that the tool reported. */
  progress?: Json;
  /** What a waiting task needs to know before it can go on. Reply with `answer`. */
  question?: Json;
  /** What the agent's `gate` decided. Left out without the `inspect` scope. */
  verdict?: "allow" | "deny" | "ask";
  /** The reason that the gate gave. Left out without the `inspect` scope. */
  verdictReason?: string;
  /** Set if the session's own user may approve or deny this call. */
  approver?: "user";
  /** The decision on a call that needed approval. */
  approval?: {
    /** False if the call was denied. */
    approved: boolean;
    /** Who decided. */
    by: string;
    /** When, as an ISO time. */
    at: string;
    /** The reason that came with the decision. */
    reason?: string;
    /** The model's own input, if the approver changed it. */
    originalInput?: Json;
  };
  /** Set while the call waits for a client to post its result, because its tool has no `execute`. */
  client?: true;
  /** Without the `inspect` scope, a private call has only `id`, `tool`, `status`, `approver`, `background`, `undo.state`, `userMayUndo`, and its settlement's `state` and `effect`. */
  private?: true;
  /** Its tool is marked `readOnly`, so the call has had no effect. */
  readOnly?: true;
  /** What became of the work, if the call was cut short. It can change after the run has ended. */
  settlement?: Settlement;
  /** Its round went on without it. It may stay open after its run has ended. */
  background?: true;
  /** Present if the tool has an `undo` and the call has a known output. */
  undo?: {
    /** `available` until someone asks for it. One that has `failed` can be asked for again. */
    state: "available" | "pending" | "done" | "failed";
    /** The id of the caller who asked for it. */
    by?: string;
    /** Why its last try failed. */
    error?: string;
  };
  /** With `undo`: the session's own user may ask for it. Otherwise that takes the `approve` scope. */
  userMayUndo?: true;
  /** A sub-agent's calls. Their ids work on this session's routes. */
  children?: Call[];
  /**
   * In an event: `children` holds only the calls that changed or are unfinished. Merge them by id into those that you
   * have.
   */
  moreChildren?: true;
};
export const Call: z.ZodType<Call, Call> = schemaFor<Call>()(
  z.object({
    id: z.string(),
    tool: z.string(),
    input: AnyJson,
    status: z.enum([
      "checking",
      "awaiting_approval",
      "running",
      "waiting",
      "completed",
      "failed",
      "denied",
      "not_started",
      "cancelled",
      "timed_out",
      "interrupted",
    ]),
    output: AnyJson.optional(),
    truncated: z.literal(true).optional(),
    error: z.string().optional(),
    progress: AnyJson.optional(),
    question: AnyJson.optional(),
    verdict: z.enum(["allow", "deny", "ask"]).optional(),
    verdictReason: z.string().optional(),
    approver: z.literal("user").optional(),
    approval: z
      .object({
        approved: z.boolean(),
        by: z.string(),
        at: z.string(),
        reason: z.string().optional(),
        originalInput: AnyJson.optional(),
      })
      .optional(),
    client: z.literal(true).optional(),
    private: z.literal(true).optional(),
    readOnly: z.literal(true).optional(),
    settlement: Settlement.optional(),
    background: z.literal(true).optional(),
    undo: z
      .object({
        state: z.enum(["available", "pending", "done", "failed"]),
        by: z.string().optional(),
        error: z.string().optional(),
      })
      .optional(),
    userMayUndo: z.literal(true).optional(),
    get children(): z.ZodOptional<z.ZodArray<z.ZodType<Call, Call>>> {
      return z.array(Call).optional();
    },
    moreChildren: z.literal(true).optional(),
  }),
);

/** A passage of a source that a reply rests on. */
export type Citation = {
  /** The words that are quoted. */
  text?: string;
  /** The passage's first page in a PDF, counted from 1. */
  startPage?: number;
  /** The passage's last page. */
  endPage?: number;
};

/** A page or document that a reply cites. */
export type Source = {
  /** The page's address. A document has none. */
  url?: string;
  /** Its title, if the provider gave one. */
  title?: string;
  /** A document's file name, if it has one. */
  filename?: string;
  /** A document's media type. */
  mediaType?: string;
  /** The passages that the reply cites, if the provider names them. */
  citations?: Citation[];
};
export const Source: z.ZodType<Source, Source> = schemaFor<Source>()(
  z.object({
    url: z.string().optional(),
    title: z.string().optional(),
    filename: z.string().optional(),
    mediaType: z.string().optional(),
    citations: z
      .array(
        z.object({ text: z.string().optional(), startPage: z.number().optional(), endPage: z.number().optional() }),
      )
      .optional(),
  }),
);

/** One reply of the model, with the calls that it made. */
export type Round = {
  /** Its place in the run, counted from 1. */
  number: number;
  /** In a voice conversation, what the user said before this reply. */
  heard?: string;
  /** The reply's text, or "" if it has none. */
  text: string;
  /** The reasoning that the model showed. Left out without the `inspect` scope. */
  reasoning?: string;
  /** The pages and documents that the reply cites. */
  sources?: Source[];
  /** The files that the model made, such as images. */
  files?: {
    /** Where to get the file. */
    url: string;
    /** Such as `image/png`. */
    mediaType: string;
  }[];
  /** The reply's tool calls, in the model's order. */
  calls: Call[];
  /** What the request for this reply used. */
  usage: Usage;
  /** The provider's id for the reply. */
  generationId?: string;
  /** The provider's name, as the AI SDK gives it. */
  provider: string;
  /** The model's id. */
  model: string;
  /** Why the model stopped writing, such as `stop`, `tool-calls` or `length`. */
  finishReason: string;
  /** Milliseconds from the request to the reply's first chunk. */
  timeToFirstChunkMs: number;
  /** Milliseconds that the model spent reasoning. */
  reasoningMs?: number;
  /** Milliseconds from the request to the reply's end. */
  durationMs: number;
};
export const Round = schemaFor<Round>()(
  z.object({
    number: z.number(),
    heard: z.string().optional(),
    text: z.string(),
    reasoning: z.string().optional(),
    sources: z.array(Source).optional(),
    files: z.array(z.object({ url: z.string(), mediaType: z.string() })).optional(),
    calls: z.array(Call),
    usage: Usage,
    generationId: z.string().optional(),
    provider: z.string(),
    model: z.string(),
    finishReason: z.string(),
    timeToFirstChunkMs: z.number(),
    reasoningMs: z.number().optional(),
    durationMs: z.number(),
  }),
);

/** The stop that ended a run. */
export type Cancel = {
  /** Who stopped it. `parent` is the session above a sub-agent, and `newer_run` a send with `ifBusy: "interrupt"`. */
  by: "client" | "tool" | "hook" | "parent" | "newer_run";
  /** Whether it stopped at once, or after its round had finished. */
  when: "now" | "after_round";
  /** The reason that came with the stop. */
  reason?: string;
};
export const Cancel: z.ZodType<Cancel, Cancel> = schemaFor<Cancel>()(
  z.object({
    by: z.enum(["client", "tool", "hook", "parent", "newer_run"]),
    when: z.enum(["now", "after_round"]),
    reason: z.string().optional(),
  }),
);

/** An AI SDK type, narrowed to JSON. A type with `unknown` in it would make its RPC method return `never`. */
export type AsJson<T> = JSONValue extends T
  ? Json
  : T extends URL | ArrayBuffer | Uint8Array
    ? never
    : { [Key in keyof T]: AsJson<T[Key]> };

/** Something that prompts began to leave out during a run. The stored history still has it. */
export type LeftOut = {
  /**
   * - `turns`: all that comes before the entry, and perhaps its first rounds, since the conversation is too long.
   * - `text`: the entry's input or a tool's answer in it, which the provider refused or which is larger than the window.
   * - `file`: one of the entry's files.
   * - `provider_data`: signatures, reasoning and the like from earlier replies.
   */
  what: "turns" | "text" | "file" | "provider_data";
  /** The id of the run or message. */
  entryId?: string;
  /** The file's type. */
  mediaType?: string;
};
export const LeftOut: z.ZodType<LeftOut, LeftOut> = schemaFor<LeftOut>()(
  z.object({
    what: z.enum(["turns", "text", "file", "provider_data"]),
    entryId: z.string().optional(),
    mediaType: z.string().optional(),
  }),
);

/** How a run ended. It is written once, and reads the same for ever. */
export type AgentResult = {
  /** The run's id. */
  runId: string;
  /** Why the run ended. `length` means that the reply reached the model's limit on output. */
  stopReason: "completed" | "cancelled" | "max_rounds" | "budget" | "length" | "error";
  /** The final answer, or "" if there is none. */
  text: string;
  /** Who stopped a cancelled run, and why. */
  cancel?: Cancel;
  /** Why the run failed. */
  error?: {
    /** The kind of failure, such as `agent_error`. */
    code: string;
    /** The cause. Without the `inspect` scope, it is a fixed sentence that does not give the cause. */
    message: string;
  };
  /** The rounds that finished, in order. */
  rounds: Round[];
  /** The last round, if its reply was complete but its calls were cut short. */
  cutOffRound?: Round;
  /** What had arrived of a reply that was cut while it streamed. */
  partialMessage?: {
    /** The text so far. */
    text: string;
    /** The reasoning so far. Left out without the `inspect` scope. */
    reasoning?: string;
  };
  /** The provider's id for the reply that was cut, with which its usage can be looked up. */
  cutOffGenerationId?: string;
  /** What this run's prompts had to leave out, beyond what earlier runs' prompts did. */
  leftOut?: LeftOut[];
  /** For a run that was sent with an `outputSchema`: its answer, parsed and checked. */
  output?: Json;
  /** It was a steering message, and this round of that run was the first to read it. */
  joined?: { runId: string; round: number };
  /** The conversation was handed to a person, so its input was stored and no model was asked. */
  handedOff?: true;
  /** In a voice conversation, the user's last words, if no complete reply followed them. */
  heard?: string;
  /**
   * This run's input and finished rounds, as AI SDK messages. Left out without the `inspect` scope, although this type
   * requires it.
   */
  history: AsJson<ModelMessage>[];
  /** What the run was known to have used when it ended. `Run.usage` also has what was learnt later. */
  usage: Usage;
  /** What the gate's checks cost, in US dollars. Left out without the `inspect` scope, although this type requires it. */
  gateCost: number;
};
export const AgentResult: z.ZodType<AgentResult, AgentResult> = schemaFor<AgentResult>()(
  z.object({
    runId: z.string(),
    stopReason: z.enum(["completed", "cancelled", "max_rounds", "budget", "length", "error"]),
    text: z.string(),
    cancel: Cancel.optional(),
    error: z.object({ code: z.string(), message: z.string() }).optional(),
    rounds: z.array(Round),
    cutOffRound: Round.optional(),
    partialMessage: z.object({ text: z.string(), reasoning: z.string().optional() }).optional(),
    cutOffGenerationId: z.string().optional(),
    leftOut: z.array(LeftOut).optional(),
    output: AnyJson.optional(),
    joined: z.object({ runId: z.string(), round: z.number() }).optional(),
    handedOff: z.literal(true).optional(),
    heard: z.string().optional(),
    history: z.array(z.unknown() as z.ZodType<AsJson<ModelMessage>, AsJson<ModelMessage>>),
    usage: Usage,
    gateCost: z.number(),
  }),
);

/** What someone thought of a run. */
export type Feedback = {
  /** Thumbs up or down. */
  rating: "up" | "down";
  /** What they wrote, if anything. */
  comment?: string;
  /** The id of the caller who gave it. */
  by: string;
  /** When, as an ISO time. */
  at: string;
};
export const Feedback: z.ZodType<Feedback, Feedback> = schemaFor<Feedback>()(
  z.object({ rating: z.enum(["up", "down"]), comment: z.string().optional(), by: z.string(), at: z.string() }),
);

/** A conversation that a person has taken over. */
export type Handoff = {
  /** The id of the caller who handed it off, or `tool` if a handler did. */
  by: string;
  /** When, as an ISO time. */
  at: string;
  /** Why, if they said. */
  reason?: string;
};
export const Handoff: z.ZodType<Handoff, Handoff> = schemaFor<Handoff>()(
  z.object({ by: z.string(), at: z.string(), reason: z.string().optional() }),
);

/** What sent a run that no person sent. The model reads that run's input as a note, and not as the user's words. */
export type Trigger =
  | {
      /** The run is the follow-up to a background call that has closed. */
      type: "call";
      /** That call's id. */
      callId: string;
    }
  | {
      /** A schedule was due. */
      type: "schedule";
      /** The schedule's id. */
      id: string;
      /** The time for which it was due, as an ISO time. */
      dueAt: string;
    };
export const Trigger: z.ZodType<Trigger, Trigger> = schemaFor<Trigger>()(
  z.discriminatedUnion("type", [
    z.object({ type: z.literal("call"), callId: z.string() }),
    z.object({ type: z.literal("schedule"), id: z.string(), dueAt: z.string() }),
  ]),
);

/** One input, and all that the agent does about it. */
export type Run = {
  /** The `runId` that it was sent with, or one that Belay made. */
  id: string;
  /** The `seq` of its `run.queued` event. Reading after `seq - 1` replays the run. */
  seq: number;
  /** Where the run stands. How it ended is in `result.stopReason`. */
  status: "queued" | "running" | "ended";
  /** The message that started it. */
  input: RunInput;
  /** The calls of all its rounds as they stand now, with any settlements that came after its end. */
  calls: Call[];
  /** What it has used so far, with its sub-agents and anything that was learnt after its end. */
  usage: Usage;
  /** How it ended, or null until then. */
  result: AgentResult | null;
  /** When it was sent, as an ISO time. */
  createdAt?: string;
  /** When it ended, as an ISO time. */
  endedAt?: string;
  /** It ended without starting, because it was stopped first or joined another run. It is not an entry of the history. */
  unstarted?: true;
  /** The id of the caller who sent it. */
  callerId?: string;
  /** What it was sent with. It comes from the sender, so it proves nothing. */
  metadata?: Json;
  /** Set if no person sent it. */
  trigger?: Trigger;
  /** The entry that it was sent to replace. */
  replaces?: string;
  /** The ids of the calls on other branches that the model was told of when this run started, oldest first. */
  priorEffects?: string[];
  /** The steering messages that joined it. `round` is the round whose request first read each. */
  steering?: { runId: string; round: number; input: RunInput; metadata?: Json; trigger?: Trigger }[];
  /** The latest feedback on it. */
  feedback?: Feedback;
};
export const Run: z.ZodType<Run, Run> = schemaFor<Run>()(
  z.object({
    id: z.string(),
    seq: z.number(),
    status: z.enum(["queued", "running", "ended"]),
    input: RunInput,
    calls: z.array(Call),
    usage: Usage,
    result: AgentResult.nullable(),
    createdAt: z.string().optional(),
    endedAt: z.string().optional(),
    unstarted: z.literal(true).optional(),
    callerId: z.string().optional(),
    metadata: AnyJson.optional(),
    trigger: Trigger.optional(),
    replaces: z.string().optional(),
    priorEffects: z.array(z.string()).optional(),
    steering: z
      .array(
        z.object({
          runId: z.string(),
          round: z.number(),
          input: RunInput,
          metadata: AnyJson.optional(),
          trigger: Trigger.optional(),
        }),
      )
      .optional(),
    feedback: Feedback.optional(),
  }),
);

/** A session as it stands now. */
export type SessionInfo = {
  /** The session's id. */
  id: string;
  /** The `seq` of its latest event. Read after it to get only what is new. */
  seq: number;
  /** The active run, or null if there is none. */
  run: Run | null;
  /** The runs that wait behind it, in order. */
  queue: Run[];
  /** The background calls that are still open, from runs on every branch. Left out if there are none. */
  backgroundCalls?: Call[];
  /** What all its runs have used, on every branch. */
  usage: Usage;
  /** Set while the conversation is handed to a person. */
  handoff?: Handoff;
  /** Set once the history has a fork or an appended message. Until then, the list of runs holds the whole conversation. */
  historyEdited?: true;
};
export const SessionInfo: z.ZodType<SessionInfo, SessionInfo> = schemaFor<SessionInfo>()(
  z.object({
    id: z.string(),
    seq: z.number(),
    run: Run.nullable(),
    queue: z.array(Run),
    backgroundCalls: z.array(Call).optional(),
    usage: Usage,
    handoff: Handoff.optional(),
    historyEdited: z.literal(true).optional(),
  }),
);

import * as z from "zod";
import type { ErrorBody } from "./errors.ts";
import { Message } from "./history.ts";
import type { Json } from "./json.ts";
import { schemaFor } from "./schema-for.ts";
import { AnyJson } from "./shapes/basics.ts";
import { Call } from "./shapes/call.ts";
import { RunInput } from "./shapes/input.ts";
import { AgentResult } from "./shapes/result.ts";
import { Round } from "./shapes/round.ts";
import { Feedback, Trigger } from "./shapes/run.ts";
import { Handoff } from "./shapes/session.ts";
import { Usage } from "./shapes/usage.ts";

/** The fields of every stored event. */
type Stored = {
  /** Rises with each event of the session. Pass the last one as `after` to resume reading. */
  seq: number;
  /** When it happened, as an ISO time. */
  at: string;
  /** The run that it belongs to. */
  runId: string;
};

type InRound = {
  /** The run that it belongs to. */
  runId: string;
  /** The round's number, counted from 1 in each run. */
  round: number;
};

/** Merges each intersection into one object type, which is what an editor then shows. */
type Flat<Union> = Union extends unknown ? { [Key in keyof Union]: Union[Key] } : never;

/** Something that happened in a session. Events are stored in order, and can be read again from any `seq`. */
export type StoredEvent = Flat<
  | (Stored & {
      /** A run was accepted. This is always its first event. */
      type: "run.queued";
      /** The message that was sent. */
      input: RunInput;
      /** Set if the run is a voice conversation. */
      live?: true;
      /** The id of the caller who sent it. */
      callerId?: string;
      /** What it was sent with. */
      metadata?: Json;
      /** Set if no person sent it. */
      trigger?: Trigger;
      /** The entry that it will start beside. */
      replaces?: string;
    })
  | (Stored & {
      /** The run has left the queue. */
      type: "run.started";
      /** Set if it replaces an entry: the branch now ends in this entry and the run, or with null, in the run alone. */
      parentId?: string | null;
      /** The ids of the calls on other branches that the model is told of. */
      priorEffects?: string[];
    })
  | (Stored & {
      /** Someone has rated the run, or taken their rating back. */
      type: "run.feedback";
      /** The run's feedback as it now stands. */
      feedback: Feedback | null;
    })
  | (Stored & {
      /** A message has become the last entry of the branch. `runId` is empty. */
      type: "message.appended";
      /** The message, with its `id` and `at`. */
      message: Message;
    })
  | (Stored & {
      /** The session has switched to another branch. `runId` is empty. */
      type: "history.selected";
      /** The entry that the branch now ends in. */
      leafId: string;
    })
  | (Stored & {
      /** The conversation has been handed to a person. `runId` is empty. */
      type: "handoff.started";
      /** Who handed it off, when and why. */
      handoff: Handoff;
    })
  | (Stored & {
      /** The conversation has been handed back to the agent. `runId` is empty. */
      type: "handoff.ended";
    })
  | (Stored & {
      /** The directory has something new to learn, such as an owner or a title. `runId` is empty. */
      type: "session.updated";
      /** The new title, if one was set. */
      title?: string;
    })
  | (Stored &
      InRound & {
        /** The user has spoken, in a voice conversation. */
        type: "run.heard";
        /** All that they have said before this round's reply. It replaces the text of an earlier event for the round. */
        text: string;
      })
  | (Stored &
      InRound & {
        /** The model is being asked for a reply. */
        type: "round.started";
      })
  | (Stored &
      InRound & {
        /** The reply was cut: drop its deltas. A retry has no new `round.started`. */
        type: "round.retracted";
      })
  | (Stored &
      InRound &
      Pick<Round, "text" | "reasoning" | "sources" | "files" | "finishReason"> & {
        /** The reply is complete. Deltas are not stored, so this carries all of it for a reader that missed them. */
        type: "round.replied";
      })
  | (Stored &
      InRound & {
        /** A call has opened or changed. */
        type: "call.updated";
        /** The call as it stood then. */
        call: Call;
      })
  | (Stored &
      InRound & {
        /** A call that was cut short has changed, or any call has changed after its `run.ended`. */
        type: "call.settled";
        /** The call as it stood then. One that was not cut short has no `settlement`. */
        call: Call;
      })
  | (Stored & {
      /** A model request's usage was recorded. This can come after `run.ended`. */
      type: "usage.recorded";
      /** Identifies the request. A later event with the same id replaces this one. */
      id: string;
      /** The provider's name, as the AI SDK gives it. */
      provider: string;
      /** The model's id. */
      model: string;
      /** The provider's id for the reply. */
      generationId?: string;
      /** What this one request used. */
      usage: Usage;
      /** While `usage` is incomplete, the tokens and US dollars that budgets add to it. Needs the `inspect` scope. */
      estimate?: { tokens: number; cost: number };
    })
  | (Stored & {
      /** The run has ended. */
      type: "run.ended";
      /** How it ended. */
      result: AgentResult;
    })
>;

type InPart = InRound & {
  /** Tells apart the texts, reasoning and tool inputs of one reply. */
  part: number;
};

/** A frame that is not stored, and so has no `seq`. */
export type LiveFrame = Flat<
  | (InPart & {
      /** More of a reply has arrived. */
      type: "delta";
      /** What the part holds. Without the `inspect` scope, no `reasoning` is sent. */
      kind: "text" | "reasoning" | "tool_input";
      /** Where `text` goes within the part, in UTF-16 units. */
      offset: number;
      /** The new text. */
      text: string;
      /** On `tool_input`, the tool's name. */
      tool?: string;
      /** On `tool_input`, set if the tool is private. Such a frame is sent only with the `inspect` scope. */
      private?: true;
    })
  | (InPart & {
      /** The model has begun to reason. This is sent without the `inspect` scope too. */
      type: "reasoning.started";
    })
  | (InPart & {
      /** The model has stopped reasoning. Every start has its end. */
      type: "reasoning.ended";
    })
  | {
      /** A tool has reported progress. */
      type: "call.progress";
      /** The run that it belongs to. */
      runId: string;
      /** The call that reported it. */
      callId: string;
      /** What the tool reported. */
      progress: Json;
      /** Set if the call is private. Such a frame is sent only with the `inspect` scope. */
      private?: true;
    }
  | {
      /** The session was erased, or the cursor is not one of its own. Forget everything, the cursor too. */
      type: "reset";
    }
>;

const stored = { seq: z.number(), at: z.string(), runId: z.string() };
const inRound = { runId: z.string(), round: z.number() };

export const StoredEvent: z.ZodType<StoredEvent> = schemaFor<StoredEvent>()(
  z.discriminatedUnion("type", [
    z.object({
      type: z.literal("run.queued"),
      ...stored,
      input: RunInput,
      live: z.literal(true).optional(),
      callerId: z.string().optional(),
      metadata: AnyJson.optional(),
      trigger: Trigger.optional(),
      replaces: z.string().optional(),
    }),
    z.object({
      type: z.literal("run.started"),
      ...stored,
      parentId: z.string().nullable().optional(),
      priorEffects: z.array(z.string()).optional(),
    }),
    z.object({ type: z.literal("run.feedback"), ...stored, feedback: Feedback.nullable() }),
    z.object({ type: z.literal("message.appended"), ...stored, message: Message }),
    z.object({ type: z.literal("history.selected"), ...stored, leafId: z.string() }),
    z.object({ type: z.literal("handoff.started"), ...stored, handoff: Handoff }),
    z.object({ type: z.literal("handoff.ended"), ...stored }),
    z.object({ type: z.literal("session.updated"), ...stored, title: z.string().optional() }),
    z.object({ type: z.literal("run.heard"), ...stored, ...inRound, text: z.string() }),
    z.object({ type: z.literal("round.started"), ...stored, ...inRound }),
    z.object({ type: z.literal("round.retracted"), ...stored, ...inRound }),
    z.object({
      type: z.literal("round.replied"),
      ...stored,
      ...inRound,
      ...Round.pick({ text: true, reasoning: true, sources: true, files: true, finishReason: true }).shape,
    }),
    z.object({ type: z.literal("call.updated"), ...stored, ...inRound, call: Call }),
    z.object({ type: z.literal("call.settled"), ...stored, ...inRound, call: Call }),
    z.object({
      type: z.literal("usage.recorded"),
      ...stored,
      id: z.string(),
      provider: z.string(),
      model: z.string(),
      generationId: z.string().optional(),
      usage: Usage,
      estimate: z.object({ tokens: z.number(), cost: z.number() }).optional(),
    }),
    z.object({ type: z.literal("run.ended"), ...stored, result: AgentResult }),
  ]),
);

export const LiveFrame: z.ZodType<LiveFrame> = schemaFor<LiveFrame>()(
  z.discriminatedUnion("type", [
    z.object({
      type: z.literal("delta"),
      ...inRound,
      part: z.number(),
      kind: z.enum(["text", "reasoning", "tool_input"]),
      offset: z.number(),
      text: z.string(),
      tool: z.string().optional(),
      private: z.literal(true).optional(),
    }),
    z.object({ type: z.literal("reasoning.started"), ...inRound, part: z.number() }),
    z.object({ type: z.literal("reasoning.ended"), ...inRound, part: z.number() }),
    z.object({
      type: z.literal("call.progress"),
      runId: z.string(),
      callId: z.string(),
      progress: AnyJson,
      private: z.literal(true).optional(),
    }),
    z.object({ type: z.literal("reset") }),
  ]),
);

/** Anything that a reader of a session is sent. Ignore types and fields that you do not know. */
export type Frame = StoredEvent | LiveFrame;
export type EventOf<Type extends StoredEvent["type"]> = Extract<StoredEvent, { type: Type }>;

/** The answer to a command sent on a socket. `id` is null when the message was too broken to have one. */
export type SocketAnswer =
  | { type: "ack"; id: string | number | null; result: unknown }
  | { type: "error"; id: string | number | null; error: ErrorBody };

/** Why the server closes a socket. After `expired` and `behind`, a reader should come straight back with its cursor. */
export const CLOSE = { expired: 4401, behind: 4408, dropped: 4429, refused: 4409 } as const;

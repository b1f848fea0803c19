// The bodies and queries that clients send.
import * as z from "zod";
import type { Json } from "./json.ts";
import { OutputSchema } from "./output-schema.ts";
import { schemaFor } from "./schema-for.ts";
import { Metadata, NotBlankInput, type SentPart } from "./sent-input.ts";
import { AnyJson, Caller, Id, type SentCaller } from "./shapes/basics.ts";

/** Starts a run. */
export type SendBody = {
  /** The user's message: text, or parts with images and files. It must not be empty. */
  input: string | SentPart[];
  /**
   * Makes the send safe to repeat: the same input answers with the same run, and another input is a 409.
   * @default A new id
   */
  runId?: string;
  /**
   * What to do if a run is active: wait behind it, be refused with a 409, stop it, or join it just before its next
   * model request. `interrupt` needs the `stop` scope. `steer` joins only a run of the same caller, and otherwise waits.
   * @default "queue"
   */
  ifBusy?: "queue" | "reject" | "interrupt" | "steer";
  /**
   * Who the run is sent for. Only the API key and RPC may name a caller.
   * @default The token's subject and claims, or `{ id: "key" }`
   */
  caller?: SentCaller;
  /** Any JSON of the app's own, up to 16 KiB. The run keeps it, and hooks and handlers get it. */
  metadata?: Json;
  /**
   * The id of a run that has started, or of a user's message. The new run starts beside it, as another version of it.
   * Without the `operate` scope it must be the caller's own.
   */
  replaces?: string;
  /** A JSON Schema that the answer must fit. The answer is then in `result.output`. Needs the `operate` scope. */
  outputSchema?: Record<string, Json>;
  /**
   * A W3C `traceparent`, which becomes the parent of the run's span if the agent is traced. An invalid one is ignored.
   * @default The request's `traceparent` header
   */
  traceparent?: string;
};

/** A send that asks for another answer to the input of the entry that it replaces. */
export type RegenerateBody = Omit<SendBody, "input" | "replaces"> & {
  /** The id of a run that has started, or of a user's message. */
  replaces: string;
  input?: undefined;
};

export const SendBody = z
  .strictObject({
    input: NotBlankInput.optional(),
    runId: Id.optional(),
    ifBusy: z.enum(["queue", "reject", "interrupt", "steer"]).optional(),
    caller: Caller.optional(),
    metadata: Metadata.optional(),
    replaces: Id.optional(),
    outputSchema: OutputSchema.optional(),
    traceparent: z.string().optional(),
  })
  .refine(({ input, replaces }) => (input ?? replaces) !== undefined, {
    path: ["input"],
    error: "Expected a string or an array of content parts",
  })
  .refine(({ ifBusy, replaces, outputSchema }) => ifBusy !== "steer" || (replaces ?? outputSchema) === undefined, {
    path: ["ifBusy"],
    error: "A steering message can have neither replaces nor outputSchema",
  })
  // The OpenAPI document cannot see into a refinement.
  .meta({ anyOf: [{ required: ["input"] }, { required: ["replaces"] }] });

/** Stops runs. */
export type AbortBody = {
  /**
   * The run to stop.
   * @default The active run and every queued one
   */
  runId?: string;
  /**
   * Whether to stop at once, or to let the current round finish.
   * @default "now"
   */
  when?: "now" | "after_round";
  /** Why, in at most 2,000 characters. It is stored as `result.cancel.reason`. */
  reason?: string;
  /**
   * Also undoes those of the run's calls that the caller may undo, latest first. It needs `runId`, and works on a run
   * that has ended too.
   * @default false
   */
  undo?: boolean;
  /**
   * The `seq` of the last event that the user had seen on pressing Stop. If the reply has been retracted since, as it is
   * by a restart, the result keeps the text that they read and not the new try's.
   * @default The result keeps the latest try's text
   */
  lastSeq?: number;
};
export const AbortBody = schemaFor<AbortBody>()(
  z
    .strictObject({
      runId: Id.optional(),
      when: z.enum(["now", "after_round"]).optional(),
      reason: z.string().max(2000).optional(),
      undo: z.boolean().optional(),
      lastSeq: z.int().min(0).optional(),
    })
    .refine(({ runId, undo }) => !undo || runId !== undefined, { path: ["runId"], error: "Required with undo" }),
);

/** Approves or denies a call. */
export type DecideBody = {
  /**
   * `true`, or a word such as "yes", approves the call. `false` or any other text denies it, and the model reads that
   * text as the reason.
   */
  decision: boolean | string;
  /** With an approval, replaces the model's input. It must fit the tool's schema, and goes through the gate again. */
  input?: Json;
  /** The input that the approver saw. If the call now waits with another, an approval fails with `input_changed`. */
  shownInput?: Json;
  /**
   * Who decided, for the call's record. Only the API key and RPC may name someone.
   * @default The caller's id
   */
  by?: string;
};
export const DecideBody = schemaFor<DecideBody>()(
  z.strictObject({
    decision: z.union([z.boolean(), z.string().max(10_000)], "Expected true, false or a string"),
    input: AnyJson.optional(),
    shownInput: AnyJson.optional(),
    by: Id.optional(),
  }),
);

/** The result of a call that waits for one. Give either `output` or `error`. */
export type ResultBody = {
  /** Completes the call with this output. */
  output?: Json;
  /** Fails the call with this text. */
  error?: string;
};
export const ResultBody = schemaFor<ResultBody>()(
  z
    .strictObject({ output: AnyJson.optional(), error: z.string().optional() })
    .refine((body) => (body.output === undefined) !== (body.error === undefined), "Give either output or error"),
);

/** What a person has found out about a call. Give either `output` or `effect`. */
export type SettlementBody = {
  /** The work was done, and this is its output. */
  output?: Json;
  /** The work had no effect. */
  effect?: "none";
};
export const SettlementBody = schemaFor<SettlementBody>()(
  z
    .strictObject({ output: AnyJson.optional(), effect: z.literal("none").optional() })
    .refine((body) => (body.output === undefined) !== (body.effect === undefined), "Give either output or effect"),
);

/** Answers a task's `question`. */
export type AnswerBody = {
  /** The task's next poll gets this as `answer`. */
  answer: Json;
};
export const AnswerBody = schemaFor<AnswerBody>()(z.strictObject({ answer: AnyJson }));

/** Asks for one page of runs, newest first. */
export type ListQuery = {
  /**
   * A run's id. Only older runs are listed.
   * @default The list starts with the newest run
   */
  before?: string;
  /**
   * The most runs in the page, up to 100.
   * @default 20
   */
  limit?: number;
};
export const ListQuery = schemaFor<ListQuery>()(
  z.strictObject({ before: Id.optional(), limit: z.int().min(1).optional() }),
);

/** The query of `GET /history`. */
export type HistoryQuery = {
  /** The id of the oldest entry that was already read. */
  before?: string;
  /**
   * How many entries, 100 at most.
   * @default 20
   */
  limit?: number;
};

/** The query of `GET /messages`. */
export type MessagesQuery = {
  /** The id of the newest message that was already read. */
  after?: string;
  /**
   * How many messages, 1,000 at most. A page holds more rather than part a call from its result.
   * @default 100
   */
  limit?: number;
};
export const MessagesQuery = schemaFor<MessagesQuery>()(
  z.strictObject({ after: Id.optional(), limit: z.int().min(1).optional() }),
);

/** The body of `POST /history/select`. */
export type SelectBody = {
  /** Any entry. The newest entry at or below it becomes the end of the branch. */
  id: string;
};
export const SelectBody = schemaFor<SelectBody>()(z.strictObject({ id: Id }));

/** The body of `PUT /runs/:runId/feedback`. */
export type FeedbackBody = {
  /** Thumbs up or down, or null to remove the feedback. */
  rating: "up" | "down" | null;
  /** Up to 10,000 characters. */
  comment?: string;
};
export const FeedbackBody = schemaFor<FeedbackBody>()(
  z.strictObject({ rating: z.enum(["up", "down"]).nullable(), comment: z.string().max(10_000).optional() }),
);

/** The body of `POST /handoff`. */
export type HandoffBody = {
  /** Why a person is needed. Everyone who can read the session sees it. */
  reason?: string;
};
export const HandoffBody = schemaFor<HandoffBody>()(z.strictObject({ reason: z.string().max(2000).optional() }));

/** The query of `DELETE /`. */
export type DestroyQuery = {
  /**
   * Also closes the session's id for good: every later write is a 410.
   * @default false
   */
  forever?: boolean;
};

import * as z from "zod";
import type { Json } from "../json.ts";
import { schemaFor } from "../schema-for.ts";
import { AnyJson } from "./basics.ts";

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
  /** With `stopped`: the tool's `verify` or a person has found that the work had no effect, or it lacked a login. */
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
  /** With `failed`: the call failed before it could start, such as for a bad input, and so has had no effect. */
  unstarted?: true;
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
    unstarted: z.literal(true).optional(),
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

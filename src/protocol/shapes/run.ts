import * as z from "zod";
import type { Json } from "../json.ts";
import { schemaFor } from "../schema-for.ts";
import { AnyJson } from "./basics.ts";
import { RunInput } from "./input.ts";
import { Usage } from "./usage.ts";
import { Call } from "./call.ts";
import { AgentResult, Cancel } from "./result.ts";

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
  /** A stop that waits for the current round to finish. No event announces it. */
  pendingStop?: Cancel;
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
    pendingStop: Cancel.optional(),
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

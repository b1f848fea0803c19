import * as z from "zod";
import { schemaFor } from "../schema-for.ts";
import { Usage } from "./usage.ts";
import { Call } from "./call.ts";
import { Run } from "./run.ts";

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
  /** The largest request that it takes from this caller: `limits.requestBytes`, or the room that a guest has left. */
  maxRequestBytes?: number;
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
    maxRequestBytes: z.number().optional(),
  }),
);

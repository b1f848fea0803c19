// Creating, listing and naming a tenant's sessions.
import * as z from "zod";
import { schemaFor } from "../schema-for.ts";
import { PathId } from "../shapes/basics.ts";
import { Usage } from "../shapes/usage.ts";

export const SessionState = z.enum(["idle", "running", "awaiting_approval", "handed_off"]);
export const StopReason = z.enum(["completed", "cancelled", "max_rounds", "budget", "length", "error"]);

/** A session as a list shows it. */
export type Summary = {
  /** The session's id. */
  id: string;
  /** The customer of the app that it belongs to. */
  tenant: string;
  /** The user that it belongs to. A session that was filed under `default` has none. */
  owner?: string;
  /** The title that someone set, or else the start of the first input. It is empty until there is either. */
  title: string;
  /** When it began, as an ISO time. */
  createdAt: string;
  /** When it last changed, as an ISO time. */
  updatedAt: string;
  /** What all its runs have used. */
  usage: Usage;
  /** How the last run that started has ended. */
  lastStopReason?: "completed" | "cancelled" | "max_rounds" | "budget" | "length" | "error";
  /**
   * The first of these that holds:
   * - `handed_off`: a person has taken over.
   * - `awaiting_approval`: a call waits for a decision, perhaps in the background or in a sub-agent.
   * - `running`: a run is active, or a background call is open.
   * - `idle`: nothing is going on.
   */
  state: "idle" | "running" | "awaiting_approval" | "handed_off";
};
export const Summary: z.ZodType<Summary, Summary> = schemaFor<Summary>()(
  z.object({
    id: z.string(),
    tenant: z.string(),
    owner: z.string().optional(),
    title: z.string(),
    createdAt: z.string(),
    updatedAt: z.string(),
    usage: Usage,
    lastStopReason: StopReason.optional(),
    state: SessionState,
  }),
);

/** Which page to read. */
export type PageQuery = {
  /** The `cursor` of the page before, read with the same filters. */
  cursor?: string;
  /** The most items on the page. */
  limit?: number;
};

/** Which sessions to list. A session must pass every filter that is given. */
export type SessionsQuery = PageQuery & {
  /** The tenant whose sessions to list. The API key must name one, and a token lists its own. */
  tenant?: string;
  /** Only the session with this id. */
  id?: string;
  /** Text that the title, an input or a reply contains, whatever its case. */
  q?: string;
  /** Only sessions in this state. */
  state?: Summary["state"];
  /** Only sessions whose last run ended in this way. */
  stopReason?: Summary["lastStopReason"];
  /** Only this owner's sessions. */
  owner?: string;
  /** Only sessions that have changed since this ISO time. */
  since?: string;
};

/** A page of sessions, latest first. */
export type SessionsPage = {
  /** A search may find fewer than `limit`, or none, and still have more to search. */
  sessions: Summary[];
  /** Set if there may be more. Pass it to get the next page. */
  cursor?: string;
};
export const SessionsPage = schemaFor<SessionsPage>()(
  z.object({ sessions: z.array(Summary), cursor: z.string().optional() }),
);

const Title = z.string().trim().min(1, "Must not be blank").max(200);

/** Names a session. */
export type TitleBody = {
  /** 1 to 200 characters. */
  title: string;
};
export const TitleBody = schemaFor<TitleBody>()(z.strictObject({ title: Title }));

/** Says whose a session is. */
export type OwnerBody = {
  /** A customer of the app. */
  tenant: string;
  /** One of that customer's users. */
  owner: string;
};
export const OwnerBody = schemaFor<OwnerBody>()(z.strictObject({ tenant: PathId, owner: PathId }));

/** Creates a session. An owner's token gives only the title. The API key must also give `tenant` and `owner`. */
export type CreateSessionBody = {
  /** 1 to 200 characters. Without one, the start of the first input is the title. */
  title?: string;
  /** A customer of the app. */
  tenant?: string;
  /** One of that customer's users. */
  owner?: string;
  /**
   * The session's id, which only the API key may choose.
   * @default A random one
   */
  id?: string;
};
export const CreateSessionBody = schemaFor<CreateSessionBody>()(
  z.strictObject({
    title: Title.optional(),
    tenant: PathId.optional(),
    owner: PathId.optional(),
    id: PathId.optional(),
  }),
);

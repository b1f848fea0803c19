import type { Json } from "../protocol/json.ts";
import type { Schedule, ScheduleBody } from "../protocol/schedules.ts";
import type { Caller } from "../protocol/shapes/basics.ts";

/** The last argument of every hook. */
export interface HookContext {
  /** Fires when this work is no longer wanted, as after a stop or a timeout. Pass it on to `fetch`. */
  signal: AbortSignal;
  /** The run that this work belongs to. In a sub-agent, it is the id of the parent's call. */
  runId: string;
  /** The session's id. In a sub-agent, it is that of the session at the top. */
  sessionId: string;
  /** What `setContext` stored, if anything. */
  context: Json | undefined;
  /** Who sent the run. */
  caller: Caller;
  /** What the run was sent with. It comes from the sender, so it proves nothing. */
  metadata?: Json;
  /**
   * The W3C `traceparent` of the call's span, or of the run's if this work is for no call. Send it as a header, and the
   * service's spans join the trace. Absent unless the agent has a `tracing` setting.
   */
  traceparent?: string;
  /** Ends the run as `cancelled` once its current round has finished. */
  cancelRun: (reason?: string) => void;
}

/** The second argument of every handler. */
export interface ToolInvocation extends HookContext {
  /** The call's id, as routes and events have it. */
  callId: string;
  /**
   * The same for every start of this call and for its `verify`, and never used for another call. Its `undo` gets a key
   * of its own. Give it to a service that drops repeats.
   */
  idempotencyKey: string;
  /** In `poll`, the answer to the task's `question`. It is given until a poll that got it has returned. */
  answer?: Json;
  /** Shows readers how far the work has come. The value may be any JSON. */
  progress: (value: unknown) => void;
  /** Hands the conversation to a person. The run ends as `cancelled` once its current round has finished. */
  handOff: (reason?: string) => void;
  /**
   * Has a run sent later for this call's caller, as `PUT /schedules/:id` does. It rejects if another caller's schedule
   * has the id, in a sub-agent, and once the session has been erased.
   */
  schedule: (
    schedule: ScheduleBody & {
      /**
       * Setting a schedule with the same id replaces it.
       * @default The call's id, so a call that starts again sets no second schedule
       */
      id?: string;
    },
  ) => Promise<Schedule>;
  /** Removes one of this caller's schedules, and says whether there was one. It rejects once the session is erased. */
  unschedule: (id: string) => Promise<boolean>;
  /** Makes a token for a webhook. It opens only this call's result route, until a week after the call's timeout. */
  resultToken: () => Promise<string>;
}

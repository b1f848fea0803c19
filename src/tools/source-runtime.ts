// What passes between the runtime and its own tool sources. The keys are symbols, since a user's source has none of it.
import type { Json } from "../protocol/json.ts";
import type { OwnerLogins } from "./logins.ts";

export const RUNTIME: unique symbol = Symbol("runtime");
export const END_SESSION: unique symbol = Symbol("endSession");
export const POLL_MS: unique symbol = Symbol("pollMs");

/** A word for the log, which never holds an error's text. */
export type SourceFailureReason =
  | "unauthorized"
  | "http"
  | "timeout"
  | "unreachable"
  | "refused"
  | "invalid_answer"
  | "invalid_headers"
  | "invalid_tool"
  | "no_directory"
  | "no_login_key"
  | "no_owner"
  | "login_unavailable"
  | "insecure_address"
  | "oauth"
  | "threw";

export class SourceError extends Error {
  override readonly name = "SourceError";
  readonly reason: SourceFailureReason;
  readonly status: number | undefined;

  constructor(message: string, reason: SourceFailureReason, status?: number) {
    super(message);
    this.reason = reason;
    this.status = status;
  }
}

/**
 * `current` is the source's session from now on, and so is a `replacement`, which follows one that the server has lost.
 * A `spare` is not needed after all.
 */
export type SessionRole = "current" | "replacement" | "spare";

/** What a source finds on its hook. */
export interface SourceRuntime {
  /** The source has opened a session on its server, which the runtime must end in time. `handle` is what that needs. */
  sessionOpened: (key: string, handle: Json, role: SessionRole) => void;
  knowsSession: (key: string) => boolean;
  /** Passes on what the server says about using its tools. */
  instruct: (text: string) => void;
  /** Logs a failure that does not cost the source all its tools. */
  warn: (error: unknown) => void;
  /** Present if the agent has a directory. */
  logins?: OwnerLogins;
}

export interface WithRuntime {
  [RUNTIME]?: SourceRuntime;
}

export interface SessionHolder {
  /** Ends a session on the source's server. A throw is retried. */
  [END_SESSION]?: (handle: Json, signal: AbortSignal, logins?: OwnerLogins) => Promise<void>;
}

export interface SlowPoller {
  /** The time that the poll of this handle has beyond `stepMs`, for a poll that does the work itself. */
  [POLL_MS]?: (handle: Json | undefined) => number;
}

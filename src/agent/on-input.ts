import type { Json } from "../protocol/json.ts";
import type { Caller } from "../protocol/shapes/basics.ts";
import type { RunInput } from "../protocol/shapes/input.ts";
import type { Awaitable } from "../tools/tool.ts";

/** The second argument of `onInput`. No run exists yet. */
export interface InputContext<Env> {
  /** The Worker's bindings. */
  env: Env;
  /** The session's id. */
  sessionId: string;
  /** The session's tenant, if the agent has a directory. It is `default` until the session is given an owner. */
  tenant?: string;
  /** The user whose session it is, if it has been given one. */
  owner?: string;
  /** What `setContext` stored, if anything. */
  context: Json | undefined;
  /** Who sends the input. */
  caller: Caller;
  /** What the sender attached. It comes from the sender, so it proves nothing. */
  metadata: Json | undefined;
  /** Fires after 30 seconds, or when the session is erased. */
  signal: AbortSignal;
}

/** Returns nothing to take the input as it is, `{ input }` to store another in its place, or `{ refuse }` with a reason. */
export type OnInput<Env> = (
  input: RunInput,
  hook: InputContext<Env>,
) => Awaitable<{ input: RunInput; refuse?: undefined } | { refuse: string } | null | undefined | void>;

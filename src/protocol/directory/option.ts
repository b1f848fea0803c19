import { isRecord } from "../json.ts";
import type { Rule } from "../options.ts";

// Symbols, since neither part of the option is for users.
export const LINK: unique symbol = Symbol("link");
export const API: unique symbol = Symbol("api");

/**
 * What `directory()` from `belay-agents/directory` returns. It carries the directory's code, so that other agents need
 * not bundle it.
 */
export interface DirectoryOption {
  /** For the runtime alone. */
  readonly [LINK]: (session: never) => object;
  /** For `createWorker` alone. */
  readonly [API]: object;
}

/** The tenant of a session that has not been given one. */
export const DEFAULT_TENANT = "default";

export const DIRECTORY_RULE: Rule = {
  expected: "what directory() from belay-agents/directory returns",
  accepts: (option) => isRecord(option) && LINK in option,
};

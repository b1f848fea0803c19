import { dig } from "../json.ts";
import type { Rule } from "../options.ts";

/**
 * What `directory()` from `belay-agents/directory` returns. It carries the directory's code, so that other agents need
 * not bundle it.
 */
export interface DirectoryOption {
  /** For the runtime alone. */
  readonly link: (session: never) => object;
  /** For `createWorker` alone. */
  readonly api: object;
}

/** The tenant of a session that has not been given one. */
export const DEFAULT_TENANT = "default";

export const DIRECTORY_RULE: Rule = {
  expected: "what directory() from belay-agents/directory returns",
  accepts: (option) => typeof dig(option, "link") === "function",
};

import type { Books } from "./books.ts";

/** The bindings of wrangler.toml, and the settings that .dev.vars.example describes. */
export interface Env {
  SESSION: DurableObjectNamespace;
  DIRECTORY: DurableObjectNamespace;
  BOOKS: DurableObjectNamespace<Books>;
  BELAY_API_KEY?: string;
  AI?: Ai;
  OPENAI_API_KEY?: string;
  ANTHROPIC_API_KEY?: string;
  MODEL_BASE_URL?: string;
  MODEL_API_KEY?: string;
  MODEL?: string;
  REALTIME_MODEL?: string;
  GUESTS?: string;
}

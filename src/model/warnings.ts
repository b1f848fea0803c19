import { dig } from "../protocol/json.ts";

/** What may be logged of a provider's warning. Its `message` and `details` can quote the prompt, and are left out. */
export interface Warning {
  type: string;
  /** The setting or feature that it is about. */
  feature?: string;
}

const TYPES = ["unsupported", "compatibility", "deprecated"];
const MAX_WARNINGS = 10;

export function loggableWarnings(given: unknown): Warning[] {
  const warnings = (Array.isArray(given) ? given : []).map((warning: unknown): Warning => {
    const name = dig(warning, "feature") ?? dig(warning, "setting");
    // What follows a colon or a quote is a value, such as a file's type.
    const feature = typeof name === "string" ? /^[\w .-]{1,60}/.exec(name)?.[0].trim() : undefined;
    return { type: TYPES.find((type) => type === dig(warning, "type")) ?? "other", feature };
  });
  const distinct = new Map(warnings.map((warning) => [JSON.stringify(warning), warning]));
  return [...distinct.values()].slice(0, MAX_WARNINGS);
}

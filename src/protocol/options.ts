// Checks the options that an app's code gives. Types do not catch a mistake in JavaScript, a spread or a factory's
// return value, and an ignored option can leave a tool unguarded.
import { isRecord } from "./json.ts";
import { isNearMiss } from "./near-miss.ts";

/** What one option may hold, besides `undefined`. */
export interface Rule {
  /** Completes the sentence "Expected ...". */
  expected: string;
  accepts: (value: unknown) => boolean;
  /** Also allows `null`, `false` and `""`, which `condition && value` leaves behind. */
  mayBeOff?: boolean;
  /** The rules of the options inside this one. */
  inner?: Record<string, Rule>;
  /** What other libraries call this option. */
  aliases?: string[];
}

/** A rule for every option, so that a new option does not compile until it has one. */
export type Rules<Options> = Record<keyof Options, Rule>;

export const ANYTHING: Rule = { expected: "anything", accepts: () => true };
export const BOOLEAN: Rule = { expected: "true or false", accepts: (value) => typeof value === "boolean" };
export const STRING: Rule = { expected: "a string", accepts: (value) => typeof value === "string" };
export const FUNCTION: Rule = { expected: "a function", accepts: (value) => typeof value === "function" };
export const POSITIVE: Rule = {
  expected: "a number above 0",
  accepts: (value) => typeof value === "number" && value > 0,
};
export const NOT_NEGATIVE: Rule = {
  expected: "a number, 0 or more",
  accepts: (value) => typeof value === "number" && value >= 0,
};
export const OBJECT: Rule = {
  expected: "an object",
  accepts: (value) => isRecord(value) && !(Symbol.iterator in value) && !(value instanceof Promise),
};
export const STRINGS: Rule = {
  expected: "an array of strings",
  accepts: (value) => Array.isArray(value) && value.every(STRING.accepts),
};

export function either(first: Rule, second: Rule): Rule {
  return {
    expected: `${first.expected}, or ${second.expected}`,
    accepts: (value) => first.accepts(value) || second.accepts(value),
  };
}

export function orOff(rule: Rule): Rule {
  return { ...rule, mayBeOff: true };
}

export function objectOf(inner: Record<string, Rule>): Rule {
  return { ...OBJECT, inner };
}

/**
 * Throws an error that names the first option that is misspelt or has the wrong type. Keys that resemble no option are
 * the app's own, and are left alone. `prefix` goes before each name in the message.
 */
export function checkOptions(options: unknown, rules: Record<string, Rule>, prefix = ""): void {
  if (!isRecord(options) || !OBJECT.accepts(options)) throw new TypeError(`${prefix}Expected an object of options.`);
  for (const key of Object.keys(options)) {
    const meant = Object.hasOwn(rules, key) ? undefined : intendedName(key, options[key], rules);
    if (meant) throw new TypeError(`${prefix}${key}: There is no such option. Did you mean "${meant}"?`);
  }
  for (const [name, rule] of Object.entries(rules)) {
    const value = options[name];
    if (value === undefined || (rule.mayBeOff && (value === null || value === false || value === ""))) continue;
    // The value stays out of the message, since it may be a secret.
    if (!rule.accepts(value)) throw new TypeError(`${prefix}${name}: Expected ${rule.expected}.`);
    if (rule.inner) checkOptions(value, rule.inner, `${prefix}${name}.`);
  }
}

function intendedName(key: string, value: unknown, rules: Record<string, Rule>): string | undefined {
  const near = Object.entries(rules).filter(([name, { accepts, aliases = [] }]) =>
    [name, ...aliases].some((spelling) => isNearMiss(key, spelling, accepts(value))),
  );
  return (near.find(([, rule]) => rule.accepts(value)) ?? near[0])?.[0];
}

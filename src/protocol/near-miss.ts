// Tells a misspelt option from a key of the app's own.

/** In letters. Few ordinary words are one edit from a name this long. */
const LONG_NAME = 9;

/**
 * Whether `key` was probably meant to be `name`. Case, separators, a plural and a unit of time are always overlooked.
 * Typos need more evidence, since a short name is one edit from many ordinary words (`mode` from `model`, `pool` from
 * `poll`): one is allowed for a long name, and one more if the first letter agrees and the value suits the option.
 */
export function isNearMiss(key: string, name: string, valueSuits: boolean): boolean {
  if (/^[_$]/.test(key)) return false;
  const [given, known] = [lettersOf(key), lettersOf(name)];
  if (stemOf(given) === stemOf(known)) return true;
  const edits = Number(known.length >= LONG_NAME) + Number(valueSuits && given[0] === known[0]);
  return isWithinEdits(given, known, edits);
}

function lettersOf(name: string): string {
  return name.toLowerCase().replace(/[\s_-]/g, "");
}

/** The name without its plural or its unit of time. */
function stemOf(letters: string): string {
  return letters.replace(/(?:(?:milli)?seconds|millis|secs?|minutes|ms|s)$/, "");
}

/** An edit adds, drops or changes a letter, or swaps two neighbours. */
function isWithinEdits(a: string, b: string, edits: number): boolean {
  if (a === b) return true;
  if (edits === 0 || Math.abs(a.length - b.length) > edits) return false;
  const rest = (fromA: number, fromB: number, left = edits - 1): boolean =>
    isWithinEdits(a.slice(fromA), b.slice(fromB), left);
  if (a[0] === b[0]) return rest(1, 1, edits);
  return rest(1, 0) || rest(0, 1) || rest(1, 1) || (a[0] === b[1] && a[1] === b[0] && rest(2, 2));
}

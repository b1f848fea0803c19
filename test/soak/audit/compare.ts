import { isDeepStrictEqual } from "node:util";

const MAX_CHARS = 300;

/** Yields a sentence if the two differ. Of two lists, it shows the first items that do. */
export function* compare(what: string, actual: unknown, expected: unknown): Generator<string> {
  if (isDeepStrictEqual(actual, expected)) return;
  if (Array.isArray(actual) && Array.isArray(expected)) {
    const index = (actual.length > expected.length ? actual : expected).findIndex(
      (_, at) => !isDeepStrictEqual(actual[at], expected[at]),
    );
    return yield* compare(`${what}, at item ${index},`, actual[index], expected[index]);
  }
  const show = (value: unknown) => JSON.stringify(value ?? null).slice(0, MAX_CHARS);
  yield `${what} is ${show(actual)}, and should be ${show(expected)}.`;
}

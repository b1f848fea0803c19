// Special cases of Workers AI's package.

/** The package reports a stream with nothing in it as an ordinary stop. */
export function hidesEmptyStream(provider: string): boolean {
  return provider.startsWith("workersai");
}

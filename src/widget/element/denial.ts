/** The server reads a lone word such as "ok" as approval. In quotes it is a reason like any other. */
export function denial(reason: string): string | false {
  return /^[a-z]+\P{L}*$/iu.test(reason) ? `“${reason}”` : reason || false;
}

/** Whether a typed number, such as a long id, would become another when it is read. */
export function wouldRound(typed: string): boolean {
  return digitsOf(typed) !== digitsOf(String(Number(typed)));
}

/** A number's significant digits, which are the same in 1.50 and 15e-1. */
function digitsOf(number: string): string {
  return number.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");
}

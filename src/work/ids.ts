const ID_CHARACTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

/** About 119 random bits, in letters and digits alone, which every provider takes. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint16Array(20)), (value) => ID_CHARACTERS[value % 62]).join("");
}

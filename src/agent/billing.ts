import type { AgentOptions } from "./options.ts";

/** A limit that is `NaN` or misspelt would switch a budget off unnoticed, so any unknown key is refused here. */
export function checkBilling({ budget = {}, prices = {} }: AgentOptions): void {
  checkKeys("budget", budget, ["run", "session"]);
  for (const span of ["run", "session"] as const) {
    const { [span]: allowance = {} } = budget;
    checkKeys(`budget.${span}`, allowance, ["tokens", "cost"]);
    for (const [name, limit] of Object.entries(allowance)) {
      if (limit !== undefined) checkAmount(`budget.${span}.${name}`, limit);
    }
  }
  for (const [model, price] of Object.entries(prices)) {
    checkKeys(`prices.${model}`, price, ["input", "output", "cachedInput", "cacheWrite"]);
    const { input, output, cachedInput = input, cacheWrite = input } = price;
    for (const [name, dollars] of Object.entries({ input, output, cachedInput, cacheWrite })) {
      checkAmount(`prices.${model}.${name}`, dollars);
      // Costs are stored as JSON, which has no infinity.
      if (dollars === Infinity) throw new Error(`prices.${model}.${name}: Expected a finite number.`);
    }
  }
}

function checkKeys(path: string, value: unknown, known: string[]): void {
  const expected = `${path}: Expected { ${known.join(", ")} }`;
  if (typeof value !== "object" || !value) throw new Error(`${expected}.`);
  const unknown = Object.keys(value).find((key) => !known.includes(key));
  if (unknown !== undefined) throw new Error(`${expected}. There is no option "${unknown}".`);
}

function checkAmount(path: string, value: unknown): void {
  if (!(typeof value === "number" && value >= 0)) throw new Error(`${path}: Expected a number, 0 or more.`);
}

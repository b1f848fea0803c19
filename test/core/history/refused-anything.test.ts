// Seeded conversations with a provider that has every rule at once, and never says which one a prompt broke.
import { expect, test } from "vitest";
import { Random } from "../../sim/random.ts";
import { pdf, png, saying, startStrict, status } from "./strict-model.ts";

const BAD = png("bad");
const LIMIT = 6000;
const breaksRule = (json: string) => json.includes("FLAGGED") || json.includes(BAD.data) || json.length > LIMIT;

test.each([2, 7, 12, 21, 37])("seed %i fails only the runs that are at fault", async (seed) => {
  const random = new Random(seed);
  const { turn } = startStrict(breaksRule, status(random.oneOf([400, 413, 422])));
  const played: string[] = [];
  /** The turns that were answered since the window last moved. */
  let held: string[] = [];
  for (let count = 1; count <= 16; count++) {
    const text = `Turn ${count}. ${"Words. ".repeat(random.below(90))}`;
    const moves = {
      talks: () => turn(text),
      "sends a file": () => turn(saying(text, pdf(String(count)))),
      "sends a bad file": () => turn(saying(text, BAD)),
      "downloads a bad file": () => turn(text, [{ call: "download", input: { name: "bad" } }]),
      "is at fault for its text": () => turn(`${text} FLAGGED`),
      "is at fault for its size": () => turn(text.padEnd(LIMIT, "~")),
      "is at fault for its tool": () => turn(text, [{ call: "echo", input: { text: "flagged" } }]),
    };
    const move = random.percent(35) ? "talks" : random.oneOf(Object.keys(moves) as (keyof typeof moves)[]);
    const { stopReason, tries, prompt, leftOut = [] } = await moves[move]();
    played.push(`${move} (${tries}: ${leftOut.map(({ what }) => what).join()})`);
    const isAtFault = move.includes("at fault");
    expect(stopReason, played.join("\n")).toBe(isAtFault ? "error" : "completed");
    expect(tries, played.join("\n")).toBeLessThanOrEqual(25);
    if (leftOut.some(({ what }) => what === "turns")) held = [];
    if (isAtFault) continue;
    held.push(`Turn ${count}.`);
    for (const earlier of held) expect(prompt, played.join("\n")).toContain(earlier);
  }
});

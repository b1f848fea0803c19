// The model must not repeat a call because its placeholder hides that it ran.
import { expect, test } from "vitest";
import { manualTool } from "../../support/index.ts";
import { flagged, startStrict } from "./strict-model.ts";

const refused = { call: "echo", input: { text: "flagged" } };

test.each([
  ["cannot be kept", { total: 1n }],
  ["begins like a denial", "The tool call was denied. Reason: No. So I paid by card."],
  ["begins like a stop", "The tool call never started. So I paid by card."],
])("a call whose output %s has a placeholder that says it ran", async (_, output) => {
  const { turn } = startStrict(flagged, undefined, { tools: { pay: manualTool({ execute: () => output }) } });
  await turn("Pay.", [{ call: "pay" }, refused, refused]);
  expect((await turn()).prompt.match(/The tool call [a-z ]+\./g)).toEqual(Array(3).fill("The tool call ran."));
});

test("a call that is still in the background has a placeholder that says so", async () => {
  const { turn } = startStrict(flagged, undefined, { tools: { job: manualTool({ background: true }) } });
  await turn("Start it.", [{ call: "job" }, refused, refused]);
  expect((await turn()).prompt).toMatch(/The tool call is still running[a-z ]*\. \[This text was left out/);
});

test("a call that threw has a placeholder that says it failed, whatever its error begins with", async () => {
  const execute = () => {
    throw new Error("The tool ran out of credit for FLAGGED.");
  };
  const { turn } = startStrict(flagged, undefined, { tools: { pay: manualTool({ execute }) } });
  await turn("Pay.", [{ call: "pay" }]);
  expect((await turn()).prompt).toContain("The tool call failed. [This text was left out");
});

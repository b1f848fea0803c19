import { afterAll, expect, test } from "vitest";
import { accessibilityFaults, eventually } from "./chromium.ts";
import { startConsole } from "./console.ts";

const { newTenant, close } = await startConsole({ WITH_GATE: true });
afterAll(close);

test("usage has its charts, the budget's rest, and a CSV in which an owner's id is no formula", async () => {
  const { open, conversation, directory } = newTenant();
  await directory.setBudget({ period: "month", total: { tokens: 100_000 } });
  const { reply, admin, run } = await conversation("Hello", "=1+1");
  reply.end("Hello to you");
  const { inputTokens, outputTokens } = (await admin.getRun(run.id, { wait: 20 })).usage;
  const left = 100_000 - inputTokens - outputTokens;
  await eventually(async () => (await directory.getBudget()).left).toEqual({ tokens: left });
  const desk = await open("/usage");
  await desk.shows(`${left.toLocaleString("en-US")} tokens left of 100,000 tokens a month`);
  await desk.page.getByRole("img", { name: `The highest was ${inputTokens + outputTokens}` }).waitFor();
  await desk.page.getByRole("region", { name: "By owner" }).getByText("=1+1").waitFor();
  expect(await accessibilityFaults(desk.page)).toEqual([]);
  expect(await desk.download("Download CSV by owner")).toContain(`\r\n"'=1+1",${inputTokens},0,0,${outputTokens},`);
  // The model has no price.
  await desk.button("Cost").click();
  const byModel = desk.page.getByRole("region", { name: "By model" }).locator("b");
  await eventually(() => byModel.allTextContents()).toEqual(["Not known"]);
});

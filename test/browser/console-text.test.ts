import { afterAll, expect, test } from "vitest";
import { accessibilityFaults, eventually } from "./chromium.ts";
import { PHONE, startConsole } from "./console.ts";

const { fixture, newTenant, close } = await startConsole({ WITH_GATE: true });
afterAll(close);

const MARKUP = `<img src=x onerror="throw 1"><script>throw 2</script>`;

test("what users, models and tools wrote stays text, and fits a phone", async () => {
  const { open, conversation, directory } = newTenant();
  const { reply, path, admin, run } = await conversation(MARKUP + "x".repeat(300), `<b>${"owner".repeat(30)}`);
  const input = { [MARKUP]: MARKUP, to: "safe\u202egnp.exe" };
  reply.end(`[run](javascript:alert(1)) ![leak](http://127.0.0.1/x) $x^2$ ${MARKUP}`, {
    call: "closeAccount",
    input,
  });
  await admin.setFeedback(run.id, { rating: "down", comment: MARKUP });
  await eventually(async () => (await directory.listCalls({ state: "awaiting_approval" })).calls).toHaveLength(1);
  const desk = await open("", PHONE);
  const screens = {
    "": "<img src=x",
    "/inbox": "safe\\u202egnp.exe",
    "/usage": "<b>owner",
    [path]: "Rated not helpful",
  };
  for (const [screen, text] of Object.entries(screens)) {
    await desk.page.goto(`${fixture.url}/console${screen}`);
    await desk.shows(text);
    expect(await desk.page.locator("main :is(img, script, a[href^=javascript])").count()).toBe(0);
    expect(await desk.page.evaluate("document.documentElement.scrollWidth")).toBe(360);
    expect(await accessibilityFaults(desk.page)).toEqual([]);
  }
  await desk.page.locator("math").waitFor();
});

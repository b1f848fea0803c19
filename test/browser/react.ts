// A page that shows `useBelayChat`, in Chromium.
import type { BelayChatOptions } from "belay-agents/react";
import { startFixture } from "../client/fixture.ts";
import { bundle, serve } from "../support/node.ts";
import { eventually, launch, newProfile } from "./chromium.ts";

export async function startReactPage() {
  const script = await bundle("test/browser/react-page.ts");
  const site = await serve(({ url }, response) => {
    if (url === "/page.js") return response.writeHead(200, { "content-type": "text/javascript" }).end(script);
    response
      .writeHead(200, { "content-type": "text/html" })
      .end('<main></main><script type="module" src="/page.js"></script>');
  });
  const [fixture, browser] = await Promise.all([startFixture({ ORIGINS: [site.origin], WITH_GATE: true }), launch()]);

  async function begin() {
    const session = fixture.session();
    const options = { url: session.url, sessionId: session.sessionId, token: await session.token() };
    const profile = await newProfile(browser);

    async function openTab(changes?: Partial<BelayChatOptions>) {
      const page = await profile.newPage();
      await page.goto(site.origin);
      const mount = (more?: Partial<BelayChatOptions>) =>
        page.evaluate((all) => render(all as never), { ...options, ...changes, ...more } as object);
      await mount();
      return {
        page,
        mount,
        shows: (...lines: string[]) => eventually(() => page.locator("pre").textContent()).toBe(lines.join("\n")),
        say: (text: string) => page.evaluate((text) => void chat.sendMessage({ text }), text),
        stop: () => page.evaluate(() => chat.stop()),
        error: () => page.evaluate(() => chat.error?.message),
        decide: (approved: boolean) =>
          page.evaluate(async (approved) => {
            const [id = ""] = chat.messages.flatMap(({ parts }) =>
              parts.flatMap((part) =>
                "approval" in part && part.state === "approval-requested" ? part.approval.id : [],
              ),
            );
            return chat.addToolApprovalResponse({ id, approved });
          }, approved),
      };
    }

    const tab = await openTab();
    await tab.shows("idle");
    const results = async () =>
      (await session.admin.listRuns()).runs.map(({ result }) => result?.stopReason).toReversed();
    return { ...session, ...tab, profile, openTab, results };
  }

  async function close() {
    await Promise.all([browser.close(), fixture.close()]);
    site.close();
  }

  return { fixture, begin, close };
}

import { afterAll, expect, test } from "vitest";
import { accessibilityFaults, eventually } from "./chromium.ts";
import { openSite } from "./site.ts";

const site = await openSite();
afterAll(site.close);

const { raw } = String;

async function replied(text: string) {
  const opened = await site.openChat();
  const { chat, model } = opened;
  const scripts: string[] = [];
  const refusals: string[] = [];
  chat.page.on("request", (request) => request.resourceType() === "script" && scripts.push(request.url()));
  chat.page.on("console", (message) => /Content Security Policy/.test(message.text()) && refusals.push(message.text()));
  await chat.say("Write");
  (await model.next()).end(`${text}\n\nEnd.`);
  await chat.shows("End.");
  return { ...opened, scripts, refusals, reply: chat.log.locator(".markdown") };
}

test("maths in every delimiter becomes MathML, from one script and under a strict policy", async () => {
  const cases = [
    [raw`So \(a*b*c\) holds.`, "a∗b∗c"],
    [raw`**\(x_1*y_1\)**`, "x1∗y1"],
    [raw`\(20% + 5\% = 25 %\)`, "20%+5%=25%"],
    ["It costs $5, and $n^2$ is more.", "n2"],
    [raw`面積は$\pi r$です`, "πr"],
    ["\\[\na\n=\nb\n- c\n\\]", "a=b−c"],
    ["- Item\n  $$\n  \\frac{1}{2}\n  $$", "12"],
    ["> $$\n> p + q\n> $$", "p+q"],
    [raw`| A |${"\n|-|\n"}| \(|z|\) |`, "|z|"],
    ["```math\nk^3\n```", "k3"],
    [raw`\begin{aligned}u&=v\end{aligned}`, "u=v"],
    [raw`$$\pmb{w} \sideset{_1}{}\sum$$`, expect.stringContaining("w")],
  ];
  const { chat, reply, scripts, refusals } = await replied(cases.map(([text]) => text).join("\n\n"));
  await eventually(() => reply.locator("math").allTextContents()).toEqual(cases.map(([, drawn]) => drawn));
  expect(await reply.locator("math[display=block]").count()).toBe(6);
  expect(await reply.locator("em, code").count()).toBe(0);
  expect(scripts).toEqual([`${site.fixture.url}/widget-maths.js`]);
  expect(refusals).toEqual([]);
  expect(await accessibilityFaults(chat.page)).toEqual([]);
});

test("prices, code and escaped brackets are not maths, and load nothing", async () => {
  const prose = [
    "From $5 to $10, or $5-$10, or $5/$6.",
    "It is $5 or 6$, 7$/8$, and $20 (US$).",
    "Rated $$ or $$$, and the other $$ too.",
    "Set $HOME/$USER, or see https://shop.example/?$top=1&a=$",
  ];
  const others = [raw`See \[1\] and \$x\$.`, "`\\(a*b\\)` `$x$`", "```\n$$ x^2 $$\n```", raw`    \(indented\)`];
  const { reply, scripts } = await replied([...prose, ...others].join("\n\n"));
  expect(await reply.locator("p, pre").allTextContents()).toEqual([
    ...prose,
    "See [1] and $x$.",
    raw`\(a*b\) $x$`,
    "$$ x^2 $$",
    raw`\(indented\)`,
    "End.",
  ]);
  expect(scripts).toEqual([]);
});

test("a formula shows as written if it is not valid, or while the renderer cannot be loaded", async () => {
  const { chat, model } = await site.openChat();
  await chat.page.route("**/widget-maths.js", (route) => route.abort());
  await chat.say("One");
  const failed = chat.page.waitForEvent("requestfailed");
  (await model.next()).end(raw`\(a*b*c\)`);
  await Promise.all([failed, chat.shows(raw`\(a*b*c\)`)]);
  await chat.say("Two");
  (await model.next()).end(raw`\(\frac{\) \(\href{https://elsewhere.example}{x}\) \(y\)`);
  await chat.log.locator("math", { hasText: "y" }).waitFor();
  await chat.shows(raw`\(\frac{\)`);
  expect(await chat.log.locator("[href]").count()).toBe(0);
});

test("footnotes show, and only an address that means the same on every page is a link", async () => {
  const { chat, reply } = await replied(
    [
      "Thirty days[^1], unused[^terms], see [2] and [3], not [^a-z].\n[^1]: returns.pdf\n[^terms]: The *terms*,\n  page 2",
      "[2]: policy.pdf",
      "[3]: https://shop.example/3\n[4]: https://shop.example/4",
      "[File](returns.pdf) [Top](#top) [Up](../a) [None]() [Orders](/orders) [Site](www.shop.example)",
    ].join("\n\n"),
  );
  expect(await reply.locator("p").allInnerTexts()).toEqual([
    "Thirty days[1], unused[terms], see [2] and 3, not [^a-z].",
    "1 returns.pdf",
    "terms The terms,\npage 2",
    "[2]: policy.pdf",
    "[4]: https://shop.example/4",
    "File Top Up None Orders Site",
    "End.",
  ]);
  expect(await reply.locator("sup").first().getAttribute("title")).toBe("returns.pdf");
  expect(await reply.getByRole("link").evaluateAll((links) => links.map((link) => link.getAttribute("href")))).toEqual([
    "https://shop.example/3",
    "https://shop.example/4",
    `${site.origin}/orders`,
    "https://www.shop.example/",
  ]);
  expect(await accessibilityFaults(chat.page)).toEqual([]);
});

test("line breaks, subscripts and superscripts are the only tags that are drawn", async () => {
  const { reply } = await replied("| A |\n|-|\n| a<br>b<BR/>c<br />H<sub>2</sub>O<br id=x> `<br>` |\n\n<br>\n**Bold**");
  expect(await reply.getByRole("cell").innerHTML()).toBe(
    'a<br>b<br>c<br>H<sub>2</sub>O&lt;br id=x&gt; <code dir="ltr">&lt;br&gt;</code>',
  );
  expect(await reply.getByRole("strong").textContent()).toBe("Bold");
});

test("half-written markup does not show while a reply streams, or after it is stopped", async () => {
  const { chat, model } = await site.openChat();
  await chat.say("Write");
  const request = await model.next();
  const steps = [
    ["A **bo", "<p>A <strong>bo</strong></p>"],
    ["ld*", "<p>A <strong>bold</strong></p>"],
    ["*\n\n2 * 3, (*) `co", "<p>2 * 3, (*) <code>co</code></p>"],
    ["de`\n\nSee [the pol", "<p>See the pol</p>"],
    ["icy](https://shop.exa", "<p>See the policy</p>"],
    ["mple)\n\nList:\n-", "<p>List:</p>"],
    [" one\n\n| A | B", expect.stringContaining("<th>A</th><th>B</th>")],
    ["C |\n|--", expect.stringContaining("<th>A</th><th>BC</th>")],
    ["|--|\n| 1<b", expect.stringContaining("<td>1</td>")],
    ["r> | 2 |\n\n```\na **b\n``", expect.stringContaining(">a **b</pre>")],
    ["`\n\n\\(a*b*", expect.stringContaining("<code>\\(a*b*</code>")],
    ["c\\)\n\nThe *end[^", "<p>The <em>end</em></p>"],
  ];
  const lastBlock = async () =>
    (await chat.log.locator(".markdown > :last-child").evaluate((one) => one.outerHTML)).replaceAll(' dir="ltr"', "");
  for (const [chunk, html] of steps) {
    request.write(chunk);
    await eventually(lastBlock).toEqual(html);
  }
  await chat.button("Stop").click();
  await chat.shows("Stopped");
  expect(await lastBlock()).toBe("<p>The <em>end</em></p>");
});

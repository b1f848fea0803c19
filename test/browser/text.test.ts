import { afterAll, expect, test } from "vitest";
import { openSite } from "./site.ts";

const site = await openSite();
afterAll(site.close);

/** Each line is a paragraph of one reply, and comes back as that paragraph's HTML. */
async function rendered(lines: string[]) {
  const { chat, model } = await site.openChat();
  await chat.say("Write");
  (await model.next()).end([...lines, "End."].join("\n\n"));
  await chat.shows("End.");
  const paragraphs = await chat.log.locator(".markdown > p").evaluateAll((all) => all.map((one) => one.innerHTML));
  return paragraphs.slice(0, -1).map((html) => html.replaceAll(' dir="ltr"', ""));
}

test.each(
  Object.entries({
    "only a double tilde strikes": {
      "Delivery 3~5 days, refund 7~10 days": "Delivery 3~5 days, refund 7~10 days",
      "~a~ ~~3~5~~ **1~2** 3~4": "~a~ <del>3~5</del> <strong>1~2</strong> 3~4",
    },
    "emphasis needs no spaces around it in Chinese, Japanese and Korean": {
      "**注意：**返品": "<strong>注意：</strong>返品",
      "**注意：**返品は**30日**以内": "<strong>注意：</strong>返品は<strong>30日</strong>以内",
      "注文は**「発送済み」**です": "注文は<strong>「発送済み」</strong>です",
      "**배송(무료)**은": "<strong>배송(무료)</strong>은",
      "是*“这个”*和~~（旧）~~的": "是<em>“这个”</em>和<del>（旧）</del>的",
      "**用`a**b`：**好": "<strong>用<code>a**b</code>：</strong>好",
      "`**注意：**返品` \\*\\*注意：\\*\\*返品": "<code>**注意：**返品</code> **注意：**返品",
      "***重要***と**太*斜*字**": "<em><strong>重要</strong></em>と<strong>太<em>斜</em>字</strong>",
      "**<b>注意：**返品": "<strong>&lt;b&gt;注意：</strong>返品",
      "**a:**b, 2 * 3 * 4": "**a:**b, 2 * 3 * 4",
    },
    "named characters are decoded, once, and never into markup": {
      "&euro;5 &copy; &rarr; &Eacute;&yuml; &Omega;&omega;": "€5 © → Éÿ Ωω",
      "&amp;euro; &nope; &constructor; `&copy;`": "&amp;euro; &amp;nope; &amp;constructor; <code>&amp;copy;</code>",
      "&lt;i&gt;x&lt;/i&gt;": "&lt;i&gt;x&lt;/i&gt;",
    },
  }),
)("%s", async (_, cases) => {
  expect(await rendered(Object.keys(cases))).toEqual(Object.values(cases));
});

test.each(["ltr", "rtl"])("each text runs in its own direction on a page that is %s", async (dir) => {
  const { chat, model } = await site.openChat();
  await chat.page.evaluate(`document.dir = "${dir}"`);
  const directionOf = (text: string) => chat.log.getByText(text).evaluate((one) => getComputedStyle(one).direction);
  expect(await directionOf("How can we help?")).toBe("ltr");
  expect(await chat.field.evaluate((field) => getComputedStyle(field).direction)).toBe(dir);
  await chat.say("أين طلبي؟");
  (await model.next()).end("`track()` في الطريق.");
  await chat.shows("track()");
  await chat.say("Thanks!");
  (await model.next()).end("Welcome!", { call: "refund", input: { note: "שלום!", items: [{ id: 1 }] } });
  await chat.button("Approve").waitFor();

  for (const text of ["أين طلبي؟", "في الطريق.", "שלום!"]) expect(await directionOf(text), text).toBe("rtl");
  for (const text of ["track()", "Thanks!", "Welcome!"]) expect(await directionOf(text), text).toBe("ltr");
});

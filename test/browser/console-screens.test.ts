import { createClient } from "belay-agents/client";
import { afterAll, describe, expect, test } from "vitest";
import { accessibilityFaults, eventually } from "./chromium.ts";
import { startConsole } from "./console.ts";

const { fixture, visit, newTenant, close } = await startConsole({ WITH_GATE: true });
afterAll(close);

const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, colorScheme: "dark" } as const;
const MARKUP = `<img src=x onerror="throw 1"><script>throw 2</script>`;

describe("conversations", () => {
  test("the list is live, and its filters and pages are in the URL", async () => {
    const { open, conversation, directory } = newTenant();
    for (let number = 0; number < 50; number++)
      await directory.createSession({ owner: "many", title: `Old ${number}` });
    const desk = await open();
    const { page } = desk;
    await desk.shows("Old 49");
    const rope = await conversation("Where is my rope?", "climber");
    const boots = await conversation("Do these boots fit?");
    await page.getByLabel("State").selectOption("Running");
    await eventually(desk.titles).toEqual(["Do these boots fit?", "Where is my rope?"]);
    await boots.admin.abort();
    await eventually(desk.titles).toEqual(["Where is my rope?"]);
    rope.reply.end("It is in Osaka.");

    await desk.link("Clear filters").click();
    await page.getByLabel("Search").fill("OSAKA");
    await page.getByLabel("Owner").fill("climber");
    await page.getByLabel("Time").selectOption("Last hour");
    await eventually(() => new URL(page.url()).searchParams.size).toBe(3);
    await page.reload();
    await eventually(desk.titles).toEqual(["Where is my rope?"]);
    expect(await page.getByLabel("Search").inputValue()).toBe("OSAKA");
    expect(await accessibilityFaults(page)).toEqual([]);
    await page.getByLabel("Outcome").selectOption("Stopped");
    await desk.shows("No conversation matches");

    await desk.link("Clear filters").click();
    await desk.link("Next page").click();
    await page.reload();
    await eventually(async () => (await desk.titles()).length).toBe(2);
    await desk.link("Previous page").click();
    await desk.shows("Where is my rope?");
    await page.getByLabel("Search").fill(boots.sessionId);
    await eventually(desk.titles).toEqual(["Do these boots fit?"]);
    await desk.shows("0+ tokens");
    await page.getByLabel("State").selectOption("Running");
    await desk.shows("No conversation matches");
  });

  test("a search of more conversations than one page reads finds a pasted id, and does not deny what it found", async () => {
    const { open, conversation } = newTenant();
    const { sessionId } = await conversation("Where is my rope?");
    const desk = await open();
    await desk.shows("Where is my rope?");
    // Each page of a search has more behind it, until the tenth.
    await desk.page.route(/\/sessions\?.*q=/, async (route) => {
      const page = Number(new URL(route.request().url()).searchParams.get("cursor"));
      const found = page ? { sessions: [] } : await (await route.fetch()).json();
      await route.fulfill({ json: { ...found, cursor: page < 10 ? `${page + 1}` : undefined } });
    });
    await desk.page.route(
      /\/sessions\?.*id=/,
      async (route) => {
        await desk.page
          .getByText(/Loading older|No conversation/)
          .or(desk.link("Next page"))
          .waitFor();
        await route.continue();
      },
      { times: 1 },
    );
    await desk.page.getByLabel("Search").fill(sessionId);
    await desk.page.waitForURL(/q=/);
    await desk.link("Next page").waitFor();
    expect(await desk.titles()).toEqual(["Where is my rope?"]);
    await desk.link("Next page").click();
    await desk.shows("No more conversations");
    await desk.link("Previous page").click();
    await desk.shows("Where is my rope?");
    await desk.page.unrouteAll({ behavior: "ignoreErrors" });
  });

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
});

describe("one conversation", () => {
  test("staff cancel one call, undo another, remove a schedule, export and erase", async () => {
    const { open, conversation } = newTenant();
    const { reply, path, admin, handlers, model } = await conversation("Pay and search");
    await admin.setSchedule("later", { input: "Ask how it went", cron: "0 9 * * *" });
    const desk = await open(path);
    reply.end({ call: "pay", input: { cents: 5 } });
    (await handlers.next()).end({ output: "paid" });
    (await model.next()).end({ call: "search", input: {} });
    await handlers.next();
    await desk.button("Cancel call").click();
    (await model.next()).end("Paid, and not searched.");
    await desk.call("search").getByText("Stopped", { exact: true }).waitFor();
    await desk.confirm("Undo", "Undo the call");
    (await handlers.next()).end({ output: null });
    await desk.page.getByRole("group", { name: "Timeline" }).getByText("undone").waitFor();
    expect(await accessibilityFaults(desk.page)).toEqual([]);

    await desk.confirm("Remove", "Remove the schedule");
    await desk.shows("Nothing is scheduled.");
    expect(JSON.parse(await desk.download("Export"))).toEqual(await admin.getMessages());
    await desk.confirm("Erase", "Erase the conversation");
    await desk.shows("No conversations yet");
    expect(await admin.listRuns()).toEqual({ runs: [] });
  });

  test("usage that could not be read is not shown as none", async () => {
    const { open, conversation } = newTenant();
    const { path } = await conversation("Hello");
    const desk = await open();
    const usage = desk.page.getByRole("region", { name: "Usage of the whole conversation" });
    await desk.page.route(/\/v1\/sessions\?/, (route) => route.abort());
    await desk.page.goto(`${fixture.url}/console${path}`);
    await usage.getByText("It has not loaded yet.").waitFor();
    await desk.page.unrouteAll();
    await usage.getByText("Input tokens").waitFor();
  });

  test("another branch is read without switching the user to it", async () => {
    const { open, conversation } = newTenant();
    const { reply, path, admin, model, run } = await conversation("Hello");
    reply.end("First answer");
    const again = await admin.send({ replaces: run.id });
    (await model.next()).end("Second answer");
    const desk = await open(path);
    const leaf = async () => (await admin.getHistory()).entries[0]!.id;
    await desk.button("Version 1").click();
    await desk.shows("First answer");
    expect(await leaf()).toBe(again.id);
    await desk.confirm("Switch to this branch", "Switch");
    await desk.button("Version 1 (current)").waitFor();
    expect(await leaf()).toBe(run.id);
  });

  test("the Enter that ends a word in Safari's input method editor sends no reply", async () => {
    const { open, conversation } = newTenant();
    const { path, admin } = await conversation("Help");
    const desk = await open(path);
    const field = desk.page.getByRole("textbox", { name: "Reply" });
    await desk.button("Take over").click();
    await field.fill("少々");
    await field.dispatchEvent("keydown", { key: "Enter", keyCode: 229 });
    await desk.reply("少々お待ちください");
    const replies = async () => (await admin.getMessages()).messages.filter(({ author }) => author === "first");
    await eventually(replies).toMatchObject([{ content: "少々お待ちください" }]);
  });

  test("a reply whose answer is lost is kept, and sending it again adds it once", async () => {
    const { open, conversation } = newTenant();
    const { path, admin } = await conversation("Help");
    const desk = await open(path);
    await desk.button("Take over").click();
    await desk.page.route("**/messages", (route) => route.fetch().then(() => route.abort()));
    await desk.reply("I am here.");
    await desk.shows("The server cannot be reached.");
    await desk.page.unrouteAll();
    await desk.link("Usage").click();
    await desk.page.goBack();
    await desk.button("Send").click();
    await eventually(() => desk.page.getByRole("textbox", { name: "Reply" }).inputValue()).toBe("");
    expect((await admin.getMessages()).messages.filter(({ author }) => author === "first")).toHaveLength(1);
  });

  test("a reply whose answer is lost, once it is cleared, does not swallow a later one with the same words", async () => {
    const { open, conversation } = newTenant();
    const { path, admin } = await conversation("Help");
    const desk = await open(path);
    const field = desk.page.getByRole("textbox", { name: "Reply" });
    await desk.button("Take over").click();
    await desk.page.route("**/messages", (route) => route.fetch().then(() => route.abort()));
    await desk.reply("Yes.");
    await desk.shows("The server cannot be reached.");
    await desk.page.unrouteAll();
    await field.clear();
    await admin.send({ input: "And the other order?" });
    await desk.reply("Yes.");
    await eventually(() => field.inputValue()).toBe("");
    expect((await admin.getMessages()).messages.filter(({ author }) => author === "first")).toHaveLength(2);
  });

  test("a reply that is still on its way when its writer comes back leaves the field once it is sent", async () => {
    const { open, conversation } = newTenant();
    const desk = await open((await conversation("Help")).path);
    const field = desk.page.getByRole("textbox", { name: "Reply" });
    const back = Promise.withResolvers<void>();
    await desk.button("Take over").click();
    await desk.page.route("**/messages", (route) => back.promise.then(() => route.continue()));
    await desk.reply("I am here.");
    await desk.link("Usage").click();
    await desk.page.goBack();
    expect(await field.inputValue()).toBe("I am here.");
    back.resolve();
    await eventually(() => field.inputValue()).toBe("");
  });

  test("an unsent reply outlasts a visit to another screen, and the transcript catches up after an outage", async () => {
    const { open, conversation } = newTenant();
    const { path, admin } = await conversation("Help");
    const desk = await open(path);
    const field = desk.page.getByRole("textbox", { name: "Reply" });
    await desk.button("Take over").click();
    await field.fill("One moment");
    await desk.link("Usage").click();
    await desk.page.goBack();
    expect(await field.inputValue()).toBe("One moment");

    await desk.page.context().setOffline(true);
    await desk.shows("This may be out of date.");
    await admin.send({ input: "Are you there?" });
    await desk.page.context().setOffline(false);
    await desk.shows("Are you there?");
  });

  test("a long conversation follows its end, and loads earlier turns without moving what is read", async () => {
    const { open, directory } = newTenant();
    const { id } = await directory.createSession({ owner: "customer" });
    const messages = Array.from({ length: 100 }, (_, index) => ({ role: "user" as const, content: `Line ${index}.` }));
    await directory.session(id).appendMessages({ messages });
    const desk = await open(`/conversation?id=${id}`);
    const lines = desk.page.getByRole("group", { name: "Messages" }).getByText(/^Line/);
    await eventually(() => lines.count()).toBe(30);
    expect((await lines.last().boundingBox())!.y).toBeLessThan(800);
    for (const { content } of messages.slice(0, 10))
      await directory.session(id).appendMessages({ messages: [{ role: "user", content: `${content} Again.` }] });
    await eventually(() => lines.count()).toBe(40);
    await eventually(async () => (await lines.last().boundingBox())!.y).toBeLessThan(800);

    await desk.button("Load earlier messages").scrollIntoViewIfNeeded();
    const place = async () => (await desk.page.getByText("Line 70.").boundingBox())!.y;
    const before = await place();
    await desk.button("Load earlier messages").click();
    await eventually(() => lines.count()).toBe(70);
    expect(Math.abs((await place()) - before)).toBeLessThan(2);
  });
});

describe("the timeline", () => {
  test("shows a stop that waits for its round, whoever asked for it", async () => {
    const { open, conversation } = newTenant();
    const { reply, path, admin, handlers } = await conversation("Search");
    reply.end({ call: "search", input: {} });
    const handler = await handlers.next();
    const desk = await open(path);
    await admin.abort({ when: "after_round" });
    await desk.shows("stop pending");
    await desk.page.reload();
    await desk.shows("stop pending");
    handler.end({ output: "found" });
    await desk.shows(/^Stop at/);
    expect(await desk.page.getByText("stop pending").count()).toBe(0);
  });

  test("is loaded again after a failure", async () => {
    const { open, conversation } = newTenant();
    const { reply, admin, run } = await conversation("Hello");
    reply.end("Hi");
    await admin.getRun(run.id, { wait: 10 });
    const desk = await open();
    // Only the timeline reads this run from its start.
    const fromStart = new RegExp(`/(ws|events)\\?after=${run.seq - 1}$`);
    await desk.page.evaluate(`{
      const Socket = WebSocket;
      window.WebSocket = function (url, protocols) {
        if (${fromStart}.test(url)) throw new Error("No socket");
        return new Socket(url, protocols);
      };
    }`);
    await desk.page.route(fromStart, (route) => route.fulfill({ status: 429 }), { times: 1 });
    await desk.link("Hello").click();
    await desk.shows("The timeline could not be loaded.");
    await desk.button("Try again").click();
    await desk.shows("Round 1");
    expect(await desk.page.getByText("could not be loaded").count()).toBe(0);
  });

  test("gives a stopped reply its time to the first token", async () => {
    const { open, conversation } = newTenant();
    const { reply, path } = await conversation("Tell a story");
    const desk = await open(path);
    reply.write("Once upon");
    await desk.shows("Once upon");
    await desk.button("Stop").click();
    await desk.page
      .locator("dt:text('First token') + dd")
      .getByText(/^[\d.]+ m?s$/)
      .waitFor();
  });

  test("tells calls of one tool apart on a phone", async () => {
    const { open, conversation } = newTenant();
    const { reply, path } = await conversation("Look everywhere");
    const places = ["Leeds", "Osaka", "Denver"].map((city) => `the large warehouse by the river in ${city}`);
    reply.end(...places.map((place) => ({ call: "search", input: { place } })));
    const timeline = (await open(path, PHONE)).page.getByRole("group", { name: "Timeline" });
    for (const place of places) {
      const isWhole = await timeline.getByText(place).evaluate((name) => {
        const { right, bottom } = name.parentElement!.getBoundingClientRect();
        return [...name.getClientRects()].every((line) => line.right <= right + 1 && line.bottom <= bottom + 1);
      });
      expect(isWhole).toBe(true);
    }
  });
});

describe("the inbox", () => {
  async function waitingCall() {
    const tenant = newTenant();
    const session = await tenant.conversation("Close my account");
    session.reply.end({ call: "closeAccount", input: { id: 1 } });
    const call = async () => (await session.admin.getRun(session.run.id)).calls[0]!;
    return { ...session, ...tenant, call };
  }

  test("a call is approved with another input by keyboard, and a colleague sees that", async () => {
    const { open, handlers } = await waitingCall();
    const [desk, colleague] = [await open("/inbox"), await open("/inbox", { as: { subject: "second" } })];
    const { keyboard } = desk.page;
    await colleague.button("Approve").waitFor();
    await desk.button("Approve").focus();
    await keyboard.press("Tab");
    await keyboard.press("Enter");
    const field = desk.page.getByLabel("Input, as JSON");
    await field.fill("{ id: 2");
    await desk.button("Approve with this input").press("Enter");
    await desk.shows("That is not valid JSON");
    expect(await accessibilityFaults(desk.page)).toEqual([]);
    await field.fill('{ "id": 9007199254740993 }');
    await desk.button("Approve with this input").press("Enter");
    await desk.shows("The number 9007199254740993 cannot be kept exactly");
    await field.fill('{ "id": 2 }');
    await desk.button("Approve with this input").press("Enter");
    const handler = await handlers.next();
    expect(handler.asked.input).toEqual({ id: 2 });
    await eventually(() => desk.page.evaluate("document.activeElement.ariaLabel")).toBe("Call to closeAccount");

    await colleague.shows("Approved by first with a changed input");
    handler.end({ output: "closed" });
    await colleague.call("closeAccount").getByText("Completed").waitFor();
    await colleague.button("Clear handled calls").click();
    await colleague.shows("Nothing awaits approval");
  });

  test.each([
    [true, "Approved by second"],
    ["Too risky", "Denied by second"],
  ])("whoever decides after a colleague's %s is told so", async (decision, outcome) => {
    const { open, token, call, sessionId } = await waitingCall();
    const desk = await open("/inbox");
    const colleague = createClient({ url: fixture.url, sessionId, token: await token({ subject: "second" }) });
    await desk.page.route("**/approval", async (route) => {
      await colleague.decide((await call()).id, { decision });
      await route.continue();
    });
    await desk.button("Approve").click();
    await desk.shows("second got there first");
    await desk.shows(outcome);
  });

  test("an input that has changed since it was shown is not approved unseen", async () => {
    const { conversation, token } = newTenant();
    const { reply, handlers } = await conversation("Refund it");
    reply.end({ call: "refund", input: { cents: 9000 } });
    const desk = await visit("/inbox");
    // The inbox is still as it was before the user replaced the input.
    await desk.page.route(/\/calls\?/, async (route) => {
      await route.fulfill({ body: (await (await route.fetch()).text()).replace('"cents":9000', '"cents":5') });
    });
    await desk.signInWithToken(await token());
    await desk.button("Approve").click();
    await desk.shows("The input has changed");
    await desk.call("refund").getByRole("group", { name: "Input" }).getByText("9000").waitFor();
    await desk.button("Approve").click();
    await desk.shows("Approved by first (you),");
    expect((await handlers.next()).asked.input).toEqual({ cents: 9000 });
    await desk.page.unrouteAll({ behavior: "ignoreErrors" });
  });

  test("a decision that crossed the user's is not said to stand once the call waits again", async () => {
    const { conversation, open } = newTenant();
    const { reply, handlers, admin, run, url, sessionId, token } = await conversation("Refund it");
    reply.end({ call: "refund", input: { cents: 5 } });
    const user = createClient({ url, sessionId, token: await token() });
    const desk = await open("/inbox");
    const replace = async (route: { continue: () => Promise<void> }) => {
      const [call] = (await admin.getRun(run.id)).calls;
      await user.decide(call!.id, { decision: true, input: { forManager: "later" } });
      await route.continue();
    };
    await desk.page.route("**/approval", replace, { times: 1 });
    await desk.button("Approve").click();
    await desk.shows("got there first");
    (await handlers.next()).end();
    await desk.button("Approve").waitFor();
    expect(await desk.page.getByText("got there first").count()).toBe(0);
    await desk.button("Approve").click();
    await desk.shows("Approved by first (you)");
    expect(await desk.page.getByText("got there first").count()).toBe(0);
  });

  test("a call whose conversation is erased says so, and cannot be decided", async () => {
    const { open, admin } = await waitingCall();
    const desk = await open("/inbox");
    await desk.button("Approve").waitFor();
    await admin.destroy();
    await desk.shows("This conversation has been erased.");
    expect(await desk.button("Approve").count()).toBe(0);
  });

  test("a reason that reads like a yes still denies", async () => {
    const { open, call } = await waitingCall();
    const desk = await open("/inbox");
    await desk.confirm("Deny", "Deny the call", { Reason: "ok" });
    await desk.shows("Denied by first (you)");
    expect(await call()).toMatchObject({ status: "denied", approval: { reason: '"ok"' } });
  });

  test.for([
    ["parcel 7", "parcel 7"],
    ["7", 7],
    ["9400111899223197428491", "9400111899223197428491"],
    ['["\\"9400111899223197428491", 1.50, -1E3, 0.0]', ['"9400111899223197428491', 1.5, -1000, 0]],
  ] as const)("a call whose outcome is unknown is settled by hand, with %s", async ([typed, output]) => {
    const { open, conversation } = newTenant();
    const { reply, admin, run } = await conversation("Ship it");
    const call = async () => (await admin.getRun(run.id)).calls[0];
    reply.end({ call: "ship", input: {} });
    await eventually(call).toMatchObject({ status: "waiting" });
    await admin.abort();
    const desk = await open("/inbox?state=unknown");
    await desk.button("Settle").click();
    await desk.page.getByRole("radio", { name: "It took effect" }).check();
    await desk.page.getByLabel("Its output").fill('{ "parcel": 9400111899223197428491 }');
    await desk.button("Settle the call").click();
    await desk.shows("The number 9400111899223197428491 cannot be kept exactly");
    await desk.page.getByLabel("Its output").fill(typed);
    await desk.button("Settle the call").click();
    await desk.shows("Settled by first (you)");
    expect((await call())!.settlement).toEqual({ state: "completed", output, by: "first" });
  });
});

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

test("a halt's receipt fills in while it is on the screen", async () => {
  const { open, conversation } = newTenant();
  const { reply, handlers } = await conversation("Charge me");
  reply.end({ call: "charge", input: {} });
  const handler = await handlers.next();
  const desk = await open("/halt", PHONE);
  await desk.confirm("Halt this tenant", "Cancel");
  await desk.confirm("Halt this tenant", "Halt now");
  await desk.shows("It has not answered yet");
  handler.end({ output: "charged" });
  await desk.shows("It ran to its end");
  await desk.shows("Was under way");
  await desk.shows("Settled");
  expect(await accessibilityFaults(desk.page)).toEqual([]);
  expect(JSON.parse(await desk.download("Download"))).toMatchObject({ by: "first", calls: [{ outcome: "finished" }] });
});

test("a receipt's later pages are read again only when its first has changed", async () => {
  const { open, conversation, directory } = newTenant();
  for (const input of ["One", "Two"]) await conversation(input);
  await eventually(async () => (await directory.listSessions({ state: "running" })).sessions).toHaveLength(2);
  await directory.halt();
  await eventually(() => directory.getReceipt()).toMatchObject({ settled: true, runs: [{}, {}] });
  const desk = await open();
  const { page } = desk;
  let laterPages = 0;
  await page.route(/\/v1\/tenants\/.+\/halt/, (route) => {
    const url = new URL(route.request().url());
    if (url.searchParams.has("cursor")) laterPages++;
    if (route.request().method() === "GET") url.searchParams.set("limit", "1");
    return route.continue({ url: url.href });
  });
  await desk.link("Halt").click();
  await eventually(() => page.getByText("Was under way").count()).toBe(2);
  await (await page.waitForRequest((request) => request.url().endsWith("/halt"))).response();
  await desk.confirm("Lift the halt", "Lift it");
  await desk.shows("Receipt of the last halt");
  expect(await page.getByText("Was under way").count()).toBe(2);
  expect(laterPages).toBe(2);
});

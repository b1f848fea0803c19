import { createClient } from "belay-agents/client";
import { afterAll, expect, test } from "vitest";
import { accessibilityFaults, eventually } from "./chromium.ts";
import { startConsole } from "./console.ts";

const { fixture, visit, newTenant, close } = await startConsole({ WITH_GATE: true });
afterAll(close);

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

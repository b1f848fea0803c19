// What the offline model says. It matches keywords, so that the demo needs no key and no network.
import type { ScriptRequest, ScriptStep } from "belay-agents/testing";
import { type Fact, readPrompt } from "./facts.ts";
import type { OrderWithRefund } from "./orders.ts";
import { describe, isRefund } from "./replies.ts";
import { needsManager, WAREHOUSES } from "./shop.ts";

const HELP = `I am a scripted model, not an AI: I only match keywords. Try one of these, and stop me halfway.

- **Tell me the story of the shop**: a long reply
- **Where is order 1042?** or **Show my order history**: a quick tool
- **Check every warehouse for rope**: slow tools that heed a stop
- **Refund order 1042**: you approve it, it finishes even if you stop it, and you can undo it
- **Refund order 2077**: a manager decides, while the chat goes on
- **Remind me in 10 seconds to check my knots**: a schedule
- **Export my orders**: a polled task
- **Investigate order 2077**: a sub-agent
- **What happened?**: how the latest calls ended
- **Goodbye**: a tool ends the run

Set a key in \`.dev.vars\` to talk to a real model.`;

const STORY = `## The story of the shop

This story is scripted, and it is long so that you can **stop it in the middle**.

The shop began as a shelf in the back of a climbing gym. It held one rope, three harnesses and a tin for the money. \
People took what they needed and left a note, and for a year the notes and the tin agreed.

Then came the winter of the long queue. The shelf became a counter, the counter became a room, and the room became \
three warehouses:

1. **Denver**, which is small and tidy.
2. **Lyon**, which is larger and mostly tidy.
3. **Osaka**, where a crate of chalk was once lost for two years.

Through it all the shop kept one rule, borrowed from the wall next door: *whoever holds the rope must be able to stop \
it at any instant, and must know afterwards exactly where the climber is.* An order can be halted while it is being \
packed. A refund that has left the till is never forgotten, even if the customer has walked out.

The tin is still on the shelf. If you have read this far, you did not press Stop, so ask again and try it.`;

const REFUND = /\brefund|money back/i;
const SECONDS: Record<string, number> = { minute: 60, hour: 3600, day: 86_400 };

export function* supportScript(request: ScriptRequest): Iterable<ScriptStep> {
  const { facts, reminders, isAsked } = readPrompt(request);
  const news = facts.filter(({ isNew }) => isNew);
  for (const subject of reminders) yield* speak(`Here is your reminder: ${subject}\n\n`);
  const order = news.find(({ tool, outcome }) => tool === "lookupOrder" && outcome === "done")?.output;
  if (!isAsked && order && REFUND.test(request.said)) {
    yield* offerRefund(order as OrderWithRefund, facts);
  } else if (!isAsked) {
    if (news.length || !reminders.length) yield* speak(report(news.length ? news : facts.slice(-1)));
  } else if (/what happened/i.test(request.said)) {
    yield* speak(report(latest(facts)));
  } else {
    if (news.length) yield* speak(`${report(news)}\n\n`);
    yield* answer(request.said);
  }
}

function answer(said: string): Iterable<ScriptStep> {
  const orderId = /\b\d{3,}\b/.exec(said)?.[0];
  const lookup = orderId ? { call: "lookupOrder", input: { orderId } } : { call: "listOrders" };
  const mentions = (words: RegExp) => words.test(said.toLowerCase());

  if (mentions(/\bremind/)) return speak("I will set a reminder.", { call: "remind", input: reminderIn(said) });
  if (mentions(/\b(good)?bye\b/)) return speak("Goodbye, and climb safely.", { call: "end_conversation" });
  if (mentions(/\bstory\b/)) return speak(STORY);
  if (mentions(REFUND) && !orderId) return speak("Which order is it? Say, for example, **Refund order 1042**.");
  if (mentions(REFUND)) return speak("Let me find that order.", lookup);
  if (mentions(/\bexport/)) return speak("The export takes about 30 seconds.", { call: "exportOrders" });
  if (mentions(/\binvestigate/)) {
    const task = `Look up ${orderId ? `order ${orderId}` : "the orders"}, and check the stock of rope.`;
    return speak("I will hand this to the investigator.", { call: "investigate", input: { task } });
  }
  const product = /\b(?:for|of) ([\w ]+)/.exec(said)?.[1] ?? "rope";
  const warehouses = mentions(/\b(warehouse|stock)/) ? WAREHOUSES : [];
  const calls = [
    ...(mentions(/\b(orders?|purchases?|parcel|delivery)\b/) ? [lookup] : []),
    ...warehouses.map((warehouse) => ({ call: "checkWarehouse", input: { warehouse, product } })),
  ];
  return calls.length ? speak("Let me check.", ...calls) : speak(HELP);
}

function offerRefund({ id, dollars, refund }: OrderWithRefund, facts: Fact[]): Iterable<ScriptStep> {
  if (refund === "paid") return speak(`Order ${id} has already been refunded, so there is nothing more to pay back.`);
  if (refund === "on its way") return speak(`The refund for order ${id} is already on its way.`);
  const earlier = facts.findLast(({ tool, input }) => isRefund(tool) && input.orderId === id);
  if (earlier?.outcome === "awaiting approval") return speak(describe(earlier));
  const input = { orderId: id, dollars };
  return needsManager(id)
    ? speak(`A refund of **$${dollars}** needs a manager, so I will ask one.`, { call: "largeRefund", input })
    : speak(`I can refund **$${dollars}** to your card. Please confirm it below.`, { call: "refund", input });
}

function reminderIn(said: string): { about: string; inSeconds: number } {
  const [delay = "", count = "10", unit = "second"] = /\bin (\d+) (second|minute|hour|day)s?/i.exec(said) ?? [];
  const about = /\b(?:to|about|of) (.+)/.exec(said.replace(delay, ""))?.[1]?.trim() ?? "you asked for one";
  return { about, inSeconds: Number(count) * (SECONDS[unit.toLowerCase()] ?? 1) };
}

/** The last call, with those of the same tool just before it. */
function latest(facts: Fact[]): Fact[] {
  return facts.slice(facts.findLastIndex(({ tool }) => tool !== facts.at(-1)?.tool) + 1).slice(-3);
}

function report(facts: Fact[]): string {
  return facts.map(describe).join("\n\n") || "Nothing yet: I have not looked anything up or changed anything.";
}

/** Two words at a time, at about the pace of a real model. */
function* speak(text: string, ...calls: ScriptStep[]): Generator<ScriptStep> {
  for (const [words] of text.matchAll(/(\S+\s*){1,2}/g)) yield* [words, { waitMs: text === STORY ? 150 : 25 }];
  yield* calls;
}

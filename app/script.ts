// What the offline model says. It matches keywords, so that the demo needs no key and no network.
import type { ScriptRequest, ScriptStep } from "belay-agents/testing";
import { type Fact, readPrompt } from "./facts.ts";
import { needsManager, WAREHOUSES } from "./shop.ts";

const HELP = `I am a scripted model, not an AI: I only match keywords. Try one of these, and stop me halfway.

- **Tell me the story of the shop**: a long reply
- **Where is order 1042?**: a quick tool
- **Check every warehouse for rope**: slow tools that heed a stop
- **Refund order 1042**: you approve it, it finishes even if you stop it, and you can undo it
- **Refund order 2077**: a manager decides, while the chat goes on
- **Remind me in 10 seconds to check my knots**: a schedule
- **Export my orders**: a polled task
- **Investigate order 2077**: a sub-agent
- **What happened?**: what I was told about the latest calls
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

const SECONDS: Record<string, number> = { minute: 60, hour: 3600, day: 86_400 };

export function* supportScript(request: ScriptRequest): Iterable<ScriptStep> {
  const { facts, reminders, isAsked } = readPrompt(request);
  const news = facts.filter(({ isNew }) => isNew);
  for (const subject of reminders) yield* speak(`Here is your reminder: ${subject}\n\n`);
  if (!isAsked) {
    if (news.length || !reminders.length) yield* speak(report(news.length ? news : facts.slice(-1)));
  } else if (/what happened/i.test(request.said)) {
    yield* speak(report(facts.slice(-3)));
  } else {
    if (news.length) yield* speak(`${report(news)}\n\n`);
    yield* answer(request.said);
  }
}

function answer(said: string): Iterable<ScriptStep> {
  const order = { orderId: /\d+/.exec(said)?.[0] ?? "1042" };
  const mentions = (words: RegExp) => words.test(said.toLowerCase());

  if (mentions(/remind/)) return speak("I will set a reminder.", { call: "remind", input: reminderIn(said) });
  if (mentions(/bye\b/)) return speak("Goodbye, and climb safely.", { call: "end_conversation" });
  if (mentions(/story/)) return speak(STORY);
  if (mentions(/refund/) && needsManager(order.orderId))
    return speak("I will ask a manager for that refund.", { call: "largeRefund", input: order });
  if (mentions(/refund/)) return speak("I will ask for that refund.", { call: "refund", input: order });
  if (mentions(/export/)) return speak("The export takes about 30 seconds.", { call: "exportOrders" });
  if (mentions(/investigate/)) {
    const task = `Look up order ${order.orderId}, and check the stock of rope.`;
    return speak("I will hand this to the investigator.", { call: "investigate", input: { task } });
  }
  const lookup = mentions(/order/) ? [{ call: "lookupOrder", input: order }] : [];
  const product = /(?:for|of) ([\w ]+)/.exec(said)?.[1] ?? "rope";
  const warehouses = mentions(/warehouse|stock/) ? WAREHOUSES : [];
  const calls = [
    ...lookup,
    ...warehouses.map((warehouse) => ({ call: "checkWarehouse", input: { warehouse, product } })),
  ];
  return calls.length ? speak("Let me check.", ...calls) : speak(HELP);
}

function reminderIn(said: string): { about: string; inSeconds: number } {
  const [delay = "", count = "10", unit = "second"] = /\bin (\d+) (second|minute|hour|day)s?/i.exec(said) ?? [];
  const about = /\b(?:to|about|of) (.+)/.exec(said.replace(delay, ""))?.[1]?.trim() ?? "you asked for one";
  return { about, inSeconds: Number(count) * (SECONDS[unit.toLowerCase()] ?? 1) };
}

function report(facts: Fact[]): string {
  if (facts.length === 0) return "No tool has been called yet.";
  const lines = facts.map(({ tool, text }) => `- \`${tool}\`: ${text.replaceAll("\n", "\n  ")}`);
  const isWaiting = facts.some(({ text }) => text.includes("Its result will follow"));
  const promise = isWaiting ? "\n\nI will tell you when I hear more. Meanwhile, ask me anything." : "";
  return `I am a scripted model, so I can only repeat what I was told:\n\n${lines.join("\n")}${promise}`;
}

/** Two words at a time, at about the pace of a real model. */
function* speak(text: string, ...calls: ScriptStep[]): Generator<ScriptStep> {
  for (const [words] of text.matchAll(/(\S+\s*){1,2}/g)) yield* [words, { waitMs: text === STORY ? 150 : 25 }];
  yield* calls;
}

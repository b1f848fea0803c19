// Once calm: the history and its export agree with the books, and the export carries the conversation to another session.
import type { LanguageModelV4, LanguageModelV4Prompt } from "@ai-sdk/provider";
import { KEY_GRANT } from "../../src/access/grant.ts";
import { runOperation } from "../../src/durable/operations/handlers.ts";
import { Runtime } from "../../src/durable/runtime.ts";
import type { Entry, Message } from "../../src/protocol/history.ts";
import { sameJson } from "../../src/protocol/json.ts";
import { DEFAULT_LIMITS } from "../../src/protocol/limits.ts";
import { markersIn } from "./auxiliary.ts";
import { command } from "./command.ts";
import { Disk } from "./disk.ts";
import { settled } from "./globals.ts";
import { textIn } from "./messages.ts";
import { modelFor } from "./model.ts";
import { must } from "./must.ts";
import { textsOf } from "./seen.ts";
import type { World } from "./world.ts";

export async function auditHistory(world: World) {
  await checkEntries(world);
  const pages = await exported(world);
  const messages = pages.flat();
  const texts = messages.flatMap((message) => (textIn(message).includes("<data>") ? [] : textIn(message)));
  const expected = world.root.monitor.history.turns().flatMap((turn) => textsOf(turn));
  must(sameJson(markersIn(texts.join()), markersIn(expected.join())), "An export holds the branch, and nothing else");
  must(new Set(messages.map(({ id }) => id)).size === messages.length, "Each exported message has an id of its own");
  must(
    pages.every(([first]) => first?.role !== "tool"),
    "No page parts a call from its result",
  );
  await checkCopy(world, pages);
}

async function checkEntries(world: World) {
  const { history } = world.root.monitor;
  const entries: Entry[] = [];
  for (let more: boolean | undefined = true; more;) {
    await command(
      world,
      "getHistory",
      { before: entries.at(-1)?.id, limit: 3 },
      {
        answered(page) {
          entries.push(...page.entries);
          more = page.more;
        },
      },
    );
  }
  const all = [...history.entries.values()];
  const expected = history.branch().map(({ id, parent }) => {
    const siblings = all.filter((other) => other.parent === parent).map((other) => other.id);
    return { id, parentId: parent?.id ?? null, siblings };
  });
  const listed = entries.map(({ id, parentId, siblings }) => ({ id, parentId, siblings })).reverse();
  must(
    sameJson(listed, expected),
    () => `The history is ${JSON.stringify(expected)}, and not ${JSON.stringify(listed)}`,
  );
}

async function exported(world: World) {
  const pages: Message[][] = [];
  const limit = world.random.oneOf([2, 5, 100]);
  for (let more: boolean | undefined = true; more;) {
    await command(
      world,
      "getMessages",
      { after: pages.at(-1)?.at(-1)?.id, limit },
      {
        answered(page) {
          pages.push(page.messages);
          more = page.more;
        },
      },
    );
  }
  return pages;
}

/** The copy gets all that comes before the last run's input, and is then sent that input. */
async function checkCopy(world: World, pages: Message[][]) {
  const { history, conversation } = world.root.monitor;
  const run = history.leaf?.run;
  const original = run?.id === LAST_RUN && conversation.wholePromptOf(run);
  if (!original || world.setup.describeImages) return;
  let prompt: LanguageModelV4Prompt | undefined;
  const copy = emptySession({
    ...modelFor(world.root, "main"),
    doStream(options) {
      prompt = options.prompt;
      return new Promise(() => {});
    },
  });
  for (const page of pages) {
    const end = page.findIndex(({ id }) => id === run.id);
    const messages = end < 0 ? page : page.slice(0, end);
    if (messages.length) await runOperation(copy, KEY_GRANT, "appendMessages", { messages });
    if (end >= 0) break;
  }
  await runOperation(copy, KEY_GRANT, "send", { input: world.inputs.get(run.id) });
  await settled();
  await runOperation(copy, KEY_GRANT, "abort", {});
  // Notes that follow the input belong to the last run, which the copy has not been given.
  const length = original.findLastIndex((message) => JSON.stringify(message).includes(`input-${run.id}.`)) + 1;
  const [ours, theirs] = [original.slice(0, length), prompt].map(withoutCallIds);
  must(ours === theirs, () => `A copy reads the same conversation:\n${ours}\nand not:\n${theirs}`);
  world.reached("a copy read the same conversation");
}

/** The id of a plain run that ends some schedules, so that a prompt shows the whole branch as it was left. */
export const LAST_RUN = "last";

function emptySession(model: LanguageModelV4) {
  const fail = () => must(false, "A copy needs nothing but its model") as never;
  const platform = { name: "copy", limits: DEFAULT_LIMITS, storage: new Disk(), alarm: Infinity, apiKey: undefined };
  return new Runtime({ ...platform, factory: () => ({ model }), setAlarm: () => {}, post: fail, crash: fail });
}

function withoutCallIds(prompt: LanguageModelV4Prompt | undefined) {
  return JSON.stringify(prompt, (key, value: unknown) => {
    if (key === "toolCallId") return undefined;
    const isObject = value && typeof value === "object" && !Array.isArray(value);
    return isObject ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  });
}

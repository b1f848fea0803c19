// A support conversation with Claude: what the model and Cloudflare bill for it, and what it leaves in storage.
import assert from "node:assert/strict";
import { range } from "../lib/numbers.mjs";
import { RUNTIMES } from "../sides.mjs";
import { atRest } from "./footprint.mjs";
import { pace } from "./speed.mjs";

export const TURNS = 20;
/** The turns take these numbers of calls in rotation, each call in a round of its own. */
const CALLS = [1, 0, 2, 1];
/** The mock counts four characters as a token. */
const textOf = (tokens, sentence) => "".padEnd(tokens * 4, sentence);
const INSTRUCTIONS = textOf(2000, "Answer from the shop's policies, and look an order up before you speak of it. ");
const RESULT = textOf(500, "Order 1042 has one blue kettle, was paid for on Monday, and left the depot today. ");
const REPLY = range(40).map(() => textOf(4, "It is on its way"));
const DELTAS_A_SECOND = 40;

const TOKENS = {
  input_tokens: "Input tokens, not cached",
  cache_creation_input_tokens: "Input tokens written to the cache",
  cache_read_input_tokens: "Input tokens read from the cache",
  output_tokens: "Output tokens",
};

export const conversation = {
  sides: [...RUNTIMES, "ai-chat-caching"],
  rounds: 1,
  model: "claude",
  bindings: { METERED: true, MODEL: "claude-sonnet-5-5", INSTRUCTIONS },
  together: true,
  rows: {
    ...Object.fromEntries(
      Object.entries(TOKENS).map(([key, label]) => [key, { label, unit: "count", isDetail: true }]),
    ),
    chatRows: { label: `Billed rows, a conversation of ${TURNS} turns`, unit: "count" },
    chatAlarmsRung: { label: "Alarms that ring in it", unit: "count", isDetail: true },
    chatSeconds: { label: "The length of its turns", unit: "s", isDetail: true },
    chatStored: { label: `Stored, after a conversation of ${TURNS} turns`, unit: "KiB" },
  },
  async round(worker) {
    const chat = await worker.open();
    chat.onTool = () => RESULT;
    const replies = [];
    let chatSeconds = 0;
    for (const index of range(TURNS)) {
      const turn = await chat.send();
      replies.push(turn.reply);
      for (let calls = 0; calls < CALLS[index % CALLS.length]; calls++) {
        const asked = chat.nextRequest();
        replies.at(-1).call("work", { key: chat.tag });
        replies.push(await asked);
        assert(replies.at(-1).prompt.includes(RESULT), "The model did not get the call's result.");
      }
      await pace(replies.at(-1), REPLY.slice(1), DELTAS_A_SECOND);
      chatSeconds += (await turn.answer(REPLY.slice(0, 1), replies.at(-1))).ms / 1000;
    }
    const { rows, alarmsRung } = await atRest(worker, chat);
    const tokens = Object.keys(TOKENS).map((key) => [key, replies.reduce((sum, { usage }) => sum + usage[key], 0)]);
    const chatStored = (await worker.storedBytes(chat)) / 1024;
    return { ...Object.fromEntries(tokens), chatRows: rows, chatAlarmsRung: alarmsRung, chatSeconds, chatStored };
  },
};

// Anthropic's rules for prompt caching: https://platform.claude.com/docs/en/build-with-claude/prompt-caching
import assert from "node:assert/strict";
import { hash } from "node:crypto";

const MAX_MARKS = 4;
/** How many blocks are searched for an earlier request's entry, counting back from a mark and including it. */
const LOOKBACK = 20;
/** A shorter prefix is not cached. */
const MIN_TOKENS = 1024;

export const tokensIn = (text) => Math.ceil(text.length / 4);

/** Nothing here expires, since a conversation of the benchmark never pauses for the five minutes that an entry lasts. */
export class PromptCache {
  #entries = new Set();

  /** The input tokens that a request is billed. Each of its marks writes one entry, for the whole prefix up to it. */
  charge(request) {
    const prefixes = prefixesOf(request);
    const marks = prefixes.filter(({ mark }) => mark);
    assert(marks.length <= MAX_MARKS, "The request has too many cache marks.");
    assert(!marks.some(({ mark }) => mark.ttl === "1h"), "Only entries that last five minutes are priced.");

    const searched = marks.flatMap((marked) => prefixes.slice(0, prefixes.indexOf(marked) + 1).slice(-LOOKBACK));
    const read = longest(searched.filter(({ key }) => this.#entries.has(key)));
    const written = marks.filter(({ tokens }) => tokens >= MIN_TOKENS);
    for (const { key } of written) this.#entries.add(key);
    return {
      input_tokens: longest(prefixes) - longest(written),
      cache_creation_input_tokens: longest(written) - read,
      cache_read_input_tokens: read,
    };
  }
}

const longest = (prefixes) => Math.max(0, ...prefixes.map(({ tokens }) => tokens));

/** For each block: a hash of the request up to it, the tokens up to it, and its mark. */
function prefixesOf({ model, tools = [], system = [], messages, thinking, tool_choice, cache_control }) {
  const blocks = [
    ...tools.map((block) => ({ block })),
    ...blocksIn(system).map((block) => ({ block })),
    // A change to either of these settings keeps only the tools and the system prompt cached.
    ...messages.flatMap(({ role, content }) =>
      blocksIn(content).map((block) => ({ block, role, thinking, tool_choice })),
    ),
  ];
  let prefix = { key: model, tokens: 0 };
  const prefixes = blocks.map(({ block: { cache_control: mark, ...block }, ...place }) => {
    const key = hash("sha256", JSON.stringify([prefix.key, place, block]));
    return (prefix = { key, tokens: prefix.tokens + tokensIn(textOf(block)), mark });
  });
  // A mark on the request itself stands for one on its last block.
  prefix.mark ??= cache_control;
  return prefixes;
}

const blocksIn = (content) => (typeof content === "string" ? [{ type: "text", text: content }] : content);

/** What the model reads of a block, so that no side pays for how its package lays out the JSON. */
function textOf(block) {
  if (block.type === "text") return block.text;
  if (block.type === "tool_use") return block.name + JSON.stringify(block.input);
  if (block.type === "tool_result") return blocksIn(block.content).map(textOf).join("");
  return JSON.stringify([block.name, block.description, block.input_schema]);
}

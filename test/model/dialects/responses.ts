import { createOpenAI } from "@ai-sdk/openai";
import { BASE_URL, signed, streamed, type Dialect } from "../wire.ts";

interface Item {
  type?: string;
  id?: string;
  role?: string;
  call_id?: string;
  encrypted_content?: string;
  caller?: { caller_id?: string };
}

/** `done` is what the item has gained by its end. With `false` it never ends. */
export function item(
  output_index: number,
  added: Item & Record<string, unknown>,
  middle: object[] = [],
  done: object | false = {},
) {
  return [
    { type: "response.output_item.added", output_index, item: added },
    ...middle.map((event) => ({ ...event, output_index, item_id: added.id })),
    ...(done
      ? [{ type: "response.output_item.done", output_index, item: { ...added, status: "completed", ...done } }]
      : []),
  ];
}

export function response(id: string, items: object[][], ending: "completed" | "incomplete" | false = "completed") {
  const usage = { input_tokens: 100, output_tokens: 10 };
  const incomplete_details = ending === "incomplete" ? { reason: "max_output_tokens" } : null;
  return [
    { type: "response.created", response: { id, created_at: 1, model: "gpt-5" } },
    ...items.flat(),
    ...(ending ? [{ type: `response.${ending}`, response: { usage, incomplete_details } }] : []),
  ];
}

export const responses: Dialect = {
  name: "OpenAI Responses",
  model: (fetch) => createOpenAI({ baseURL: BASE_URL, apiKey: "key", fetch })("gpt-5"),
  tooLong: "Your input exceeds the context window of this model.",
  error(status, message) {
    const code = status === 400 ? "invalid_prompt" : "server_error";
    return { type: "error", sequence_number: 1, error: { type: code, code, message } };
  },

  events(script) {
    const { id, finish } = script;
    const items = streamed(script).map(({ piece, index, deltas, closed }) => {
      const as = (type: string) => deltas.map((delta) => ({ type: `response.${type}.delta`, delta, summary_index: 0 }));
      if ("text" in piece)
        return item(index, { type: "message", id: `msg_${id}_${index}` }, as("output_text"), closed && {});
      if ("think" in piece) {
        const reasoning = { type: "reasoning", id: `rs_${id}_${index}` };
        return item(index, reasoning, as("reasoning_summary_text"), closed && { encrypted_content: signed(id) });
      }
      const call = { type: "function_call", id: `fc_${id}_${index}`, call_id: `call_${id}_${index}`, name: piece.call };
      return item(
        index,
        { ...call, arguments: "" },
        as("function_call_arguments"),
        closed && { arguments: deltas.join("") },
      );
    });
    return response(id, items, !!finish && (finish === "length" ? "incomplete" : "completed"));
  },

  fault({ input, store }: { input: Item[]; store?: boolean }, issued) {
    const stored = new Map<string | undefined, Item>();
    for (const line of issued.split("\n\n").filter((each) => each.includes('"response.output_item.'))) {
      const made: Item = JSON.parse(line.slice("data: ".length)).item;
      stored.set(made.id, made);
    }
    const lost = input.find(({ type, id }) => type === "item_reference" && (store === false || !stored.has(id)));
    if (lost) return `Item with id '${lost.id}' not found.`;
    const ids = input.flatMap(({ id }) => id ?? []);
    if (new Set(ids).size < ids.length) return "Duplicate item found";

    const items = input.map((given) => (given.type === "item_reference" ? stored.get(given.id)! : given));
    const open = new Map<string | undefined, string>();
    for (const [index, { type = "", call_id: id, encrypted_content: sealed, caller }] of items.entries()) {
      if (type === "reasoning" && (items[index + 1]?.role ?? (items[index + 1] ? "" : "user")) === "user") {
        return "Item of type 'reasoning' was provided without its required following item.";
      }
      if (sealed && !issued.includes(sealed)) return "The encrypted content could not be verified.";
      if (caller?.caller_id && !open.has(caller.caller_id)) return "No program found for the call's caller.";
      if (!id) continue;
      if (!type.endsWith("_output")) open.set(id, type);
      else if (`${open.get(id)}_output` === type) open.delete(id);
      else return `No tool call found for ${type} with call_id ${id}.`;
    }
    const unanswered = [...open.values()].find((type) => type !== "program");
    return unanswered && `No tool output found for ${unanswered}.`;
  },
};

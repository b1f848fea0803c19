// What Cloudflare would charge for a million of the paced turns, and the whole bill for a thousand conversations.
import { TURNS } from "../figures/conversation.mjs";
import { rowsOf } from "./rows.mjs";
import { markdown } from "./tables.mjs";

/** US dollars a million, from https://developers.cloudflare.com/durable-objects/platform/pricing/. */
const PRICE = { rows: 1, requests: 0.15, gigabyteSeconds: 12.5 };
const GIGABYTES_AN_OBJECT = 0.128;
const MESSAGES_A_REQUEST = 20;

/** US dollars a million tokens of Claude Sonnet 5.5, from https://platform.claude.com/docs/en/about-claude/pricing. */
const TOKEN_PRICE = {
  input_tokens: 2,
  cache_creation_input_tokens: 2.5,
  cache_read_input_tokens: 0.1,
  output_tokens: 10,
};

export function costRows(results) {
  const parts = (used) => cloudflareCosts(1, used.pacedRows, used.pacedAlarmsRung, used.pacedSeconds);
  return pricedRows(results, "bill", {
    rowCost: ["Rows written", (used) => parts(used).rows],
    requestCost: ["Requests", (used) => parts(used).requests],
    durationCost: ["Duration", (used) => parts(used).duration],
    cost: ["Cloudflare's bill for a million turns", (used) => sum(parts(used))],
  });
}

export function conversationCostRows(results) {
  const model = (used) => sum(Object.entries(TOKEN_PRICE).map(([kind, price]) => used[kind] * price)) / 1000;
  const cloudflare = (used) => sum(cloudflareCosts(TURNS, used.chatRows, used.chatAlarmsRung, used.chatSeconds)) / 1000;
  return pricedRows(results, "conversation", {
    modelCost: ["The model's bill for 1,000 conversations", model],
    cloudflareCost: ["Cloudflare's bill for them", cloudflare],
    wholeCost: [`The whole bill for 1,000 conversations of ${TURNS} turns`, (used) => model(used) + cloudflare(used)],
  });
}

/** For a million times this use. */
function cloudflareCosts(messages, rows, alarmsRung, seconds) {
  return {
    rows: rows * PRICE.rows,
    requests: (messages / MESSAGES_A_REQUEST + alarmsRung) * PRICE.requests,
    duration: seconds * GIGABYTES_AN_OBJECT * PRICE.gigabyteSeconds,
  };
}

/** A row for each label and its cost, which is worked out from what one side used in the figure. */
function pricedRows(results, figure, costs) {
  const measured = rowsOf(results, [figure]);
  const usedBy = (side) => Object.fromEntries(measured.map(({ key, values }) => [key, values[side]]));
  return Object.entries(costs).map(([key, [label, cost]]) => {
    const values = Object.fromEntries(Object.keys(measured[0].values).map((side) => [side, cost(usedBy(side))]));
    return { key, label, unit: "$", values };
  });
}

const sum = (amounts) => Object.values(amounts).reduce((total, amount) => total + amount, 0);

export function priceList() {
  const dollars = (price) => `$${price.toFixed(2)}`;
  return markdown(
    ["Billed", "A million cost", "One turn uses"],
    [
      ["Rows written", dollars(PRICE.rows), "Its billed rows"],
      [
        "Requests",
        dollars(PRICE.requests),
        `1/${MESSAGES_A_REQUEST} for its WebSocket message, and 1 for each alarm that rings`,
      ],
      ["GB-seconds", dollars(PRICE.gigabyteSeconds), `${GIGABYTES_AN_OBJECT} GB from the send to the last frame`],
    ],
  );
}

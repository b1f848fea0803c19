import { type AgentOptions, tool } from "belay-agents";
import { scriptedModel } from "belay-agents/testing";
import * as z from "zod";

export const tools = {
  refund: tool({
    description: "Refund an order",
    inputSchema: z.object({ order: z.number() }),
    needsApproval: true,
    approver: "user",
    execute: () => ({ dollars: 49 }),
  }),
  exportOrders: tool({
    description: "Export all the customer's orders, which takes a while",
    inputSchema: z.object({}),
    async execute(_input, { signal }) {
      await scheduler.wait(30_000, { signal });
      return { rows: 12 };
    },
  }),
};

const typed = (text: string) => text.split(/(?<= )/).flatMap((word) => [word, { waitMs: 30 }]);

/** A script, so that this runs with no key. Any AI SDK model can take its place. */
const model = scriptedModel(({ said, answers: [answer] }) => {
  if (answer?.text.includes("dollars")) return typed("The refund is on its way to your card.");
  if (answer?.text.includes("rows")) return typed("Your export is ready.");
  if (answer) return typed("I have left your order as it is.");
  if (/refund/i.test(said))
    return [...typed("I can do that, once you approve it."), { call: "refund", input: { order: 1042 } }];
  if (/export/i.test(said)) return [...typed("This takes a little while."), { call: "exportOrders", input: {} }];
  return typed("I can refund an order, or export your orders. Which would you like?");
});

export const agent = { model, instructions: "You help a shop's customers.", tools } satisfies AgentOptions;

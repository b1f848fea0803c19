import { subAgent, type AgentOptions } from "belay-agents";
import type { Env } from "./env.ts";
import { chooseModel, chooseVoice } from "./model.ts";
import { OrderInput, orderTools } from "./orders.ts";
import { needsManager } from "./shop.ts";
import { checkWarehouse, endConversation, exportOrders, remind } from "./tools.ts";

export function supportAgent(env: Env): AgentOptions {
  const { lookupOrder, refund, largeRefund } = orderTools(env);
  return {
    model: chooseModel(env),
    live: chooseVoice(env),
    instructions: "You are the support agent of a climbing shop. Be brief, and use your tools rather than guess.",
    tools: {
      lookupOrder,
      checkWarehouse,
      refund,
      largeRefund,
      remind,
      exportOrders,
      end_conversation: endConversation,
      investigate: subAgent({
        description: "Hand a question that needs several look-ups to an investigator",
        instructions: "Investigate with your tools, then report in two sentences.",
        tools: { lookupOrder, checkWarehouse },
      }),
    },
    // A customer confirms a `refund` alone, so the model's choice of tool must not decide whether a manager is asked.
    gate: ({ tool, input }) =>
      tool === "refund" && needsManager(OrderInput.parse(input).orderId)
        ? { verdict: "deny", reason: "This refund needs a manager. Use largeRefund." }
        : { verdict: "allow" },
  };
}

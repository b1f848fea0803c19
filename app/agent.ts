import { subAgent, type AgentOptions } from "belay-agents";
import type { Env } from "./env.ts";
import { chooseModel, chooseVoice } from "./model.ts";
import { orderTools, refundGate } from "./orders.ts";
import { checkWarehouse, endConversation, exportOrders, remind } from "./tools.ts";

export function supportAgent(env: Env, { sessionId }: { sessionId: string }): AgentOptions {
  const { lookupOrder, listOrders, refund, largeRefund } = orderTools(env);
  return {
    model: chooseModel(env),
    live: chooseVoice(env),
    instructions: "You are the support agent of a climbing shop. Be brief, and use your tools rather than guess.",
    tools: {
      lookupOrder,
      listOrders,
      checkWarehouse,
      refund,
      largeRefund,
      remind,
      exportOrders,
      end_conversation: endConversation,
      investigate: subAgent({
        description: "Hand a question that needs several look-ups to an investigator",
        instructions: "Investigate with your tools, then report in two sentences.",
        tools: { lookupOrder, listOrders, checkWarehouse },
      }),
    },
    gate: refundGate(env, sessionId),
  };
}

// The tools that read and write the shop's books.
import { type AgentOptions, tool } from "belay-agents";
import * as z from "zod";
import type { Books, Receipt } from "./books.ts";
import type { Env } from "./env.ts";
import { findOrder, getOrder, MANAGER_ABOVE_DOLLARS, needsManager, type Order, ORDERS } from "./shop.ts";

const OrderInput = z.object({ orderId: z.string().describe("The order's number") });
// The amount is part of the input, so that whoever approves a refund sees it.
const RefundInput = OrderInput.extend({ dollars: z.number().describe("The order's total, from a look-up") });

export type OrderWithRefund = Order & { refund: ReturnType<Books["refundOf"]> };
type ToolOf<Input, Output> = ReturnType<typeof tool<Input, Output>>;
type RefundTool = ToolOf<z.infer<typeof RefundInput>, Receipt>;

export function orderTools(env: Env): {
  lookupOrder: ToolOf<z.infer<typeof OrderInput>, OrderWithRefund>;
  listOrders: ToolOf<Record<string, never>, OrderWithRefund[]>;
  refund: RefundTool;
  largeRefund: RefundTool;
} {
  const booksOf = ({ sessionId }: { sessionId: string }) => env.BOOKS.getByName(sessionId);

  const lookupOrder = tool({
    description: "Look up an order, and whether it has been refunded",
    inputSchema: OrderInput,
    readOnly: true,
    execute: async ({ orderId }, call) => ({ ...getOrder(orderId), refund: await booksOf(call).refundOf(orderId) }),
  });

  const listOrders = tool({
    description: "List the customer's orders",
    inputSchema: z.object({}),
    readOnly: true,
    execute: (_, call) =>
      Promise.all(ORDERS.map(async (order) => ({ ...order, refund: await booksOf(call).refundOf(order.id) }))),
  });

  /** It finishes even if the run is stopped. After a crash, `verify` asks the books, so it is paid exactly once. */
  const anyRefund: Omit<RefundTool, "description"> = {
    inputSchema: RefundInput,
    needsApproval: true,
    finishOnStop: true,
    execute: async ({ orderId }, call) => {
      await booksOf(call).draft(call.idempotencyKey, orderId);
      return booksOf(call).pay(call.idempotencyKey);
    },
    verify: async (_, call) => {
      const found = await booksOf(call).find(call.idempotencyKey);
      if (found === "none") return { status: "absent" };
      return found === "on its way" ? { status: "pending" } : { status: "done", output: found };
    },
    undo: ({ output }, call) => booksOf(call).reverse(output.receipt),
  };

  return {
    lookupOrder,
    listOrders,
    refund: {
      ...anyRefund,
      description: `Refund an order of up to $${MANAGER_ABOVE_DOLLARS} in full. The customer confirms it.`,
      approver: "user",
      userMayUndo: true,
    },
    largeRefund: {
      ...anyRefund,
      description: `Refund an order of over $${MANAGER_ABOVE_DOLLARS} in full. A manager decides, while the chat goes on.`,
      background: true,
    },
  };
}

/** Nobody is asked to approve a refund that cannot be paid, or that is not what it claims to be. */
export function refundGate(env: Env, sessionId: string): AgentOptions["gate"] {
  const deny = (reason: string) => ({ verdict: "deny", reason }) as const;
  return async ({ tool: name, input }) => {
    if (name !== "refund" && name !== "largeRefund") return { verdict: "allow" };
    const { orderId, dollars } = RefundInput.parse(input);
    const order = findOrder(orderId);
    if (!order) return deny(`There is no order ${orderId}.`);
    if (dollars !== order.dollars) return deny(`The total of order ${orderId} is $${order.dollars}.`);
    // A customer confirms a `refund` alone, so the model's choice of tool must not decide whether a manager is asked.
    if (name === "refund" && needsManager(orderId)) return deny("This refund needs a manager. Use largeRefund.");
    const earlier = await env.BOOKS.getByName(sessionId).refundOf(orderId);
    return earlier === "none" ? { verdict: "allow" } : deny(`Order ${orderId} has already been refunded.`);
  };
}

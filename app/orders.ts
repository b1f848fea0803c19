// The tools that read and write the shop's books.
import { tool } from "belay-agents";
import * as z from "zod";
import type { Books, Receipt } from "./books.ts";
import type { Env } from "./env.ts";
import { getOrder, MANAGER_ABOVE_DOLLARS, type Order } from "./shop.ts";

export const OrderInput = z.object({ orderId: z.string().describe("The order's number") });
type OrderWithRefund = Order & { refund: ReturnType<Books["refundOf"]> };
type OrderTool<Output> = ReturnType<typeof tool<z.infer<typeof OrderInput>, Output>>;

export function orderTools(env: Env): {
  lookupOrder: OrderTool<OrderWithRefund>;
  refund: OrderTool<Receipt>;
  largeRefund: OrderTool<Receipt>;
} {
  const booksOf = ({ sessionId }: { sessionId: string }) => env.BOOKS.getByName(sessionId);

  const lookupOrder = tool({
    description: "Look up an order, and whether it has been refunded",
    inputSchema: OrderInput,
    readOnly: true,
    execute: async ({ orderId }, call) => ({ ...getOrder(orderId), refund: await booksOf(call).refundOf(orderId) }),
  });

  /** It finishes even if the run is stopped. After a crash, `verify` asks the books, so it is paid exactly once. */
  const anyRefund: Omit<OrderTool<Receipt>, "description"> = {
    inputSchema: OrderInput,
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

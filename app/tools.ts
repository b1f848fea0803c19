import { task, tool } from "belay-agents";
import * as z from "zod";
import * as shop from "./shop.ts";

/** Slow, and heeds its signal: a stop ends it at once. */
export const checkWarehouse = tool({
  description: "Count a product in one warehouse. It is slow, so check several warehouses at once.",
  inputSchema: z.object({ warehouse: z.enum(shop.WAREHOUSES), product: z.string() }),
  idempotent: true,
  execute: async ({ warehouse, product }, call) => ({
    warehouse,
    inStock: await shop.countStock(warehouse, product, call),
  }),
});

/** Sets a schedule. When it is due, the agent speaks without being asked. */
export const remind = tool({
  description: "Remind the customer of something later",
  inputSchema: z.object({ about: z.string().max(200), inSeconds: z.number().min(0).max(31_536_000) }),
  execute: async ({ about, inSeconds }, { schedule }) => {
    const at = new Date(Date.now() + inSeconds * 1000).toISOString();
    // The model reads this as the app's words, so the customer's are quoted.
    const { nextAt } = await schedule({ at, input: `A reminder is due. Its subject is: ${JSON.stringify(about)}` });
    return { dueAt: nextAt };
  },
});

/** A task: the session sleeps between polls, and a stop is passed on to `cancel`. */
export const exportOrders = task({
  description: "Export all of the customer's orders to a file",
  inputSchema: z.object({}),
  start: () => ({ status: "pending", handle: shop.startExport(), progress: 0 }),
  poll: (job) => {
    const percent = shop.exportPercent(job);
    return percent < 100 ? { status: "pending", progress: percent } : exported;
  },
  // The pretend job has nothing to tear down, but it may have finished before the stop reached it.
  cancel: (job) => (job && shop.exportPercent(job) === 100 ? exported : undefined),
});
const exported = { status: "done", output: { file: "orders.csv", rows: 2 } } as const;

/** Ends the run from the inside, once this round has finished. */
export const endConversation = tool({
  description: "End the conversation. Say goodbye in the same reply.",
  inputSchema: z.object({}),
  execute: (_, { cancelRun }) => {
    cancelRun("The customer said goodbye.");
    return "The conversation has ended.";
  },
});

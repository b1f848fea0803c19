// A pretend climbing shop. Only its books keep state, so its export jobs outlive a restart as a real service's would.

export interface Order {
  id: string;
  items: string[];
  dollars: number;
  status: string;
}

export const WAREHOUSES = ["Denver", "Lyon", "Osaka"] as const;
type Warehouse = (typeof WAREHOUSES)[number];

export const ORDERS: Order[] = [
  { id: "1042", items: ["chalk bag", "belay device"], dollars: 48, status: "out for delivery" },
  { id: "2077", items: ["70 m rope", "harness", "12 quickdraws"], dollars: 640, status: "held at customs" },
];
const AISLES: Record<Warehouse, number> = { Denver: 4, Lyon: 8, Osaka: 12 };
export const MANAGER_ABOVE_DOLLARS = 100;
const EXPORT_MS = 30_000;

export function findOrder(id: string): Order | undefined {
  return ORDERS.find((order) => order.id === id);
}

export function needsManager(orderId: string): boolean {
  return (findOrder(orderId)?.dollars ?? 0) > MANAGER_ABOVE_DOLLARS;
}

export function getOrder(id: string): Order {
  const order = findOrder(id);
  if (!order)
    throw new Error(`There is no order ${id}. Your orders are ${ORDERS.map((each) => each.id).join(" and ")}.`);
  return order;
}

/** Walks one aisle a second, and gives up when the signal fires. */
export async function countStock(
  warehouse: Warehouse,
  product: string,
  { signal, progress }: { signal: AbortSignal; progress: (value: unknown) => void },
): Promise<number> {
  const aisles = AISLES[warehouse];
  for (let aisle = 1; aisle <= aisles; aisle++) {
    progress({ progress: aisle - 1, total: aisles, message: `Aisle ${aisle} of ${aisles}` });
    await scheduler.wait(1000, { signal });
  }
  return aisles * product.length;
}

export function startExport(): { startedAt: number } {
  return { startedAt: Date.now() };
}

export function exportPercent(job: { startedAt: number }): number {
  return Math.min(100, Math.floor(((Date.now() - job.startedAt) / EXPORT_MS) * 100));
}

import { DurableObject } from "cloudflare:workers";
import { getOrder } from "./shop.ts";

export interface Receipt {
  dollars: number;
  receipt: string;
}

interface Refund extends Receipt {
  orderId: string;
  /** When the money arrives. A draft has no such time yet. */
  paidAt?: number;
  reversed?: true;
}

const PAYMENT_MS = 5000;

/**
 * One customer's refunds, as a payment service keeps them: apart from the agent, and by idempotency key. A refund is
 * drafted and then paid, so that a look-up can discard the draft and be sure that no late request pays it.
 */
export class Books extends DurableObject {
  readonly #refunds = this.ctx.storage.kv;

  draft(key: string, orderId: string): void {
    if (this.#refunds.get(key)) return;
    this.#refunds.put<Refund>(key, { orderId, dollars: getOrder(orderId).dollars, receipt: `R-${key.slice(-8)}` });
  }

  /** Like a real payment, it goes through once it is sent, whatever becomes of the caller. */
  async pay(key: string): Promise<Receipt> {
    const refund = this.#refunds.get<Refund>(key);
    if (!refund) throw new Error("This refund's draft has been discarded.");
    if (!refund.paidAt && this.refundOf(refund.orderId) !== "none")
      throw new Error(`Order ${refund.orderId} has already been refunded.`);
    const { dollars, receipt, paidAt = Date.now() + PAYMENT_MS } = refund;
    this.#refunds.put(key, { ...refund, paidAt });
    await scheduler.wait(Math.max(0, paidAt - Date.now()));
    return { dollars, receipt };
  }

  /** What became of the refund with this key. If it was not sent, it no longer can be. */
  find(key: string): Receipt | "on its way" | "none" {
    const refund = this.#refunds.get<Refund>(key);
    if (refund?.paidAt)
      return refund.paidAt > Date.now() ? "on its way" : { dollars: refund.dollars, receipt: refund.receipt };
    this.#refunds.delete(key);
    return "none";
  }

  /** Takes a refund back. Repeating it changes nothing. */
  reverse(receipt: string): void {
    for (const [key, refund] of Array.from(this.#refunds.list<Refund>()))
      if (refund.receipt === receipt) this.#refunds.put(key, { ...refund, reversed: true });
  }

  refundOf(orderId: string): "paid" | "on its way" | "none" {
    for (const [, { orderId: id, paidAt, reversed }] of this.#refunds.list<Refund>())
      if (id === orderId && paidAt && !reversed) return paidAt > Date.now() ? "on its way" : "paid";
    return "none";
  }
}

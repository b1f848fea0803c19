// How the offline model puts the outcome of a call into a shop's words.
import type { Receipt } from "./books.ts";
import type { Fact } from "./facts.ts";
import type { OrderWithRefund } from "./orders.ts";

const list = new Intl.ListFormat("en-GB");

const REFUND_STATUS = { none: "", paid: " It has been refunded.", "on its way": " Its refund is on its way." };

/** One sentence or two about a call. */
export function describe(fact: Fact): string {
  const subject = subjectOf(fact);
  switch (fact.outcome) {
    case "done":
      return describeResult(fact);
    case "undone":
      return `${subject} was undone.`;
    case "awaiting approval":
      return `${subject} is with a manager, and I will tell you what they decide. Meanwhile, ask me anything.`;
    case "running":
      return `${subject} is still finishing.`;
    case "denied":
      return `${subject} was declined.${fact.reason && ` The reason given: ${fact.reason}`}`;
    case "no effect":
      return `${subject} was stopped, and nothing came of it.`;
    case "unknown":
      return `${subject} was stopped partway, so I have no result for it.`;
    case "failed":
      return fact.reason;
  }
}

function subjectOf({ tool, input }: Fact): string {
  if (isRefund(tool)) return `The $${input.dollars} refund for order ${input.orderId}`;
  if (tool === "checkWarehouse") return `The count of ${input.product} in ${input.warehouse}`;
  if (tool === "exportOrders") return "The export of your orders";
  return tool === "remind" ? "The reminder" : "The look-up";
}

export function isRefund(tool: string): boolean {
  return tool === "refund" || tool === "largeRefund";
}

function describeResult({ tool, input, output }: Fact): string {
  if (isRefund(tool)) {
    const { dollars, receipt } = output as Receipt;
    return `I have refunded **$${dollars}** for order ${input.orderId}. Your receipt is ${receipt}.`;
  }
  switch (tool) {
    case "lookupOrder": {
      const { id, items, dollars, status, refund } = output as OrderWithRefund;
      return `Order ${id} (${list.format(items)}, $${dollars}) is **${status}**.${REFUND_STATUS[refund]}`;
    }
    case "listOrders":
      return `Here are your orders:\n\n${tableOf(output as OrderWithRefund[])}`;
    case "checkWarehouse":
      return `${input.warehouse} has **${(output as { inStock: number }).inStock}** in stock.`;
    case "exportOrders": {
      const { file, rows } = output as { file: string; rows: number };
      return `Your export is ready: ${file}, with ${rows} orders.`;
    }
    case "remind":
      return "Your reminder is set. You will find it here when it is due.";
    default:
      return String(output);
  }
}

function tableOf(orders: OrderWithRefund[]): string {
  const rows = orders.map(({ id, items, dollars, status, refund }) => {
    const state = { none: status, paid: "refunded", "on its way": "refund on its way" }[refund];
    return `| ${id} | ${items.join("<br>")} | $${dollars} | ${state} |`;
  });
  return ["| Order | Items | Total | Status |", "|-|-|-:|-|", ...rows].join("\n");
}

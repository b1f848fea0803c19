import { el } from "./dom.js";

/** The shop's own card for a refund. The widget adds its state, and the buttons to approve or undo it. */
function refund({ input, output, settlement }) {
  if (!input?.dollars) return undefined;
  const receipt = (settlement?.output ?? output)?.receipt;
  const amount = input.dollars.toLocaleString("en-US", { style: "currency", currency: "USD" });
  const details = `Order ${input.orderId}, ${receipt ? `receipt ${receipt}` : "back to your card"}`;
  return el("p", "refund", el("b", "", amount), el("span", "", details));
}

export const cards = { refund, largeRefund: refund };

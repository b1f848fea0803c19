import { el } from "./dom.js";

/** Lets the visitor play the manager: lists the calls that the customer may not decide, and decides them in the back end. */
export function openDesk(desk, chat) {
  let listed;

  function update() {
    const calls = chat.view.runs
      .flatMap(({ rounds }) => rounds.flatMap((round) => round.calls))
      .filter(({ status, approver }) => status === "awaiting_approval" && approver !== "user");
    const ids = calls.map(({ id }) => id).join();
    if (ids === listed) return;
    listed = ids;
    desk.hidden = calls.length === 0;
    desk.replaceChildren(...calls.map(rowOf));
  }

  function rowOf({ id: callId, input }) {
    const problem = el("span", "is-error");
    problem.role = "alert";
    const button = (label, approved) => {
      const element = el("button", "", label);
      element.addEventListener("click", async () => {
        const body = JSON.stringify({ sessionId: chat.client.sessionId, callId, approved });
        const response = await fetch("manager/decisions", { method: "POST", body }).catch(() => undefined);
        problem.textContent = response?.ok ? "" : "That did not go through. Try again.";
        if (response?.ok) chat.focus();
      });
      return element;
    };
    const request = el(
      "p",
      "",
      el("b", "", "You are the manager. "),
      `Refund $${input.dollars} for order ${input.orderId}? `,
      problem,
    );
    return el("div", "", request, button("Deny as manager", false), button("Approve as manager", true));
  }

  chat.addEventListener("belay-change", update);
  update();
}

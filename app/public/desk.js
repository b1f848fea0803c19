/** Points the visitor to the console while a call waits that the customer may not decide. */
export function openDesk(desk, chat) {
  const needsManager = ({ status, approver }) => status === "awaiting_approval" && approver !== "user";
  function update() {
    desk.hidden = !chat.view.runs.some(({ rounds }) => rounds.some(({ calls }) => calls.some(needsManager)));
  }
  chat.addEventListener("belay-change", update);
  update();
}

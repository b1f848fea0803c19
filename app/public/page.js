import { cards } from "./cards.js";
import { openDesk } from "./desk.js";
import { inspect } from "./inspector.js";

const chat = document.querySelector("belay-chat");
chat.texts = {
  intro: "Ask about an order, our stock or a refund. You can stop me at any time.",
  unavailable: 'The chat needs guest sessions: set GUESTS to "on", and a BELAY_API_KEY.',
  tools: { lookupOrder: "Look up order", listOrders: "Your orders", largeRefund: "Refund", remind: "Set reminder" },
  fields: { orderId: "Order", id: "Order", dollars: "Total ($)", inSeconds: "Due in (seconds)", dueAt: "Due" },
};
chat.cards = cards;
chat.suggestions = ["Show my order history", "Check every warehouse for rope", "Refund order 1042"];
inspect(chat);
openDesk(document.querySelector("#desk"), chat);

for (const prompt of document.querySelectorAll("#prompts button")) {
  prompt.addEventListener("click", () => {
    chat.send(prompt.value);
    chat.scrollIntoView({ block: "nearest" });
    // With the focus in the chat, Esc stops the run.
    chat.focus();
  });
}

document.querySelector("#theme").addEventListener("click", () => {
  const isDark =
    (chat.getAttribute("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  const theme = isDark ? "light" : "dark";
  chat.setAttribute("theme", theme);
  document.documentElement.style.colorScheme = theme;
});

const { model, scripted, voice } = await (await fetch("demo.json")).json();
Object.assign(document.querySelector("#model"), {
  hidden: false,
  textContent: scripted ? "Scripted model, no AI" : model,
});
chat.toggleAttribute("voice", voice);

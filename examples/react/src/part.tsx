import type { BelayChat } from "belay-agents/react";
import type { Message } from "./belay.ts";

type MessagePart = Message["parts"][number];

export function textOf(parts: MessagePart[]): string {
  return parts.map((part) => (part.type === "text" ? part.text : "")).join("");
}

export function Part({ part, decide }: { part: MessagePart; decide: BelayChat["addToolApprovalResponse"] }) {
  if (part.type === "text") return <p>{part.text}</p>;
  if (part.type === "steering-message") return <p className="steering">{textOf(part.parts)}</p>;
  if (part.type !== "tool-refund" && part.type !== "tool-exportOrders") return null;
  return (
    <div className="call">
      <strong>{part.type === "tool-refund" ? `Refund order ${part.input?.order}` : "Export your orders"}</strong>
      {part.state === "approval-requested" ? (
        <div>
          <button className="primary" onClick={() => void decide({ id: part.approval.id, approved: true })}>
            Approve
          </button>{" "}
          <button onClick={() => void decide({ id: part.approval.id, approved: false })}>Deny</button>
        </div>
      ) : (
        <span>{outcomeOf(part)}</span>
      )}
    </div>
  );
}

function outcomeOf(part: Extract<MessagePart, { type: `tool-${string}` }>): string {
  if (part.state === "output-denied") return "Denied";
  if (part.state === "output-error") return part.errorText;
  if (part.state !== "output-available") return "Working…";
  return part.type === "tool-refund" ? `$${part.output.dollars} refunded` : `${part.output.rows} orders exported`;
}

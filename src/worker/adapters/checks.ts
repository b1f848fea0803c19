import type { Call } from "../../protocol/shapes/call.ts";
import { type ChatEvent, isLast } from "./chat-events.ts";

/**
 * The AI SDK can hand a call to `onToolCall` only in the call's own step, and a round may go on before its call has
 * been checked. So the returned function holds events back until the check has shown whose call it is.
 */
export function holdDuringChecks(): (event: ChatEvent) => ChatEvent[] {
  const held: ChatEvent[] = [];
  const latest = new Map<string, Call>();
  return (event) => {
    held.push(event);
    if (event.type === "call" && event.call.background) latest.set(event.call.id, event.call);
    if (!isLast(event) && [...latest.values()].some(({ status }) => status === "checking")) return [];
    return held.splice(0).map((each) => {
      if (each.type !== "call" || each.call.status !== "checking") return each;
      return { ...each, call: latest.get(each.call.id) ?? each.call };
    });
  };
}

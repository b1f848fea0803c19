// How a sub-agent's object and its calls are named.
import type { State } from "../state.ts";

/** A session's id has no slash, so no route can name this object. */
export function childName(callId: string): string {
  return `/${callId}`;
}

export function isChildName(name: string): boolean {
  return name.startsWith("/");
}

/** A sub-agent's call ids start with the id of its parent's call, so an id shows the way down to its call. */
export function idPrefix(state: State): string {
  return state.head.lineage ? `${state.head.lineage.callId}_` : "";
}

/** If the call with this id is in a sub-agent, the id of this object's call that leads to it. */
export function holderOf(state: State, id: string): string | undefined {
  const end = id.indexOf("_", idPrefix(state).length);
  const callId = id.slice(0, end);
  return end > 0 && state.get(`child/${callId}`) ? callId : undefined;
}

// What the chat protocols have in common. A run's frames become chat events, which each protocol encodes its own way.
import type { Call } from "../../protocol/shapes/call.ts";
import type { AgentResult } from "../../protocol/shapes/result.ts";
import type { Round } from "../../protocol/shapes/round.ts";
import type { Run } from "../../protocol/shapes/run.ts";

export type TextKind = "reasoning" | "text";

export type Steering = NonNullable<Run["steering"]>[number];

/** A stream's last event is `paused`, `ended` or `lost`. */
export type ChatEvent =
  | ({ type: "steered" } & Steering)
  | { type: "round" | "retracted"; round: number }
  /** `offset` is the position in all the round's text of that kind. */
  | { type: "wrote"; round: number; kind: TextKind; offset: number; text: string }
  | ({ type: "replied"; round: number } & Pick<Round, "sources" | "files">)
  /** `stateChanged` is false when its status and settlement are as before, and only a detail such as progress is new. */
  | { type: "call"; round: number; call: Call; stateChanged: boolean }
  | { type: "paused"; calls: Call[] }
  | { type: "ended"; result: AgentResult }
  /** In place of the end of a run that another follows in the same stream. */
  | { type: "next"; runId: string }
  | { type: "lost"; message: string };

export function isLast({ type }: ChatEvent): boolean {
  return type === "paused" || type === "ended" || type === "lost";
}

/** Writes one stream in one chat protocol. */
export interface ChatEncoder {
  /** The chunks that start the stream. */
  opening: object[];
  encode: (event: ChatEvent) => object[];
  /** Whether the client can answer this call, once the stream has ended. */
  canAnswer: (call: Call) => unknown;
  headers?: Record<string, string>;
  /** The data of the last server-sent event, if the protocol has a fixed one. */
  terminator?: string;
}

// The type of a session's messages, as the chat routes send them.
import type { UIMessage } from "@ai-sdk/react";
import type { InferUITool, Tool as AiTool, UITools } from "ai";
import type { Call } from "../protocol/shapes/call.ts";
import type { AgentResult } from "../protocol/shapes/result.ts";
import type { Trigger } from "../protocol/shapes/run.ts";
import type { Task, Tool } from "../tools/tool.ts";

/**
 * A message of `useBelayChat`. With the type of the agent's tools, each `tool-NAME` part has its input and output typed.
 * `Metadata` is what the app sends with its own messages.
 */
export type ChatMessage<Tools = UITools, Metadata = unknown> = UIMessage<
  ReplyMetadata & Partial<Metadata>,
  { call: CallDetails; "follow-up": Trigger },
  { [Name in keyof Tools & string]: InputAndOutput<Tools[Name]> }
>;

/** A reply has `runId` from its start, and the rest once it has ended. */
type ReplyMetadata = Partial<Pick<AgentResult, "runId" | "stopReason" | "cancel" | "error" | "usage" | "handedOff">> & {
  /** Who wrote an appended reply, such as a member of staff. */
  author?: string;
};

/** What a tool part cannot hold of a call. */
type CallDetails = Pick<Call, "status" | "progress" | "question" | "truncated" | "background"> & {
  /** How the call's work ended after it was cut short. */
  settlement?: NonNullable<Call["settlement"]>["state"];
  /** Whether that work had an effect, if that is known. */
  effect?: NonNullable<Call["settlement"]>["effect"];
  /** How far the call's undo has got. */
  undo?: NonNullable<Call["undo"]>["state"];
};

type InputAndOutput<Definition> =
  Definition extends Task<infer Input, infer _Handle, infer Output>
    ? { input: Input; output: Output }
    : Definition extends Tool<infer Input, infer Output>
      ? { input: Input; output: Output }
      : Definition extends AiTool
        ? InferUITool<Definition>
        : { input: unknown; output: unknown };

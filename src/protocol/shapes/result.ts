import type { JSONValue } from "@ai-sdk/provider";
import type { ModelMessage } from "@ai-sdk/provider-utils";
import * as z from "zod";
import type { Json } from "../json.ts";
import { schemaFor } from "../schema-for.ts";
import { AnyJson } from "./basics.ts";
import { Usage } from "./usage.ts";
import { Round } from "./round.ts";

/** The stop that ended a run. */
export type Cancel = {
  /** Who stopped it. `parent` is the session above a sub-agent, and `newer_run` a send with `ifBusy: "interrupt"`. */
  by: "client" | "tool" | "hook" | "parent" | "newer_run";
  /** Whether it stopped at once, or after its round had finished. */
  when: "now" | "after_round";
  /** The reason that came with the stop. */
  reason?: string;
};
export const Cancel: z.ZodType<Cancel, Cancel> = schemaFor<Cancel>()(
  z.object({
    by: z.enum(["client", "tool", "hook", "parent", "newer_run"]),
    when: z.enum(["now", "after_round"]),
    reason: z.string().optional(),
  }),
);

/** An AI SDK type, narrowed to JSON. A type with `unknown` in it would make its RPC method return `never`. */
export type AsJson<T> = JSONValue extends T
  ? Json
  : T extends URL | ArrayBuffer | Uint8Array
    ? never
    : { [Key in keyof T]: AsJson<T[Key]> };

/** Something that prompts began to leave out during a run. The stored history still has it. */
export type LeftOut = {
  /**
   * - `turns`: all that comes before the entry, and perhaps its first rounds, since the conversation is too long.
   * - `text`: the entry's input or a tool's answer in it, which the provider refused or which is larger than the window.
   * - `file`: one of the entry's files.
   * - `provider_data`: signatures, reasoning and the like from earlier replies.
   */
  what: "turns" | "text" | "file" | "provider_data";
  /** The id of the run or message. */
  entryId?: string;
  /** The file's type. */
  mediaType?: string;
};
export const LeftOut: z.ZodType<LeftOut, LeftOut> = schemaFor<LeftOut>()(
  z.object({
    what: z.enum(["turns", "text", "file", "provider_data"]),
    entryId: z.string().optional(),
    mediaType: z.string().optional(),
  }),
);

/** How a run ended. It is written once, and reads the same for ever. */
export type AgentResult = {
  /** The run's id. */
  runId: string;
  /** Why the run ended. `length` means that the reply reached the model's limit on output. */
  stopReason: "completed" | "cancelled" | "max_rounds" | "budget" | "length" | "error";
  /** The final answer, or "" if there is none. */
  text: string;
  /** Who stopped a cancelled run, and why. */
  cancel?: Cancel;
  /** Why the run failed. */
  error?: {
    /** The kind of failure, such as `agent_error`. */
    code: string;
    /** The cause. Without the `inspect` scope, it is a fixed sentence that does not give the cause. */
    message: string;
  };
  /** The rounds that finished, in order. */
  rounds: Round[];
  /** The last round, if its reply was complete but its calls were cut short. */
  cutOffRound?: Round;
  /** What had arrived of a reply that was cut while it streamed. */
  partialMessage?: {
    /** The text so far. */
    text: string;
    /** The reasoning so far. Left out without the `inspect` scope. */
    reasoning?: string;
  };
  /** The provider's id for the reply that was cut, with which its usage can be looked up. */
  cutOffGenerationId?: string;
  /** Milliseconds from the request to the first chunk of the reply that was cut. */
  cutOffFirstChunkMs?: number;
  /** What this run's prompts had to leave out, beyond what earlier runs' prompts did. */
  leftOut?: LeftOut[];
  /** For a run that was sent with an `outputSchema`: its answer, parsed and checked. */
  output?: Json;
  /** It was a steering message, and this round of that run was the first to read it. */
  joined?: { runId: string; round: number };
  /** The conversation was handed to a person, so its input was stored and no model was asked. */
  handedOff?: true;
  /** In a voice conversation, the user's last words, if no complete reply followed them. */
  heard?: string;
  /**
   * This run's input and finished rounds, as AI SDK messages. Left out without the `inspect` scope, although this type
   * requires it.
   */
  history: AsJson<ModelMessage>[];
  /** What the run was known to have used when it ended. `Run.usage` also has what was learnt later. */
  usage: Usage;
  /** What the gate's checks cost, in US dollars. Left out without the `inspect` scope, although this type requires it. */
  gateCost: number;
};
export const AgentResult: z.ZodType<AgentResult, AgentResult> = schemaFor<AgentResult>()(
  z.object({
    runId: z.string(),
    stopReason: z.enum(["completed", "cancelled", "max_rounds", "budget", "length", "error"]),
    text: z.string(),
    cancel: Cancel.optional(),
    error: z.object({ code: z.string(), message: z.string() }).optional(),
    rounds: z.array(Round),
    cutOffRound: Round.optional(),
    partialMessage: z.object({ text: z.string(), reasoning: z.string().optional() }).optional(),
    cutOffGenerationId: z.string().optional(),
    cutOffFirstChunkMs: z.number().optional(),
    leftOut: z.array(LeftOut).optional(),
    output: AnyJson.optional(),
    joined: z.object({ runId: z.string(), round: z.number() }).optional(),
    handedOff: z.literal(true).optional(),
    heard: z.string().optional(),
    history: z.array(z.unknown() as z.ZodType<AsJson<ModelMessage>, AsJson<ModelMessage>>),
    usage: Usage,
    gateCost: z.number(),
  }),
);

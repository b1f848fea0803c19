import type { JSONSchema7 } from "@ai-sdk/provider";
import { asSchema, type FlexibleSchema } from "@ai-sdk/provider-utils";
import * as z from "zod";
import { checkOptions, type Rules } from "../protocol/options.ts";
import { type Json, toJson, withoutUndefined } from "../protocol/json.ts";
import { OutputSchema } from "../protocol/output-schema.ts";
import { TOOL_OPTION_RULES } from "../tools/check.ts";
import { type Definition, isBareSchema } from "../tools/definition.ts";
import type { ToolOptions } from "../tools/tool.ts";
import { AGENT_RULES } from "./check.ts";
import type { AgentOptions } from "./options.ts";

/** What the model gives a sub-agent. */
export interface SubAgentInput {
  /** The whole task. The sub-agent sees nothing else of the conversation. */
  task: string;
  /** How it should work. The model can give this only if the sub-agent has no `instructions` of its own. */
  instructions?: string;
}

type CallOptions = Pick<
  ToolOptions<SubAgentInput>,
  "description" | "needsApproval" | "approver" | "private" | "readOnly" | "background" | "timeoutMs"
> & {
  /** Zod, a Standard Schema or JSON Schema that its answer must fit. The call's output is then that answer, parsed. */
  outputSchema?: FlexibleSchema<unknown> | JSONSchema7;
};
type OwnOptions = Partial<Omit<AgentOptions, "retention" | "live">>;

/** A symbol, since only the runtime reads it. */
export const ANSWER_SCHEMA: unique symbol = Symbol("answerSchema");

/** What `subAgent()` returns. Put it in an agent's `tools`. */
export interface SubAgent extends ToolOptions<SubAgentInput> {
  /** The sub-agent's own options. */
  agent: OwnOptions;
  /** Its `outputSchema`, as JSON Schema. */
  [ANSWER_SCHEMA]?: Record<string, Json>;
}

const RULES: Rules<CallOptions & OwnOptions> = {
  ...TOOL_OPTION_RULES,
  ...AGENT_RULES,
  outputSchema: TOOL_OPTION_RULES.inputSchema,
};

/** These belong on a sub-agent's own tools. A tool's other options stay ignored, since released programs may pass them. */
const EFFECT_OPTIONS = ["verify", "undo", "userMayUndo"];

const NotBlank = z.string().refine((text) => text.trim() !== "", "Must not be empty");
const Task = z.object({ task: NotBlank.describe("The whole task. The sub-agent sees nothing else.") });
const TaskWithInstructions = Task.extend({ instructions: z.string().describe("How it should work.").optional() });

/**
 * Declares a task that another agent does, in a Durable Object of its own. Its final answer is the call's output.
 *
 * It inherits `model`, `gate`, `timeouts` and `prices` unless it sets its own.
 */
export function subAgent(options: CallOptions & OwnOptions): SubAgent {
  checkOptions(options, RULES, "subAgent: ");
  const {
    description,
    needsApproval,
    approver,
    private: isPrivate,
    readOnly,
    background,
    timeoutMs,
    outputSchema,
    ...agent
  } = options;
  const unusable = EFFECT_OPTIONS.find((name) => Reflect.get(agent, name));
  if (unusable) throw new TypeError(`subAgent: ${unusable}: A sub-agent has no such option.`);
  const inputSchema = agent.instructions === undefined ? TaskWithInstructions : Task;
  return {
    description,
    needsApproval,
    approver,
    private: isPrivate,
    readOnly,
    background,
    timeoutMs,
    inputSchema,
    [ANSWER_SCHEMA]: outputSchema && asJsonSchema(outputSchema),
    agent,
  };
}

function asJsonSchema(given: NonNullable<CallOptions["outputSchema"]>): Record<string, Json> {
  const schema = isBareSchema(given) ? given : asSchema(given).jsonSchema;
  const { data, error } = OutputSchema.safeParse(schema instanceof Promise ? undefined : toJson(schema));
  if (data) return data;
  throw new TypeError(
    `subAgent: ${["outputSchema", ...(error.issues[0]?.path ?? [])].join(".")}: ${error.issues[0]?.message}`,
  );
}

export function isSubAgent(tool: Definition): tool is Definition & SubAgent {
  return "agent" in tool;
}

/**
 * A sub-agent's own options, over those that it inherits. The settings of a model are inherited only with the model.
 */
export function inherit(parent: AgentOptions, own: OwnOptions, instructions: string | undefined): AgentOptions {
  const { fallbackModels, contextWindow, modelSettings, describeImages, settleUsage } = parent;
  return {
    ...(!own.model && { fallbackModels, contextWindow, modelSettings, describeImages, settleUsage }),
    ...withoutUndefined(own),
    // Released programs may use `undefined` to shed a setting such as the parent's `toolChoice`.
    ...("modelSettings" in own && { modelSettings: own.modelSettings }),
    model: own.model ?? parent.model,
    instructions: own.instructions ?? instructions,
    promptCaching: own.promptCaching ?? parent.promptCaching,
    // The `false` that `condition && gate` leaves must not waive the parent's gate.
    gate: own.gate || parent.gate,
    // A spread can bring this one along, but a sub-agent is erased only with its parent.
    retention: undefined,
    timeouts: { ...parent.timeouts, ...withoutUndefined(own.timeouts) },
    prices: { ...parent.prices, ...own.prices },
  };
}

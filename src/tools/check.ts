import { isRecord } from "../protocol/json.ts";
import {
  ANYTHING,
  BOOLEAN,
  checkOptions,
  either,
  FUNCTION,
  NOT_NEGATIVE,
  OBJECT,
  orOff,
  POSITIVE,
  type Rule,
  type Rules,
  STRING,
} from "../protocol/options.ts";
import type { Definition } from "./definition.ts";
import type { ToolOptions } from "./tool.ts";

const FLAG = orOff(BOOLEAN);
const HANDLER = orOff(FUNCTION);

/** The options that tools and tasks share. */
export const TOOL_OPTION_RULES: Rules<ToolOptions<unknown>> = {
  description: orOff(either(STRING, FUNCTION)),
  // A lazy schema is a function, and so are some Standard Schemas.
  inputSchema: { ...either(OBJECT, FUNCTION), expected: "a Zod schema, a Standard Schema or a JSON Schema" },
  idempotent: FLAG,
  readOnly: FLAG,
  needsApproval: { ...orOff(either(BOOLEAN, FUNCTION)), aliases: ["requiresApproval", "approvalRequired"] },
  approver: orOff({ expected: '"user"', accepts: (value) => value === "user" }),
  finishOnStop: FLAG,
  background: orOff(either(BOOLEAN, OBJECT)),
  verify: HANDLER,
  undo: HANDLER,
  userMayUndo: FLAG,
  private: { ...FLAG, aliases: ["isPrivate"] },
  timeoutMs: POSITIVE,
  toModelOutput: HANDLER,
  providerOptions: orOff(OBJECT),
};

/** `type`, `id` and `args` are the AI SDK's to set, and an app's own keys may well resemble them. */
const RULES: Rules<Omit<Definition, symbol | "type" | "id" | "args">> = {
  ...TOOL_OPTION_RULES,
  execute: HANDLER,
  start: HANDLER,
  poll: HANDLER,
  cancel: HANDLER,
  pollIntervalMs: NOT_NEGATIVE,
  signalStart: FLAG,
  strict: FLAG,
  inputExamples: ANYTHING,
};

/** A provider's factory moves each option that it does not know into `args`, a misspelt `needsApproval` too. */
const PROVIDER_ARGS_RULES: Record<string, Rule> = { needsApproval: ANYTHING };

/** Throws an error that names an option that is misspelt, missing or of the wrong type, in any kind of tool. */
export function checkTool(tool: Definition): void {
  checkOptions(tool, RULES);
  if (isRecord(tool.background)) checkOptions(tool.background, { afterMs: NOT_NEGATIVE }, "background.");
  if (tool.type === "provider") {
    if (isRecord(tool.args)) checkOptions(tool.args, PROVIDER_ARGS_RULES);
  } else if (!tool.inputSchema) {
    throw new TypeError(`inputSchema: Expected ${RULES.inputSchema.expected}.`);
  }
}

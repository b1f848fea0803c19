// Any kind of tool, as the runtime reads it.
import type { JSONSchema7, LanguageModelV4FunctionTool, LanguageModelV4ProviderTool } from "@ai-sdk/provider";
import { asSchema } from "@ai-sdk/provider-utils";
import { messageOf } from "../protocol/errors.ts";
import { isRecord, type Json, toJson } from "../protocol/json.ts";
import { createValidator } from "./json-schema.ts";
import type { SlowPoller } from "./source-runtime.ts";
import type { Task, Tool, Tools } from "./tool.ts";

export interface Definition
  extends
    SlowPoller,
    Omit<Tool<unknown>, "description">,
    Partial<Pick<Task<unknown>, "start" | "poll" | "cancel" | "pollIntervalMs" | "signalStart">>,
    Pick<LanguageModelV4FunctionTool, "strict" | "inputExamples"> {
  description?: string | ((options: { context: unknown }) => string);
  /** These three are set on a provider's own tool. */
  type?: string;
  id?: LanguageModelV4ProviderTool["id"];
  args?: Record<string, unknown>;
}

interface Schema {
  json: () => Promise<JSONSchema7>;
  /** Returns the input as the handler takes it, or throws an error that names the field. */
  parse: (input: Json) => Promise<unknown>;
}

const schemas = new WeakMap<object, Schema>();

export function definitionIn(tools: Tools | undefined, name: string): Definition | undefined {
  return tools && Object.hasOwn(tools, name) ? tools[name] : undefined;
}

/** The tool as it is described to a model. */
export async function specOf(
  name: string,
  tool: Definition,
  context: unknown,
): Promise<LanguageModelV4FunctionTool | LanguageModelV4ProviderTool> {
  const { description, strict, inputExamples, providerOptions } = tool;
  if (tool.type === "provider" && tool.id) return { type: "provider", name, id: tool.id, args: tool.args ?? {} };
  return {
    type: "function",
    name,
    description: typeof description === "function" ? description({ context }) : description,
    inputSchema: await schemaOf(tool).json(),
    strict,
    inputExamples,
    providerOptions,
  };
}

export function parseInput(tool: Definition, input: Json): Promise<unknown> {
  // A copy, so that a handler that changes its input does not change the record.
  return schemaOf(tool).parse(toJson(input));
}

function schemaOf({ inputSchema }: Definition): Schema {
  const schema = schemas.get(inputSchema) ?? readSchema(inputSchema);
  schemas.set(inputSchema, schema);
  return schema;
}

/** Whether it is plain JSON Schema, and not one of the kinds that the AI SDK reads. */
export function isBareSchema(given: Definition["inputSchema"]): given is JSONSchema7 {
  return typeof given === "object" && !("~standard" in given) && !("jsonSchema" in given);
}

function readSchema(given: Definition["inputSchema"]): Schema {
  const schema = isBareSchema(given) ? { jsonSchema: given, validate: undefined } : asSchema(given);
  // Not every Standard Schema can describe itself. The model then learns its shape from the errors.
  const opaque = "~standard" in given && given["~standard"].vendor !== "zod" && !("jsonSchema" in given["~standard"]);
  const json = async (): Promise<JSONSchema7> => (opaque ? { type: "object", properties: {} } : schema.jsonSchema);
  let findProblems: ((input: Json) => string) | undefined;

  const parse = async (input: Json): Promise<unknown> => {
    if (schema.validate) {
      const result = await schema.validate(input);
      if (result.success) return result.value;
      throw new Error(issuesOf(result.error));
    }
    findProblems ??= createValidator(await json());
    const problems = findProblems(input);
    if (problems) throw new Error(problems);
    return input;
  };
  return { json, parse };
}

function issuesOf(error: Error): string {
  const issues = "issues" in error ? error.issues : error.cause;
  if (!Array.isArray(issues)) return messageOf(error);
  const nameOf = (step: unknown): string => String(isRecord(step) ? step.key : step);
  return (issues as { path?: unknown[]; message: string }[])
    .map(({ path = [], message }) => `${path.map(nameOf).join(".") || "input"}: ${message}`)
    .join("; ");
}

// Offers each tool under a name and a schema that its provider accepts, and translates calls to it in both directions.
import type { LanguageModelV4CallOptions, LanguageModelV4FunctionTool } from "@ai-sdk/provider";
import { isRecord } from "../protocol/json.ts";
import { SAFE_NAME, safeName } from "../protocol/tool-names.ts";
import { mapParts } from "./parts.ts";
import { isClaude, VALID_ARGUMENT_NAME } from "./providers/anthropic.ts";
import type { Target } from "./providers/api.ts";
import { isObject, type Schema } from "./schema/keywords.ts";
import { portableSchema, WRAPPER_FIELD } from "./schema/portable.ts";
import { allowsStrictMode } from "./schema/strict.ts";
import { asJson, asString, parseArguments } from "./values.ts";

interface ToolCall {
  toolName: string;
  input: string;
}

export interface AdaptedTools {
  options: LanguageModelV4CallOptions;
  /** Turns a call as the model wrote it into a call of the real tool. */
  restoreCall: <Call extends ToolCall>(call: Call) => Call;
}

interface Translation {
  realName: string;
  offered: LanguageModelV4FunctionTool;
  /** Whether the real input is the one field of the offered input. */
  isWrapped: boolean;
  /** The offered name of each argument that has another. */
  aliases: Map<string, string>;
}

export function adaptTools(options: LanguageModelV4CallOptions, target: Target): AdaptedTools {
  const translations =
    options.tools?.flatMap((tool) => (tool.type === "function" ? translate(tool, target) : [])) ?? [];
  const byRealName = new Map(translations.map((each) => [each.realName, each]));
  const byOfferedName = new Map(translations.map((each) => [each.offered.name, each]));
  const providersOwn = new Set(options.tools?.flatMap((tool) => (tool.type === "provider" ? tool.name : [])));
  // History simplifies the name of a call that never started. The model must still read the name that it can call.
  const bySimpleName = new Map(translations.map((each) => [each.realName.replace(/[^\w-]/g, "_").slice(0, 64), each]));
  const nameOf = (name: string): string => {
    if (providersOwn.has(name)) return name;
    // An earlier call may be to a tool that has since been removed.
    return (byRealName.get(name) ?? bySimpleName.get(name))?.offered.name ?? offeredName(name);
  };

  const tools = options.tools?.map((tool) => byRealName.get(tool.name)?.offered ?? tool);
  const prompt = mapParts(options.prompt, (part, { role }) => {
    if (part.type === "tool-result" && role === "tool") return { ...part, toolName: nameOf(part.toolName) };
    if (part.type !== "tool-call" || part.providerExecuted) return part;
    return { ...part, toolName: nameOf(part.toolName), input: offeredInput(part.input, byRealName.get(part.toolName)) };
  });
  const { toolChoice: choice } = options;
  const toolChoice = choice?.type === "tool" ? { ...choice, toolName: nameOf(choice.toolName) } : choice;

  const restoreCall: AdaptedTools["restoreCall"] = (call) => {
    const translation = byOfferedName.get(call.toolName);
    return translation ? { ...call, toolName: translation.realName, input: realInput(call.input, translation) } : call;
  };
  return { options: { ...options, tools, prompt, toolChoice }, restoreCall };
}

function offeredName(name: string): string {
  return SAFE_NAME.test(name) ? name : safeName(name);
}

function translate(tool: LanguageModelV4FunctionTool, { api, modelId }: Target): Translation {
  const { schema, isWrapped, isRewritten } = portableSchema(tool.inputSchema);
  const names = isClaude(modelId) || api === "anthropic" ? Object.keys(schema.properties as Schema) : [];
  const aliases = new Map(
    names.filter((name) => !VALID_ARGUMENT_NAME.test(name)).map((name) => [name, safeName(name)]),
  );
  const required = (schema.required as string[] | undefined)?.map((name) => aliases.get(name) ?? name);
  const inputSchema = aliases.size ? { ...schema, properties: renamed(schema.properties, aliases), required } : schema;
  const needsAllRequired = api === "chat" || api === "responses" || modelId.startsWith("openai/");
  const offered = {
    ...tool,
    name: offeredName(tool.name),
    description: asString(tool.description)?.toWellFormed(),
    inputSchema: inputSchema as LanguageModelV4FunctionTool["inputSchema"],
    strict: tool.strict && (api === "unknown" || api === "google" || allowsStrictMode(schema, needsAllRequired)),
    // Anthropic refuses an example that does not match the schema.
    inputExamples: isRewritten || aliases.size ? undefined : tool.inputExamples,
  };
  return { realName: tool.name, offered, isWrapped, aliases };
}

function offeredInput(input: unknown, translation: Translation | undefined): unknown {
  if (translation?.isWrapped && !isObject(input)) return { [WRAPPER_FIELD]: input };
  return translation?.aliases.size ? renamed(input, translation.aliases) : input;
}

function realInput(text: string, { isWrapped, aliases }: Translation): string {
  if (!isWrapped && !aliases.size) return text;
  const input = asJson(parseArguments(text).input);
  if (!isObject(input)) return text;
  if (isWrapped) return WRAPPER_FIELD in input ? JSON.stringify(input[WRAPPER_FIELD]) : text;
  return JSON.stringify(renamed(input, new Map([...aliases].map(([real, alias]) => [alias, real]))));
}

function renamed(value: unknown, names: Map<string, string>): unknown {
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [names.get(name) ?? name, field]));
}

// What an agent's options, and the settings of its class, may hold.
import { DIRECTORY_RULE } from "../protocol/directory/option.ts";
import { dig, isRecord } from "../protocol/json.ts";
import type { Limits } from "../protocol/limits.ts";
import {
  ANYTHING,
  BOOLEAN,
  checkOptions,
  either,
  FUNCTION,
  NOT_NEGATIVE,
  OBJECT,
  objectOf,
  orOff,
  POSITIVE,
  type Rule,
  type Rules,
  STRING,
  STRINGS,
} from "../protocol/options.ts";
import { checkBilling } from "./billing.ts";
import type { AgentOptions, RoundOptions, Timeouts } from "./options.ts";
import { CREATE_TRACER } from "./tracing.ts";

const HOOK = orOff(FUNCTION);

/** A model's names are stored with each request's usage. */
export function hasStorableNames(model: unknown): boolean {
  return ["modelId", "provider"].every((name) => typeof (dig(model, name) ?? "") === "string");
}

const MODEL: Rule = {
  expected: "an AI SDK LanguageModelV4, as a provider package makes, with strings for its modelId and provider",
  accepts: (model) => typeof dig(model, "doStream") === "function" && hasStorableNames(model),
};

const TIMEOUT_RULES: Rules<Timeouts> = {
  firstChunkMs: POSITIVE,
  idleMs: POSITIVE,
  stepMs: POSITIVE,
  approvalMs: POSITIVE,
};

/** Only the spelling is checked here. The provider judges the values. */
const MODEL_SETTING_RULES: Record<string, Rule> = {
  maxOutputTokens: ANYTHING,
  temperature: ANYTHING,
  stopSequences: ANYTHING,
  presencePenalty: ANYTHING,
  frequencyPenalty: ANYTHING,
  responseFormat: ANYTHING,
  toolChoice: ANYTHING,
  providerOptions: ANYTHING,
};

export const AGENT_RULES: Rules<AgentOptions> = {
  model: { ...MODEL, accepts: (model) => MODEL.accepts(model) && dig(model, "specificationVersion") === "v4" },
  fallbackModels: orOff({
    expected: `an array, each of whose items is ${MODEL.expected}`,
    accepts: (models) => Array.isArray(models) && models.every(MODEL.accepts),
  }),
  instructions: orOff(either(STRING, FUNCTION)),
  tools: orOff({ ...OBJECT, expected: "an object of tools by name" }),
  toolSources: {
    expected: "an array of sources, each with a string for its id and a function for its tools",
    accepts: (sources) => Array.isArray(sources) && sources.every(isToolSource),
  },
  modelSettings: orOff(objectOf(MODEL_SETTING_RULES)),
  maxRounds: POSITIVE,
  budget: OBJECT,
  prices: OBJECT,
  timeouts: orOff(objectOf(TIMEOUT_RULES)),
  contextWindow: POSITIVE,
  summarize: orOff(either(BOOLEAN, MODEL)),
  promptCaching: BOOLEAN,
  live: orOff({
    expected: "what live() from belay-agents/live returns",
    accepts: (live) => typeof dig(live, "converse") === "function",
  }),
  retention: objectOf({ idleMs: POSITIVE }),
  gate: HOOK,
  retryCall: HOOK,
  onMaxRounds: HOOK,
  prepareRound: HOOK,
  onEvent: HOOK,
  settleUsage: HOOK,
  describeImages: orOff(MODEL),
};

function isToolSource(source: unknown): boolean {
  return isRecord(source) && typeof source.id === "string" && typeof source.tools === "function";
}

/** Throws an error that names an option that is misspelt, missing or of the wrong type. */
export function checkAgent(options: AgentOptions): void {
  if (!isRecord(options)) throw new TypeError("Expected the agent's options, with at least a model.");
  checkOptions(options, AGENT_RULES);
  const { model, retention, toolSources = [] } = options;
  if (!model) throw new TypeError(`model: Expected ${MODEL.expected}.`);
  if (retention && !retention.idleMs) throw new TypeError(`retention.idleMs: Expected ${POSITIVE.expected}.`);
  if (new Set(toolSources.map((source) => source.id)).size < toolSources.length) {
    throw new TypeError("toolSources: Each source needs an id of its own.");
  }
  checkBilling(options);
}

const ROUND_RULES: Rules<RoundOptions> = {
  model: AGENT_RULES.model,
  activeTools: { ...STRINGS, aliases: ["tools"] },
  modelSettings: AGENT_RULES.modelSettings,
};

/** Checks what `prepareRound` has returned. */
export function checkRoundOptions(options: RoundOptions): void {
  checkOptions(options, ROUND_RULES);
}

const LIMIT_RULES: Rules<Limits> = {
  requestBytes: POSITIVE,
  jsonDepth: POSITIVE,
  queuedRuns: NOT_NEGATIVE,
  callsPerRound: POSITIVE,
  connections: POSITIVE,
  outputBytes: POSITIVE,
  roundBytes: POSITIVE,
  shownChars: POSITIVE,
  readers: POSITIVE,
  unsentBytes: POSITIVE,
  subAgentDepth: NOT_NEGATIVE,
};

export const SETTINGS_RULES: Rules<Record<"binding" | "onInput" | "limits" | "tracing" | "directory", unknown>> = {
  directory: DIRECTORY_RULE,
  binding: STRING,
  onInput: HOOK,
  limits: objectOf(LIMIT_RULES),
  tracing: {
    expected: "what otlp() from belay-agents/otel returns",
    accepts: (tracing) => isRecord(tracing) && CREATE_TRACER in tracing,
  },
};

/** Checks the arguments of `defineAgent`. */
export function checkAgentClass(factory: unknown, settings: unknown): void {
  if (typeof factory !== "function") {
    throw new TypeError("defineAgent: Expected a function that returns the agent's options.");
  }
  checkOptions(settings, SETTINGS_RULES, "defineAgent: ");
}

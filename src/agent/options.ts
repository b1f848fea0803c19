import type { LanguageModelV4, LanguageModelV4CallOptions } from "@ai-sdk/provider";
import type { StoredEvent } from "../protocol/frames.ts";
import type { Json } from "../protocol/json.ts";
import type { Call } from "../protocol/shapes/call.ts";
import type { Usage } from "../protocol/shapes/usage.ts";
import type { HookContext } from "../tools/invocation.ts";
import type { Awaitable, Tools, ToolSource } from "../tools/tool.ts";
import type { Budget, Price } from "../protocol/billing.ts";

/** How long the runtime waits, in milliseconds. */
export interface Timeouts {
  /**
   * The longest wait from a model request to its first chunk.
   * @default 120_000 (2 minutes)
   */
  firstChunkMs: number;
  /**
   * The longest wait between two chunks of a reply.
   * @default 60_000 (1 minute)
   */
  idleMs: number;
  /**
   * The longest that one call of `start`, `poll`, `cancel`, a tool source, `onEvent` or `settleUsage` may take.
   * @default 30_000 (30 seconds)
   */
  stepMs: number;
  /**
   * The longest that a call waits for approval, or for a login to an MCP server. It then closes as `not_started`.
   * @default 86_400_000 (24 hours)
   */
  approvalMs: number;
}

/** What a gate decides about a call. */
export interface Verdict {
  /**
   * - `allow`: the call goes on, and still waits for approval if its tool has `needsApproval`.
   * - `deny`: it never runs.
   * - `ask`: it waits for a decision by someone with the `approve` scope.
   */
  verdict: "allow" | "deny" | "ask";
  /** Why. The model reads the reason for a denial. */
  reason?: string;
  /**
   * What the check cost, in US dollars. It counts against budgets.
   * @default 0
   */
  cost?: number;
}

/**
 * What `live()` from `belay-agents/live` returns. It carries the voice code, so that other agents need not bundle it.
 */
export interface Live {
  /** Begins one conversation. Only the runtime calls it. */
  converse: (call: never) => Promise<unknown>;
}

/** What `prepareRound` may choose for one round. Whatever it leaves out is the agent's own. */
export interface RoundOptions {
  /** Takes the place of the agent's `model`. Its `fallbackModels` stay. */
  model?: LanguageModelV4;
  /** The names of the tools that the model is offered. A call to any other fails like one to an unknown tool. */
  activeTools?: string[];
  /** Merged over the agent's `modelSettings`. */
  modelSettings?: AgentOptions["modelSettings"];
}

/**
 * What an agent is made of. An option that is misspelt or has the wrong type ends the run with an error that names it.
 */
export interface AgentOptions {
  /** The model that replies: any AI SDK `LanguageModelV4`. */
  model: LanguageModelV4;
  /**
   * The models to ask, in order, when a request fails for a reason other than its prompt, such as an outage or a rate
   * limit. A run stays on the model that answered, and the next run starts with `model`.
   */
  fallbackModels?: LanguageModelV4[];
  /** The system prompt, or a function that gives it before each model request. */
  instructions?: string | ((hook: HookContext) => Awaitable<string>);
  /** The tools by name: from `tool`, `task`, `subAgent`, the AI SDK's `tool`, or a provider. */
  tools?: Tools;
  /**
   * Sources of tools that are only known at run time, such as `mcpSource()`. On a clash of names `tools` wins, and then
   * the earlier source.
   */
  toolSources?: ToolSource[];
  /** The AI SDK's settings for each request, such as `maxOutputTokens`, `temperature` and `providerOptions`. */
  modelSettings?: Omit<LanguageModelV4CallOptions, "prompt" | "tools" | "abortSignal" | "includeRawChunks">;
  /**
   * The most model replies in one run. The run then ends as `max_rounds`, unless `onMaxRounds` allows more.
   * @default 25
   */
  maxRounds?: number;
  /**
   * What one run, and the whole session, may spend. It is checked before each model request, and a run that has reached
   * it ends as `budget`.
   * @default No limit
   */
  budget?: Budget;
  /** Prices by model id, for providers that report no cost. */
  prices?: Record<string, Price>;
  /** How long to wait for the model, for a task's steps and for approvals. */
  timeouts?: Partial<Timeouts>;
  /**
   * The most tokens that a prompt may hold. Past it, the older half of the conversation is left out.
   * @default 1_000_000, or less once the provider refuses a prompt as too long
   */
  contextWindow?: number;
  /**
   * Keeps a summary of what is left out of prompts: `true` for the agent's own model, or another model to write it.
   * @default false
   */
  summarize?: boolean | LanguageModelV4;
  /**
   * Marks each prompt for the cache of a provider that caches nothing without a mark, such as Anthropic. With `false`,
   * only your own marks are sent.
   * @default true
   */
  promptCaching?: boolean;
  /**
   * Lets the agent hold voice conversations. Make it with `live()` from `belay-agents/live`.
   * @experimental
   */
  live?: Live;
  /**
   * Erases the session, as `DELETE` does, some time after its last use. Reading is not a use.
   * @default The session is kept until it is deleted
   */
  retention?: {
    /** Milliseconds after the last stored event, or change of context, at which the session is erased. */
    idleMs: number;
  };

  /** Judges each call before it runs. `allow` does not waive `needsApproval`, and a throw ends the run. */
  gate?: (call: Call, hook: HookContext) => Awaitable<Verdict>;
  /**
   * Asked when a call has failed. Return `true` to start it again under the same `idempotencyKey`, up to 3 starts in
   * all.
   */
  retryCall?: (call: Call, hook: HookContext) => Awaitable<boolean | undefined>;
  /** Asked when a run has used all its rounds. Return how many more it may have, or nothing to end it. */
  onMaxRounds?: (hook: HookContext) => Awaitable<number | undefined | void>;
  /** Chooses the model, the tools or the settings of one round. A throw ends the run as `error`. */
  prepareRound?: (
    hook: HookContext & {
      /** The number of the round, counted from 1 in each run. */
      round: number;
    },
  ) => Awaitable<RoundOptions | null | undefined | void>;
  /** Gets every stored event, in order and at least once. If it throws, the event is delivered again later. */
  onEvent?: (event: StoredEvent, hook: HookContext) => unknown;
  /**
   * Looks up what a cut reply used, by the provider's id for it. If it returns nothing or throws, it is asked again
   * later, up to 10 times. See `openRouterUsage`.
   */
  settleUsage?: (generationId: string, hook: HookContext) => Awaitable<Omit<Usage, "complete"> | undefined | void>;
  /** A vision model that turns images into text, for a `model` that cannot see. */
  describeImages?: LanguageModelV4;
}

/**
 * Gives a session's agent. It runs when the session first has work after waking, and again when its context changes.
 * What it returns is never stored.
 */
export type AgentFactory<Env> = (
  env: Env,
  session: {
    /** The session's id. A sub-agent gets that of the session at the top. */
    sessionId: string;
    /** What `setContext` stored, if anything. */
    context: Json | undefined;
    /** The session's tenant, if the agent has a directory. It is `default` until the session is given an owner. */
    tenant?: string;
    /** The user whose session it is, if it has been given one. */
    owner?: string;
  },
) => Awaitable<AgentOptions>;

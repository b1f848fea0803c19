import type { JSONSchema7, SharedV4ProviderOptions } from "@ai-sdk/provider";
import type { FlexibleSchema, ToolResultOutput } from "@ai-sdk/provider-utils";
import type { Json } from "../protocol/json.ts";
import type { HookContext, ToolInvocation } from "./invocation.ts";

export type Awaitable<T> = T | PromiseLike<T>;

/** What tools and tasks have in common. */
export interface ToolOptions<Input, Output = unknown> {
  /** Tells the model what the tool does, and when to use it. */
  description: string;
  /**
   * The shape of the input: Zod, any Standard Schema, or JSON Schema. A call that does not fit it fails without
   * running.
   */
  inputSchema: FlexibleSchema<Input> | JSONSchema7;
  /**
   * Says that the tool is safe to start again under the same `idempotencyKey`, up to 3 starts in all. Otherwise a call
   * that a restart cuts is `interrupted`, unless the tool has `verify`.
   * @default false
   */
  idempotent?: boolean;
  /**
   * The tool only reads. That implies `idempotent`, and after an edit the model is not told that the call ran.
   * @default false
   */
  readOnly?: boolean;
  /**
   * Makes each call wait until a person approves it. A function decides that for each call.
   * @default false
   */
  needsApproval?: boolean | ((input: NoInfer<Input>, call: ToolInvocation) => Awaitable<boolean>);
  /**
   * `"user"` lets the session's own user approve a call, with the `respond` scope.
   * @default Only the `approve` scope and the API key may approve
   */
  approver?: "user";
  /**
   * Lets the work finish after a stop, which closes the call but does not fire its signal. Its timeout still does.
   * @default false
   */
  finishOnStop?: boolean;
  /**
   * Lets the conversation go on while a call is open, such as one that awaits approval. The model reads that the result
   * will follow, and a follow-up run tells it when the call closes. It has no effect in a sub-agent or with voice.
   * @default false
   */
  background?:
    | boolean
    | {
        /**
         * Milliseconds for which a call holds its round. One that closes sooner is an ordinary call.
         * @default 1000
         */
        afterMs?: number;
      };
  /**
   * Asks the service what became of a call that began and gave no output, by the call's `idempotencyKey`. A `pending`
   * answer or a throw is retried, up to 10 tries.
   */
  verify?: (input: NoInfer<Input>, call: ToolInvocation) => Awaitable<Verification<NoInfer<Output>>>;
  /** Reverses a call that took effect. It runs only when someone asks, and a throw is retried, up to 10 tries. */
  undo?: (
    done: {
      /** The call's input. */
      input: NoInfer<Input>;
      /** The call's output, as JSON has kept it. */
      output: NoInfer<Output>;
    },
    call: ToolInvocation,
  ) => unknown;
  /**
   * Lets the session's own user ask for an undo, with the `respond` scope. Otherwise that takes `approve`.
   * @default false
   */
  userMayUndo?: boolean;
  /**
   * Hides a call's input, output and progress from readers without the `inspect` scope.
   * @default false
   */
  private?: boolean;
  /**
   * Milliseconds after its start at which a call is `timed_out`, and its signal fires.
   * @default 300_000 (5 minutes) for a tool, and 86_400_000 (24 hours) for a task or a sub-agent
   */
  timeoutMs?: number;
  /** Gives what the model reads in place of the output, such as text with images. */
  toModelOutput?: (call: {
    /** The call's id. */
    toolCallId: string;
    /** The call's input. */
    input: NoInfer<Input>;
    /** What the tool returned. */
    output: NoInfer<Output>;
  }) => Awaitable<ToolResultOutput>;
  /** Passed to the model's provider with the tool's definition, by provider name. */
  providerOptions?: SharedV4ProviderOptions;
}

/** What a tool's `verify` has found out. */
export type Verification<Output = unknown> =
  | {
      /** The work was done. */
      status: "done";
      /** The call's output. */
      output: Output;
    }
  | {
      /** No start so far has had an effect, and none still can. */
      status: "absent";
    }
  | {
      /** It is too early to tell. */
      status: "pending";
    };

/** A tool whose handler runs inside the session. */
export interface Tool<Input, Output = unknown> extends ToolOptions<Input, Output> {
  /**
   * Does the work, and returns any JSON. A throw fails the call. An async generator's values are progress, and its last
   * is the output.
   *
   * Without it, the call waits for a client to post the result.
   */
  execute?: (input: NoInfer<Input>, call: ToolInvocation) => Awaitable<Output> | AsyncIterable<Output>;
}

/** What a task's `start` or `poll` says about the job. */
export type TaskStep<Handle = Json, Output = unknown> =
  | {
      /** The job is still running. */
      status: "pending";
      /** JSON that identifies the job to `poll` and `cancel`. It replaces the stored one. */
      handle?: Handle;
      /**
       * Milliseconds until the next poll.
       * @default The task's `pollIntervalMs`
       */
      retryInMs?: number;
      /** Shows readers how far the job has come. */
      progress?: unknown;
      /** What the job needs to know before it can go on. The next poll after a reply has it as `answer`. */
      question?: unknown;
    }
  | {
      /** The job has finished. */
      status: "done";
      /** The call's output. */
      output: Output;
    }
  | {
      /** The job has failed. */
      status: "failed";
      /** What the model and clients are told. */
      error: string;
    }
  | {
      /** The remote side does not know the job. It starts again only if the task is `idempotent`. */
      status: "lost";
    };

/** A tool whose work goes on elsewhere, so that the session can sleep meanwhile. */
export interface Task<Input, Handle = Json, Output = unknown> extends ToolOptions<Input, Exclude<Output, undefined>> {
  /** Starts the job. A throw makes the call `interrupted`, since the job may exist. */
  start: (input: NoInfer<Input>, call: ToolInvocation) => Awaitable<TaskStep<Handle, Output>>;
  /**
   * Asks how the job is going. A throw is retried until the timeout. Without it, the task waits for a posted result.
   */
  poll?: (handle: NoInfer<Handle>, call: ToolInvocation) => Awaitable<TaskStep<NoInfer<Handle>, Output>>;
  /**
   * Stops the job of a call that was cut short. `handle` is undefined if `start` never gave one.
   *
   * Return a `done` step if the job had already finished, or a `lost` step if you cannot tell. Any other value means
   * that it has stopped. A throw is retried, up to 10 tries.
   */
  cancel?: (handle: NoInfer<Handle> | undefined, call: ToolInvocation) => unknown;
  /**
   * Milliseconds from the start of one poll to the next.
   * @default 1000
   */
  pollIntervalMs?: number;
  /**
   * For a `start` that may do the whole job itself: a stop fires its signal, and it may take `timeoutMs` in place of
   * `timeouts.stepMs`. If it still returns a handle, that job is cancelled.
   * @default false
   */
  signalStart?: boolean;
}

/** Declares a tool whose handler runs inside the session. */
export function tool<Input, Output = unknown>(definition: Tool<Input, Output>): Tool<Input, Output> {
  return definition;
}

/** Declares a task that can be undone. Its output's type is inferred from a `start` or `poll` that comes before `undo`. */
export function task<Input, Handle = Json, Output = unknown>(
  definition: Task<Input, Handle, Output> & { undo: unknown },
): Task<Input, Handle, Output>;
/** Declares a tool whose work goes on elsewhere, and is polled or posts its result. */
export function task<Input, Handle = Json>(definition: Task<Input, Handle>): Task<Input, Handle>;
export function task(definition: object): object {
  return definition;
}

/** Tools by name: from `tool`, `task`, `subAgent`, the AI SDK's `tool`, or a provider's own. */
export type Tools = Record<string, { inputSchema: object }>;

/** What a tool source is told when it is asked for its tools. */
export interface SourceContext extends HookContext {
  /**
   * Set when the source is asked on behalf of a stored call, and not for a model request. Only this tool is needed
   * then.
   */
  tool?: string;
  /** One value that this source may keep in the session. It is dropped when the session's context changes. */
  cache: {
    /** The stored value, if there is one. */
    get: () => Json | undefined;
    /** Replaces the stored value. */
    set: (value: Json) => void;
  };
}

/** Supplies tools that are only known at run time. */
export interface ToolSource {
  /** Unique within the agent. Calls store it to find their tool again, so keep it the same across deploys. */
  id: string;
  /** Gives the tools by name, before each model request. If it throws, that request goes on without them. */
  tools: (hook: SourceContext) => Awaitable<Tools>;
}

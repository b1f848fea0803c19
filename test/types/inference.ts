// What a user's editor infers. Nothing here runs: `npm run typecheck` tests the source, and
// `npm run check:samples` the declarations that ship.
import { createOpenAI } from "@ai-sdk/openai";
import { dynamicTool, jsonSchema, tool as sdkTool, type ModelMessage } from "ai";
import { createWorker, defineAgent, task, tool, type Call, type Frame, type Json, type Run } from "belay-agents";
import * as z from "zod";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
/** Compiles only if the value has exactly this type, so neither `any` nor `never` gets through. */
declare function has<Expected>(): <Actual>(
  value: Actual,
  ...same: Same<Actual, Expected> extends true ? [] : [never]
) => true;

const inputSchema = z.object({ year: z.number(), format: z.enum(["csv", "json"]).default("csv") });
type Input = { year: number; format: "csv" | "json" };

const count = tool({
  description: "A tool's input comes from its schema, and its output from its handler",
  inputSchema,
  needsApproval: (input) => has<Input>()(input),
  execute: async (input, { signal }) => ({ fits: has<Input>()(input) && has<AbortSignal>()(signal), rows: 3 }),
  toModelOutput: ({ output }) => ({ type: "json", value: has<number>()(output.rows) }),
});

const exportOrders = task({
  description: "A task's handle comes from its start",
  inputSchema,
  start: async ({ year }) => ({ status: "pending", handle: { job: year } }),
  poll: (handle) => ({ status: "done", output: has<{ job: number }>()(handle) }),
  cancel: (handle) => has<{ job: number } | undefined>()(handle),
});

task({
  description: "A poll cannot change the handle's type",
  inputSchema,
  start: () => ({ status: "pending", handle: 1 }),
  // @ts-expect-error
  poll: () => ({ status: "pending", handle: "one" }),
});

interface Env {
  OPENAI_API_KEY: string;
  SESSION: DurableObjectNamespace<Session>;
}

export class Session extends defineAgent((env: Env) => ({
  model: createOpenAI({ apiKey: env.OPENAI_API_KEY })("any-model"),
  tools: {
    count,
    exportOrders,
    fromZod: sdkTool({ inputSchema, execute: ({ year }) => year }),
    fromJsonSchema: sdkTool({ inputSchema: jsonSchema<Input>({}), execute: ({ year }) => year }),
    dynamic: dynamicTool({ inputSchema, execute: () => 1 }),
  },
})) {}

// @ts-expect-error An agent needs a model.
defineAgent(() => ({ instructions: "Hi" }));

export default createWorker<Env>({ origins: (env) => (has<Env>()(env) ? [] : []) });

export async function overRpc(env: Env): Promise<[Run, Call, ModelMessage[] | undefined]> {
  const session = env.SESSION.getByName("id");
  // @ts-expect-error A misspelt field.
  await session.send({ inptu: "Hi" });
  await session.setContext({ tenant: "acme", flags: [1, null] });
  const run = await session.send({ input: "Hi" });
  const call = await session.submitResult("id", { output: { rows: [1] } });
  has<Run["status"]>()(run.status);
  has<Call["status"]>()(call.status);
  has<Run["status"][]>()((await session.abort()).runs.map(({ status }) => status));
  has<string | undefined>()((await session.getRun(run.id)).result?.text);
  has<string | undefined>()((await session.getSession()).run?.id);
  has<string[]>()((await session.listRuns()).runs.map(({ id }) => id));
  has<string | undefined>()((await session.getCall("id")).children?.[0]?.children?.[0]?.tool);
  // @ts-expect-error A caller needs an id.
  await session.send({ input: "Hi", caller: {} });
  return [run, call, run.result?.history];
}

export const childrenAreCalls = (call: Call): true => has<Call[] | undefined>()(call.children);

/** An interface would not be assignable to `Json`. */
export const shapesAreJson = (run: Run, frame: Frame): Json => ({ run, frame });

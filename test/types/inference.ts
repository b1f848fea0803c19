// What a user's editor infers. Nothing here runs: `npm run typecheck` tests the source, and
// `npm run check:samples` the declarations that ship.
import { createOpenAI } from "@ai-sdk/openai";
import { dynamicTool, jsonSchema, tool as sdkTool, type ModelMessage } from "ai";
import { createWorker, defineAgent, task, tool, type Call, type Frame, type Json, type Run } from "belay-agents";
import type { AgentResult, Client } from "belay-agents/client";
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

tool({
  description: "Verify and undo get the input, and agree with the handler on the output",
  inputSchema,
  execute: async () => ({ refundId: "r1" }),
  verify: async (input) =>
    has<Input>()(input) ? { status: "done", output: { refundId: "r1" } } : { status: "absent" },
  undo: ({ input, output }, call) => [has<Input>()(input), has<string>()(output.refundId), call.idempotencyKey],
});

tool({
  description: "Verify cannot change the output's type",
  inputSchema,
  execute: () => 1,
  // @ts-expect-error
  verify: () => ({ status: "done", output: "one" }),
});

task({
  description: "A task's undo gets the output of its poll",
  inputSchema,
  start: async ({ year }) => ({ status: "pending", handle: { job: year } }),
  poll: async ({ job }) => (job ? { status: "done", output: { file: "a.csv" } } : { status: "pending" }),
  verify: (input) => ({ status: "done", output: { file: `${has<Input>()(input)}` } }),
  undo: ({ input, output }) => has<Input>()(input) && has<{ file: string }>()(output),
});

task({
  description: "With no undo, a task's steps may give outputs of different types",
  inputSchema,
  start: ({ year }) => (year ? { status: "pending", handle: year } : { status: "done", output: "nothing" }),
  poll: (handle) => ({ status: "done", output: has<number>()(handle) }),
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

export async function typedAnswers(client: Client, messages: ModelMessage[]): Promise<void> {
  has<Input | undefined>()((await client.run("Hi", { outputSchema: inputSchema })).output);
  const length = z.string().transform((text) => text.length);
  has<number | undefined>()((await client.run(undefined, { replaces: "id", outputSchema: length })).output);
  has<Json | undefined>()((await client.run("Hi", { outputSchema: { type: "object" } })).output);
  has<AgentResult>()(await client.run("Hi"));
  has<AgentResult>()(await client.run(undefined, { replaces: "id" }));
  // @ts-expect-error Only a run that replaces another may have no input.
  await client.run(undefined);
  // @ts-expect-error The same holds for a send.
  await client.send({ metadata: 1 });
  // @ts-expect-error A schema is an object.
  await client.run("Hi", { outputSchema: "object" });
  await client.send({ replaces: "id", outputSchema: inputSchema });
  await client.appendMessages({ messages });
  await client.appendMessages({ messages: (await client.getMessages()).messages });
}

export const childrenAreCalls = (call: Call): true => has<Call[] | undefined>()(call.children);

/** An interface would not be assignable to `Json`. */
export const shapesAreJson = (run: Run, frame: Frame): Json => ({ run, frame });

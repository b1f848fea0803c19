// Cloudflare's APIs in the shape that the runtime takes.
import { callSession, readAnswer } from "../access/endpoints.ts";
import { stubOf } from "../access/stubs.ts";
import { secretsOf } from "../access/tokens.ts";
import type { OnInput } from "../agent/on-input.ts";
import type { AgentFactory } from "../agent/options.ts";
import { CREATE_TRACER, type Tracing } from "../agent/tracing.ts";
import { isChildName } from "../core/sub-agents/names.ts";
import type { Limits } from "../protocol/limits.ts";
import { logWarning } from "./log.ts";
import type { Platform, Runtime } from "./runtime.ts";
import type { Storage } from "./storage/chunked-store.ts";
import { type DirectoryOption, LINK } from "../protocol/directory/option.ts";
import type { DirectoryLink } from "../work/directory-link.ts";

/** What `defineAgent` was given, with the defaults filled in. */
export interface AgentDefinition<Env> {
  factory: AgentFactory<Env>;
  binding: string;
  limits: Limits;
  onInput?: OnInput<Env>;
  tracing?: Tracing<Env>;
  directory?: DirectoryOption;
}

/** The real type of a `DirectoryOption`'s `LINK`. `binding` is the sessions' own. */
export type LinkMaker = (from: { session: Runtime; env: unknown; binding: string }) => DirectoryLink;

export async function platformOf<Env>(
  ctx: DurableObjectState,
  env: Env,
  definition: AgentDefinition<Env>,
): Promise<Platform> {
  const { factory, onInput, binding, limits } = definition;
  const link = definition.directory?.[LINK] as LinkMaker | undefined;
  const name = ctx.id.name ?? ctx.id.toString();
  return {
    name,
    address: ctx.id.toString(),
    jurisdiction: ctx.id.jurisdiction as Platform["jurisdiction"],
    limits,
    storage: storageOf(ctx.storage),
    alarm: (await ctx.storage.getAlarm()) ?? Infinity,
    apiKey: secretsOf(env).current,
    factory: (session) => factory(env, session),
    onInput: onInput ? (input, hook) => onInput(input, Object.assign(hook, { env })) : undefined,
    tracer: definition.tracing?.[CREATE_TRACER](env) as Platform["tracer"],
    linkToDirectory: link && ((session) => link({ session, env, binding })),
    setAlarm: alarmOf(ctx.storage),
    storedBytes: () => ctx.storage.sql.databaseSize,
    post: async (address, endpoint, body, sender) => {
      // A sub-agent is reached by its name, and a parent by its id, since a root may have no name.
      const object = isChildName(address) ? { name: address } : { id: address };
      return readAnswer(await callSession(stubOf(env, binding, object, sender.placement), endpoint, body, sender));
    },
    crash: (error) => {
      logWarning(name, "session.crashed", { at: error instanceof Error ? placeOf(error) : undefined }, error);
      ctx.abort("The session could not store a step, and restarts.");
    },
  };
}

export function storageOf(storage: DurableObjectStorage): Storage {
  const { kv } = storage;
  return {
    get: (key) => kv.get<string>(key),
    put: (key, value, options) =>
      options?.unconfirmed ? void storage.put(key, value, { allowUnconfirmed: true }) : kv.put(key, value),
    delete: (key) => void kv.delete(key),
    list: (range) => kv.list<string>(range),
    transaction: (writes) => storage.transactionSync(writes),
  };
}

/**
 * An alarm is removed just after the step and not in it. Removing one takes a write of its own, which a stop or a
 * result need not wait for: if it is lost, the alarm rings once and finds nothing to do.
 */
export function alarmOf(storage: DurableObjectStorage): Platform["setAlarm"] {
  let removal: ReturnType<typeof setTimeout> | undefined;
  return (at) => {
    if (removal !== undefined) clearTimeout(removal);
    if (at === Infinity) removal = setTimeout(() => void storage.deleteAlarm(), 0);
    else void storage.setAlarm(at);
  };
}

/** Where an error was thrown, without its message. */
function placeOf(error: Error): string | undefined {
  return error.stack
    ?.slice(error.stack.indexOf(error.message) + error.message.length)
    .trim()
    .slice(0, 500);
}

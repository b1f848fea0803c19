// The Worker that tests run in. A test and its sessions share an isolate, so each test can declare its own agent.
import { DurableObject } from "cloudflare:workers";
import type { OnInput } from "../../src/agent/on-input.ts";
import type { AgentFactory } from "../../src/agent/options.ts";
import type { Tracing } from "../../src/agent/tracing.ts";
import * as directories from "../../src/directory/index.ts";
import { defineAgent } from "../../src/index.ts";
import type { DirectoryOption } from "../../src/protocol/directory/option.ts";
import type { Limits } from "../../src/protocol/limits.ts";
import { followClock } from "./clock.ts";
import { type Link, overLinks } from "./link.ts";

export { Books } from "../../app/books.ts";

export interface Declaration {
  factory: AgentFactory<Cloudflare.Env>;
  limits?: Partial<Limits>;
  onInput?: OnInput<Cloudflare.Env>;
  tracing?: Tracing;
  directory?: DirectoryOption;
  /** From its directory to the session. */
  pushes: Link;
  env: Cloudflare.Env;
  jurisdiction?: DurableObjectJurisdiction;
  /** The ids of the objects made for it: the session's, and its sub-agents'. */
  objects: Map<string, DurableObjectId>;
}

export const declarations = new Map<string, Declaration>();

const factory: AgentFactory<Cloudflare.Env> = (env, session) => {
  const declared = declarations.get(session.sessionId);
  if (!declared) throw new Error(`No test declared the session ${session.sessionId}.`);
  return declared.factory(env, session);
};

/** Limits and `onInput` belong to a class, so each object is an instance of a class made for its test. */
export class Session extends DurableObject {
  constructor(ctx: DurableObjectState, env: Cloudflare.Env) {
    super(ctx, env);
    // A sub-agent's object has a name of its own, and belongs to the latest test.
    const declared = declarations.get(ctx.id.name ?? "") ?? [...declarations.values()].at(-1);
    declared?.objects.set(ctx.id.toString(), ctx.id);
    followClock(ctx.storage);
    if (declared?.jurisdiction) Object.defineProperty(ctx.id, "jurisdiction", { value: declared.jurisdiction });
    return new (defineAgent(factory, {
      limits: declared?.limits,
      onInput: declared?.onInput,
      tracing: declared?.tracing,
      directory: declared?.directory,
    }))(ctx, declared?.env ?? env);
  }
}

export class Directory extends directories.Directory {
  constructor(ctx: DurableObjectState, env: Cloudflare.Env) {
    followClock(ctx.storage);
    super(ctx, { ...env, SESSION: overLinks(env.SESSION, (name) => declarations.get(name)?.pushes) });
  }
}

// The test runner looks RPC methods up on the exported class, and calls them on the instance.
type Methods = Record<string, (...args: unknown[]) => unknown>;
for (
  let level = defineAgent(factory).prototype;
  level !== DurableObject.prototype;
  level = Object.getPrototypeOf(level)
) {
  for (const name of Object.getOwnPropertyNames(level).filter((each) => each !== "constructor")) {
    (Session.prototype as unknown as Methods)[name] = function (this: Methods, ...args) {
      return this[name]!(...args);
    };
  }
}

export default { fetch: () => new Response("Tests make their own Worker with createWorker().", { status: 404 }) };

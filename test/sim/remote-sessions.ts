// A tool source that keeps a session on its server, and the rules for when that session is ended.
import type { Json } from "../../src/protocol/json.ts";
import type { Definition } from "../../src/tools/definition.ts";
import { END_SESSION, RUNTIME, type SessionHolder, type WithRuntime } from "../../src/tools/source-runtime.ts";
import type { SourceContext, Tools, ToolSource } from "../../src/tools/tool.ts";
import { must } from "./must.ts";
import type { SimObject } from "./object.ts";
import { hadItsTries } from "./seen.ts";
import type { World } from "./world.ts";

/** `context` is the one that the agent was made from. */
export function remoteSource(object: SimObject, context: Json | undefined, tools: Tools): ToolSource & SessionHolder {
  const { world } = object;

  function sessionFor({ cache, tool, [RUNTIME]: runtime }: SourceContext & WithRuntime) {
    const known = cache.get() as string | undefined;
    if (known && (tool || !world.random.percent(10))) return known;
    const id = world.uniqueWord("remote");
    object.record(() => world.remoteSessions.set(id, { object, context, tries: 0, calls: new Set() }));
    cache.set(id);
    runtime!.sessionOpened(id, id, "current");
    return id;
  }

  return {
    id: "remote",
    tools(hook) {
      const id = sessionFor(hook);
      return Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, inSession(object, id, tool)]));
    },
    [END_SESSION]: (id) =>
      world.request(object, `end ${id as string}`, () => {
        const session = world.remoteSessions.get(id as string)!;
        must(session.context === context, "A remote session is ended by the agent of the context that opened it");
        for (const callId of session.calls) {
          const { view, run, hasBegun } = world.calls.get(callId)!;
          const isInUse =
            hasBegun && !run.erased && (view.status === "waiting" || view.settlement?.state === "pending");
          must(!isInUse, "A remote session outlasts the polls and cancels of the calls that began in it");
        }
        session.tries++;
        const fails = world.random.percent(20);
        session.isEnded ||= !fails;
        if (session.isEnded) world.reached("a remote session ended");
        return () => {
          if (fails) throw new Error("The server is down.");
        };
      }),
  };
}

function inSession(object: SimObject, id: string, tool: Definition): Definition {
  const { start, poll } = tool;
  if (!start || !poll) return tool;
  const { remoteSessions } = object.world;
  return {
    ...tool,
    start: (input, call) => {
      object.record(() => {
        for (const { calls } of remoteSessions.values()) calls.delete(call.callId);
        if (!remoteSessions.get(id)!.tries) remoteSessions.get(id)!.calls.add(call.callId);
      });
      return start(input, call);
    },
  };
}

export function auditRemoteSessions(world: World) {
  for (const object of world.objects.values()) {
    const open = [...world.remoteSessions.values()].filter(
      (session) => session.object === object && !session.isEnded && !hadItsTries(world, session.tries),
    );
    const { depth, runs, context } = object.monitor;
    const mayKeep = !depth && runs.size > 0 && open[0]?.context === context;
    must(open.length <= (mayKeep ? 1 : 0), `${object.name} ends every remote session that it can no longer use`);
  }
}

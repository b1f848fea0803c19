// Sub-agents nested as deep as they may be, over a binding that counts the depth of subrequests as Cloudflare does.
import { createWorker, defineAgent, subAgent, tool } from "belay-agents";
import { scriptedModel } from "belay-agents/testing";
import * as z from "zod";

type Env = { SESSION: DurableObjectNamespace };

const MAX_DEPTH = 16;
/** By object, the depth of the newest request that it has received. */
const depths = new Map<string, number>();
const seen = { deepest: 0, refused: 0 };
/** The depth at which the app's own Workers call the routes. */
let outside = 1;

function counting(env: Env, senderDepth: () => number): Env {
  const counted = (stub: DurableObjectStub) => ({
    async fetch(url: string, init: RequestInit) {
      const depth = senderDepth() + 1;
      if (depth > MAX_DEPTH) throw (seen.refused++, new Error("Subrequest depth limit exceeded."));
      depths.set(String(stub.id), depth);
      seen.deepest = Math.max(seen.deepest, depth);
      return stub.fetch(url, init);
    },
  });
  const SESSION = {
    get: (id: DurableObjectId) => counted(env.SESSION.get(id)),
    getByName: (name: string) => counted(env.SESSION.getByName(name)),
    idFromString: (id: string) => env.SESSION.idFromString(id),
  };
  return { ...env, SESSION: SESSION as never };
}

/** Each message lists the tool to call in each round, and the message for that tool if it is a sub-agent. */
const model = scriptedModel(({ said, round }) => {
  const [call, below] = (JSON.parse(said) as [string, unknown][])[round - 1] ?? [];
  return call ? [{ call, input: { task: JSON.stringify(below ?? []) } }] : ["Done."];
});

function toolsAt(level: number): Record<string, { inputSchema: object }> {
  const plain = { description: "Works", inputSchema: z.object({}), execute: () => "ok" };
  const own = { look: tool(plain), pay: tool({ ...plain, needsApproval: true }) };
  return level === 4 ? own : { ...own, helper: subAgent({ description: "Helps", tools: toolsAt(level + 1) }) };
}

export class Session extends defineAgent<Env>(() => ({ model, tools: toolsAt(0) })) {
  constructor(ctx: DurableObjectState, env: Env) {
    super(
      ctx,
      counting(env, () => depths.get(String(ctx.id)) ?? 1),
    );
  }

  override alarm() {
    depths.set(String(this.ctx.id), 1);
    super.alarm();
  }
}

const worker = createWorker<Env>();

export default {
  fetch(request: Request, env: Env, ctx: ExecutionContext) {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname !== "/seen")
      return worker.fetch(
        request,
        counting(env, () => outside),
        ctx,
      );
    const response = Response.json(seen);
    Object.assign(seen, { deepest: 0, refused: 0 });
    outside = Number(searchParams.get("outside") ?? 1);
    return response;
  },
};

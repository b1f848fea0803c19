import { DurableObject } from "cloudflare:workers";
import * as belay from "belay-agents";
import { directory } from "belay-agents/directory";
import { live } from "belay-agents/live";
import * as first from "first-release";
import { agentOf, type Features, type Release, type Services } from "./agent.ts";

export { Directory } from "belay-agents/directory";

const RELEASES = { first, today: { ...belay, live } } satisfies Record<string, Release>;
export type ReleaseName = keyof typeof RELEASES;

export interface World extends Services {
  now: number;
  worker: ReleaseName;
  /** An object takes its release when it starts, and keeps it until it restarts. */
  sessions: ReleaseName;
  subAgents: ReleaseName;
  /** Today's Worker and objects have the directory. */
  filed?: boolean;
}

export interface StoredObject {
  /** The object's id, by which its sub-agents reach it. */
  address: string;
  rows: Record<string, string>;
}

const world = { log: [] as string[] } as World;
Date.now = () => world.now;

function classOf(release: Release) {
  const factory = (_env: Cloudflare.Env, { sessionId, context }: { sessionId: string; context: unknown }) =>
    agentOf(release, world, sessionId, context as Features | undefined);
  const filing = world.filed && release === RELEASES.today ? { directory: directory() } : {};
  return class extends release.defineAgent(factory, { limits: { shownChars: 200 }, ...filing }) {
    override async fetch(request: Request) {
      const { kv } = this.ctx.storage;
      const [, area, , action] = new URL(request.url).pathname.split("/");
      if (area !== "objects") return super.fetch(request);
      if (action === "alarm") this.alarm();
      if (action === "plant") {
        const rows = Object.entries(await request.json<object>());
        for (const [key] of Array.from(kv.list())) kv.delete(key);
        for (const row of rows) kv.put(...row);
      }
      await this.ctx.storage.sync();
      if (action === "restart") this.ctx.abort("restarted by the test");
      return Response.json({ address: this.ctx.id.toString(), rows: Object.fromEntries(kv.list()) });
    }
  };
}

export class Session extends DurableObject {
  constructor(ctx: DurableObjectState, env: Cloudflare.Env) {
    super(ctx, env);
    // The clock stands in the past, where a real alarm would ring without end.
    ctx.storage.setAlarm = async () => {};
    return new (classOf(RELEASES[ctx.id.name?.startsWith("/") ? world.subAgents : world.sessions]))(ctx, env);
  }
}

const options = { origins: ["https://shop.example"], guests: { perHour: 2 } };
const workers = { first: first.createWorker(options), today: belay.createWorker(options) };
const filingWorker = belay.createWorker({ ...options, directory: directory() });

export default {
  async fetch(request, env, ctx) {
    const [, area, name = ""] = new URL(request.url).pathname.split("/");
    if (area === "world") return Response.json(Object.assign(world, await request.json()));
    const worker = world.filed && world.worker === "today" ? filingWorker : workers[world.worker];
    if (area !== "objects") return worker.fetch(request, env, ctx);
    const stub = env.SESSION.getByName(decodeURIComponent(name));
    const sent = stub.fetch(request.url, { method: "POST", body: await request.text() });
    // A restart breaks the very request that asks for it.
    return request.url.endsWith("/restart") ? sent.catch(() => Response.json({})) : sent;
  },
} satisfies ExportedHandler<Cloudflare.Env>;

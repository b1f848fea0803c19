// Wraps any side's Worker, to count what Cloudflare would bill, and to evict an object. `side` is an alias.
import worker, { Session as Subject } from "side";
import { meterFor, readMeter, spy, watchStorage } from "./meter.js";

export * from "side";

export class Session extends Subject {
  constructor(ctx, env) {
    const meter = env.METERED && meterFor(ctx.id.name);
    if (meter) watchStorage(ctx.storage, meter);
    super(ctx, env);
    if (meter && this.alarm) spy(this, "alarm", () => meter.alarmsRung++);
  }

  storedBytes() {
    return this.ctx.storage.sql.databaseSize;
  }

  evict() {
    this.ctx.abort("Evicted by the benchmark.");
  }
}

export default {
  async fetch(request, env, ctx) {
    const [, action, name] = new URL(request.url).pathname.split("/");
    if (action === "meter") return Response.json(readMeter(decodeURIComponent(name)));
    if (action === "weigh") return Response.json(await env.SESSION.getByName(name).storedBytes());
    if (action === "evict") {
      const [{ reason }] = await Promise.allSettled([env.SESSION.getByName(name).evict()]);
      return Response.json({ evicted: reason?.durableObjectReset === true });
    }
    return worker.fetch(request, env, ctx);
  },
};

// Wraps any side's Worker, to count what Cloudflare would bill, and to evict or fill an object. `side` is an alias.
import worker, { Session as Subject } from "side";
import { fill } from "./fill.js";

/** By object name. Locally, the Worker and all its objects share one isolate. */
const meters = new Map();

export class Session extends Subject {
  constructor(ctx, env) {
    const meter = env.METERED && meterFor(ctx.id.name);
    if (meter) watchStorage(ctx.storage, meter);
    super(ctx, env);
    if (meter && this.alarm) spy(this, "alarm", () => meter.alarmsRung++);
  }

  fill(turns) {
    return fill(this, turns);
  }

  evict() {
    this.ctx.abort("Evicted by the benchmark.");
  }
}

function meterFor(name) {
  if (!meters.has(name)) meters.set(name, { cursors: [], keyReads: 0, keyWrites: 0, alarmWrites: 0, alarmsRung: 0 });
  return meters.get(name);
}

function watchStorage(storage, meter) {
  // A cursor's count is final only once it has been read to its end, so they are added up later.
  spy(storage.sql, "exec", (_args, cursor) => meter.cursors.push(cursor));
  watchReads(storage.kv, meter);
  watchWrites(storage.kv, meter);
  watchWrites(storage, meter);
  const transaction = storage.transaction.bind(storage);
  storage.transaction = (writes) => transaction((handle) => writes(watchWrites(handle, meter)));
}

function watchReads(kv, meter) {
  spy(kv, "get", () => meter.keyReads++);
  const list = kv.list.bind(kv);
  kv.list = function* (options) {
    for (const row of list(options)) {
      meter.keyReads++;
      yield row;
    }
  };
}

function watchWrites(store, meter) {
  const countKeys = ([keys]) => (meter.keyWrites += typeof keys === "string" ? 1 : Object.keys(keys).length);
  for (const method of ["put", "delete"]) spy(store, method, countKeys);
  for (const method of ["setAlarm", "deleteAlarm"]) if (store[method]) spy(store, method, () => meter.alarmWrites++);
  return store;
}

function spy(target, method, note) {
  const original = target[method];
  const value = (...args) => {
    const result = original.apply(target, args);
    note(args, result);
    return result;
  };
  Object.defineProperty(target, method, { value, configurable: true, writable: true });
}

export default {
  async fetch(request, env, ctx) {
    const [, action, name, count] = new URL(request.url).pathname.split("/");
    if (action === "meter") {
      const { cursors, ...counts } = meterFor(name);
      return Response.json({ ...counts, sqlRows: cursors.reduce((rows, cursor) => rows + cursor.rowsWritten, 0) });
    }
    if (action === "fill") return Response.json(await env.SESSION.getByName(name).fill(Number(count)));
    if (action === "evict") {
      const [{ reason }] = await Promise.allSettled([env.SESSION.getByName(name).evict()]);
      return Response.json({ evicted: reason?.durableObjectReset === true });
    }
    return worker.fetch(request, env, ctx);
  },
};

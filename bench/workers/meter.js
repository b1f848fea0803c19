// Counts what Cloudflare would bill an object for.

/** By object name. Locally, the Worker and all its objects share one isolate. */
const meters = new Map();

export function meterFor(name) {
  const counts = { sqlRows: 0, sqlReads: 0, keyReads: 0, keyWrites: 0, alarmWrites: 0, alarmsRung: 0, requests: 0 };
  if (!meters.has(name)) meters.set(name, { cursors: [], ...counts });
  return meters.get(name);
}

export function readMeter(name) {
  const meter = meterFor(name);
  for (const { rowsWritten, rowsRead } of meter.cursors.splice(0)) {
    meter.sqlRows += rowsWritten;
    meter.sqlReads += rowsRead;
  }
  return meter;
}

export function watchStorage(storage, meter) {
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

export function spy(target, method, note) {
  const original = target[method];
  const value = (...args) => {
    const result = original.apply(target, args);
    note(args, result);
    return result;
  };
  Object.defineProperty(target, method, { value, configurable: true, writable: true });
}

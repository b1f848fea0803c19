import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import type { Plugin } from "esbuild";
import { bundle, WorkerProcess } from "../support/node.ts";
import { realtimeServer } from "../voice/realtime.ts";
import type { ReleaseName, StoredObject, World } from "./worker.ts";

export const START = Date.UTC(2020, 0, 1);

const firstRelease: Plugin = {
  name: "first-release",
  setup(build) {
    const path = `${import.meta.dirname}/first-release.js.gz`;
    build.onResolve({ filter: /^first-release$/ }, () => ({ path }));
    build.onLoad({ filter: /\.js\.gz$/ }, () => ({ contents: gunzipSync(readFileSync(path)) }));
  },
};

const durableObjects = {
  SESSION: { className: "Session", useSQLite: true },
  DIRECTORY: { className: "Directory", useSQLite: true },
};

export type Deployment = Awaited<ReturnType<typeof startDeployment>>;

/** Runs `worker.ts` in workerd. The caller must `dispose()` of it. */
export async function startDeployment() {
  const worker = new WorkerProcess(await bundle("test/releases/worker.ts", [firstRelease]), {
    miniflare: { durableObjects },
  });
  const [realtime] = await Promise.all([realtimeServer(), worker.start()]);
  const post = async <Answer>(path: string, body: object = {}) => {
    const response = await fetch(worker.origin + path, { method: "POST", body: JSON.stringify(body) });
    if (!response.ok) throw new Error(await response.text());
    return (await response.json()) as Answer;
  };
  const set = (changes: Partial<World>) => post<World>("/world", changes);
  const onObject = (action: string) => (name: string, body?: object) =>
    post<StoredObject>(`/objects/${encodeURIComponent(name)}/${action}`, body);
  await set({ now: START, outage: false, realtimeOrigin: realtime.origin });

  return {
    worker,
    realtime,
    set,
    /** Objects that are running keep their release until they restart. */
    deploy: (release: ReleaseName) => set({ worker: release, sessions: release, subAgents: release }),
    /** What the agent's code has done in this session. */
    logOf: async (id: string) =>
      (await set({})).log.flatMap((line) => (line.startsWith(`${id}: `) ? line.slice(id.length + 2) : [])),
    stored: onObject("read"),
    plant: onObject("plant"),
    restart: onObject("restart"),
    ringAlarm: onObject("alarm"),
    async dispose() {
      await worker.dispose();
      realtime.close();
    },
  };
}

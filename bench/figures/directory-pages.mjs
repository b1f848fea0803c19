// Reading a directory at two sizes. Each owner has 50 sessions of one turn, and every tenth session awaits approval.
import assert from "node:assert/strict";
import { directoryOf } from "./directory.mjs";

const [SMALL, LARGE] = [1000, 100_000];
const BATCH = 2000;
const PAGE = 20;

const READS = {
  list: { label: "A page of an owner's list", path: (t) => `/v1/sessions?tenant=${t}&owner=owner-7`, items: PAGE },
  inbox: { label: "A page of the inbox", path: (t) => `/v1/tenants/${t}/calls?state=awaiting_approval`, items: PAGE },
  own: {
    label: "An owner's search that finds nothing",
    path: (t) => `/v1/sessions?tenant=${t}&owner=owner-7&q=kettle`,
    items: 0,
  },
  all: {
    label: "One request of such a search of the tenant",
    path: (t) => `/v1/sessions?tenant=${t}&q=kettle`,
    items: 0,
  },
};

function rowsOfRead([key, { label }]) {
  // A search of the whole tenant ends a request at a fixed number of rows, which the small tenant does not reach.
  const asSmall =
    (row, factor) =>
    (value, { own }) =>
      key === "all" || value <= own[`${key}${row}${SMALL}`] * factor;
  return [SMALL, LARGE].flatMap((size) => [
    [
      `${key}Ms${size}`,
      { label: `${label}, at ${size.toLocaleString("en")} sessions`, unit: "ms", target: asSmall("Ms", 2) },
    ],
    [`${key}Reads${size}`, { label: "Rows read by that", unit: "count", target: asSmall("Reads", 1.1) }],
  ]);
}

export const pages = {
  sides: ["directory"],
  rounds: 31,
  bindings: { METERED: true },
  rows: {
    ...Object.fromEntries(Object.entries(READS).flatMap(rowsOfRead)),
    sessionBytes: { label: "Bytes stored for each of those sessions", unit: "count" },
  },
  async prepare(worker, { quick }) {
    const sizes = { [SMALL]: SMALL, [LARGE]: quick ? 6000 : LARGE };
    for (const [tenant, size] of Object.entries(sizes)) {
      for (let from = 0; from < size; from += BATCH) {
        const to = Math.min(from + BATCH, size);
        await worker.request("POST", "/turns", {
          tenant,
          from,
          to,
          sessionsPerOwner: 50,
          waitingEvery: 10,
          isMerged: true,
        });
        // Reading the meter lets go of its cursors.
        await worker.meter(directoryOf(tenant));
      }
    }
    return Math.round((await worker.request("GET", `/size/${LARGE}`)) / sizes[LARGE]);
  },
  async round(worker, sessionBytes) {
    const samples = { sessionBytes };
    for (const [key, { path, items }] of Object.entries(READS)) {
      for (const tenant of [SMALL, LARGE]) {
        const before = await worker.meter(directoryOf(tenant));
        const start = performance.now();
        const page = await worker.request("GET", path(tenant));
        samples[`${key}Ms${tenant}`] = performance.now() - start;
        samples[`${key}Reads${tenant}`] = (await worker.meter(directoryOf(tenant))).sqlReads - before.sqlReads;
        assert.equal((page.sessions ?? page.calls).length, items);
      }
    }
    return samples;
  },
};

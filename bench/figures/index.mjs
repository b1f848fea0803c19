import { conversation } from "./conversation.mjs";
import { crowd } from "./crowd.mjs";
import { halt, race, throughput, withFirstToken, withTurn } from "./directory.mjs";
import { pages } from "./directory-pages.mjs";
import { calls, readers } from "./fan-out.mjs";
import { branches, importing } from "./branches.mjs";
import { heap, longRun, wake } from "./long-sessions.mjs";
import { bill, bundleSize, poll, rows } from "./footprint.mjs";
import { deltas, firstToken, frames, history, stop } from "./speed.mjs";
import { resume, stubborn } from "./trouble.mjs";

/**
 * @typedef {object} Figure
 * @property {string[]} sides Those that it applies to.
 * @property {number} rounds
 * @property {Record<string, { label: string, unit: string, target?: Function, isDetail?: boolean }>} rows
 *   `target(value, { floor, belay, peer, own })` says whether Belay's median is good enough, with the directory if that
 *   side has one. `peer` is the best peer's. A row with `isDetail` only explains another, so no side wins or loses it.
 * @property {object} [bindings] With either this or `inspect`, it has Workers of its own. Else it shares warm ones.
 * @property {boolean} [inspect]
 * @property {"chat" | "claude"} [model] The API that its own Workers speak to the mock.
 * @property {boolean} [together] It mostly waits, so all sides may run at once.
 * @property {boolean} [kills] It kills the process, and so cannot be profiled.
 * @property {Function} [prepare] `(worker, { quick })`, once for each side. Its result goes to every round.
 * @property {Function} round `(worker, prepared)` gives one sample for each row.
 */

/** @type {Record<string, Figure>} In the order of running. `history` is first since its turns warm every side. */
export const FIGURES = {
  history,
  "first-token": firstToken,
  deltas,
  frames,
  stop,
  stubborn,
  readers,
  calls,
  "directory-first-token": withFirstToken,
  rows,
  bill,
  conversation,
  poll,
  bundle: bundleSize,
  resume,
  wake,
  heap,
  "long-run": longRun,
  branches,
  import: importing,
  "directory-turn": withTurn,
  "directory-pages": pages,
  "directory-throughput": throughput,
  "directory-race": race,
  "directory-halt": halt,
  "crowd-50": crowd(50),
  "crowd-500": crowd(500, "belay-one-model"),
};

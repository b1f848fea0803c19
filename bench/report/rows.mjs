// The results as rows: a label, a unit and a value for each side.
import { FIGURES } from "../figures/index.mjs";
import { SIDES } from "../sides.mjs";

export function rowsOf({ figures }, names = Object.keys(figures)) {
  return names.flatMap((figure) =>
    Object.entries(FIGURES[figure].rows).map(([key, row]) => {
      const sides = Object.entries(figures[figure] ?? {});
      // NaN stands for a side that failed.
      const values = Object.fromEntries(sides.map(([side, result]) => [side, result[key]?.value ?? NaN]));
      return { ...row, figure, key, values };
    }),
  );
}

export function missedTargets(results) {
  const ours = ({ values }) => values.directory ?? values.belay;
  const rows = rowsOf(results).filter((row) => ours(row) !== undefined);
  const own = Object.fromEntries(rows.map((row) => [row.key, ours(row)]));
  return rows.filter((row) => {
    const { floor = Infinity, belay } = row.values;
    return row.target && !row.target(ours(row), { floor, belay, peer: row.values[bestPeer(row)], own });
  });
}

/** The peer that does best in this row, if any took part. */
export function bestPeer({ unit, values }) {
  const peers = Object.keys(values).filter((side) => SIDES[side].peer && !Number.isNaN(values[side]));
  return peers.toSorted((a, b) => (values[a] - values[b]) * (unit === "yes" ? -1 : 1))[0];
}

export function peerWins(row) {
  const [ours, theirs] = [row.values.belay, row.values[bestPeer(row)]];
  return row.unit === "yes" ? theirs > ours : theirs < ours;
}

export function format(value, unit) {
  if (value === undefined) return "–";
  if (Number.isNaN(value)) return "failed";
  if (unit === "yes") return value ? "yes" : "no";
  if (unit === "count" || unit === "worst") return value.toLocaleString("en");
  if (unit === "$") return `$${withDigits(value, 2)}`;
  if (unit === "times") return `${withDigits(value, 1)}×`;
  const digits = unit === "MiB" || value < 1 ? 2 : value < 100 ? 1 : 0;
  return `${withDigits(value, digits)} ${unit}`;
}

/** A time also says how many times the floor's it is. */
export function cell({ unit, values }, side) {
  const ratio = unit === "ms" && side !== "floor" && values[side] / values.floor;
  return format(values[side], unit) + (ratio ? ` (${withDigits(ratio, ratio < 1 ? 2 : ratio < 10 ? 1 : 0)}×)` : "");
}

function withDigits(value, digits) {
  return value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

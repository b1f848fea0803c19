import { SIDES } from "../sides.mjs";
import { bestPeer, cell, peerWins } from "./rows.mjs";

export function table(rows) {
  const sides = Object.keys(SIDES).filter((side) => rows.some(({ values }) => side in values));
  const body = rows.map((row) => [row.label, ...sides.map((side) => cell(row, side))]);
  return markdown(["", ...sides.map((side) => SIDES[side].label)], body);
}

export function againstBestPeer(rows) {
  const body = rows.map((row) => {
    const peer = bestPeer(row);
    return [row.label, cell(row, "belay"), cell(row, peer), SIDES[peer]?.label ?? ""];
  });
  return markdown(["", "Belay", "Best peer", "Which"], body);
}

export function whereAPeerWins(rows) {
  const lost = rows.filter(peerWins);
  return lost.length ? againstBestPeer(lost) : "No peer did better than Belay on any figure in this run.";
}

export function markdown(head, body) {
  const widths = head.map((_, column) => Math.max(3, ...[head, ...body].map((cells) => cells[column].length)));
  const line = (cells) => `| ${cells.map((text, column) => text.padEnd(widths[column])).join(" | ")} |`;
  return [head, widths.map((width) => "-".repeat(width)), ...body].map(line).join("\n");
}

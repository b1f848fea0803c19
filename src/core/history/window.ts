// Which part of a long conversation a prompt holds.
import type { Position } from "../records.ts";

export interface Size {
  tokens: number;
  /** Of files and providers' metadata, which cost far more memory than tokens. */
  bytes: number;
  blocks: number;
}

/** What fits in an isolate beside other sessions, whatever the model could take. */
export const LARGEST_PROMPT: Size = { tokens: 1_000_000, bytes: 20 * 1024 * 1024, blocks: 6000 };

export function totalOf(blocks: readonly { size: Size }[], start: Size = { tokens: 0, bytes: 0, blocks: 0 }): Size {
  const total = { ...start };
  for (const { size } of blocks) {
    total.tokens += size.tokens;
    total.bytes += size.bytes;
    total.blocks += size.blocks;
  }
  return total;
}

export function fits(size: Size, room: Size, share = 1): boolean {
  return size.tokens <= room.tokens * share && size.bytes <= room.bytes * share && size.blocks <= room.blocks * share;
}

export function isBefore(a: Position, b: Position): boolean {
  return a.turn < b.turn || (a.turn === b.turn && a.round < b.round);
}

/**
 * Where a prompt that has outgrown its room should start, or nothing if no more can go. It keeps half the room, so
 * that the start then stays put for many turns and providers' prompt caches keep working. The current turn keeps at least
 * its input and its latest round. The one before keeps its input and latest rounds if they fit, since a follow-up
 * needs them. Earlier ones go whole.
 */
export function cutFor(blocks: readonly (Position & { size: Size })[], room: Size): Position | undefined {
  const current = blocks.at(-1)?.turn ?? 0;
  const previousInput = blocks.filter(({ turn, round }) => turn === current - 1 && round === 0);
  let kept = totalOf([]);
  let cut: Position | undefined;
  for (const [index, block] of [...blocks.entries()].reverse()) {
    kept = totalOf([block], kept);
    if (cut && !fits(kept, room, 0.5)) break;
    const opensTurn = blocks[index - 1]?.turn !== block.turn;
    const endsPrevious = block.turn === current - 1 && fits(totalOf(previousInput, kept), room, 0.5);
    if (opensTurn || endsPrevious || block.turn === current) cut = { turn: block.turn, round: block.round };
  }
  return cut && blocks.some((block) => isLeftOut(block, cut)) ? cut : undefined;
}

/** The input of the turn in which a window starts always stays. */
export function isLeftOut(block: Position, start: Position): boolean {
  return isBefore(block, start) && !(block.turn === start.turn && block.round === 0);
}

import { crc32 } from "node:zlib";
import { Random } from "../sim/random.ts";

/** Each part of the soak has choices of its own, so that the timing of one does not change those of another. */
export const randomFor = (seed: number, part: string) => new Random(crc32(`${seed} ${part}`));

// The history is a tree of entries. A branch is the path from a root to one entry, and is all that a model reads.
import type { Ref } from "../ref.ts";

/** An entry's place in the tree. A run gets one when it starts. */
export interface TreeNode {
  /** Absent for a root. */
  parentId?: string;
  /** 1 for a root. */
  depth: number;
  /** What prompts hold while this entry is the leaf. An entry starts with its parent's. */
  window: Window;
}

/** A place on a branch: an entry by its depth, and a round within it. Round 0 is the entry's input. */
export interface Position {
  depth: number;
  round: number;
}

/** Where prompts start, and what stands in for all that comes before. */
export interface Window extends Position {
  /** The key of the summary of what is left out. */
  summary?: `summary${string}`;
  /** The provider refused a prompt, so entries above this depth go without their files and provider metadata. */
  plainBefore?: number;
}

/** Something that the model reads just before a round's reply, other than the run's own input. */
export interface RoundInput {
  /** What the user said in a voice conversation. */
  kind: "speech";
  text: Ref<string>;
}

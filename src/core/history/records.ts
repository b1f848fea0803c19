// The history is a tree of entries. A branch is the path from a root to one entry, and is all that a model reads.
import type { CallSnapshot } from "../calls/records.ts";
import type { AppendedMessage } from "./messages.ts";
import type { LeftOut } from "../../protocol/shapes/result.ts";
import type { Ref } from "../ref.ts";

/** An entry's place in the tree. A run gets one when it starts. */
export interface TreeNode {
  /** Absent for a root. */
  parentId?: string;
  /** 1 for a root. */
  depth: number;
  /** What prompts hold while this entry is the leaf. An entry starts with its parent's. */
  window: Window;
  /** The number of its path. Absent for the first path. */
  path?: number;
  /** A distant ancestor, so that finding an entry by its depth need not visit every entry below it. */
  skipId?: string;
}

/** A line of entries, each the first child of the one before. */
export interface Path {
  /** Its last entry, as of when the leaf last left it. */
  tipId: string;
  /** A seq from when that entry was added. Of several paths, the one with the highest has the newest entry. */
  grewAt: number;
  /** Where it begins. The first path has none. */
  fork?: {
    /** Absent, with `parentPath`, if the path begins with a root. */
    parentId?: string;
    parentPath?: number;
    /** The depth of its first entry. */
    depth: number;
    firstId: string;
    /** The entry that its first entry replaced. */
    besideId: string;
  };
}

/** An appended message. It holds its content only while it waits in the queue, and then its event does. */
export type MessageRecord = {
  kind: "message";
  id: string;
  role: AppendedMessage["role"];
  author?: string;
  /** Of the message as it was sent, to recognise a repeat. */
  fingerprint: string;
  /** The next message holds results, and belongs to the same reply as this one. */
  continues?: true;
} & (
  | { waiting: AppendedMessage; node?: undefined }
  | {
      waiting?: undefined;
      node: TreeNode;
      /** The seq of its `message.appended`. */
      seq: number;
      /** The nearest run among its ancestors. */
      lastRunId?: string;
    }
);

/** A place on a branch: an entry by its depth, and a round within it. Round 0 is the entry's input. */
export interface Position {
  depth: number;
  round: number;
}

/** Where prompts start, what stands in for all that comes before, and what they leave out of the rest. */
export interface Window extends Position {
  summary?: Summary;
  /** Entries above this depth go without their signatures, reasoning and other data of a provider's own. */
  plainBefore?: number;
  /** Files from before this place are left out. */
  filesFrom?: Position;
  /** Images from before this place are left out. */
  imagesFrom?: Position;
  /** The keys of single files and messages that are left out. */
  omitted?: string[];
}

export interface Summary {
  /** The key of its text. Absent while no summary has succeeded. */
  key?: `summary${string}`;
  /** It covers all that comes before this place. That is before the window's start while a summary is still due. */
  upTo: Position;
  /** The runs in a row in which the next summary has failed. */
  failures?: number;
  /** How many of those the provider refused. */
  refusals?: number;
}

/** A window that a request tries. It is stored only once the provider has taken a prompt with it. */
export interface Trial {
  window: Window;
  /** What it leaves out that the stored window does not. */
  leftOut: LeftOut[];
}

/** The provider's first refusal of a round's prompt. */
export interface PromptRefusal {
  /** What the provider seems to mean. It orders the repairs. `too_long` is about tokens, and `too_large` about bytes. */
  kind: "too_long" | "too_large" | "not_found" | "filtered" | "server_error" | "other";
  message: string;
  /** It came after the reply had begun, so the cause may be the reply and not the prompt. */
  isMidReply?: boolean;
  /** How many prompts it has refused in this round. The next request tries that many repairs down the list. */
  count: number;
}

/** Something that the model reads just before a round's reply, other than the run's own input. */
export type RoundInput =
  /** What the user said in a voice conversation. */
  | { kind: "speech"; text: Ref<string> }
  | { kind: "note"; text: Ref<string> }
  /** What has become of an earlier call. */
  | { kind: "update"; call: CallSnapshot }
  /** A message that joined the run. `seq` is that of its `run.queued`, which holds its input. */
  | { kind: "steering"; runId: string; seq: number };

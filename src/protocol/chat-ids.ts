// How the ids of a chat's messages relate to those of runs.
import { fingerprint } from "./fingerprint.ts";
import { clip } from "./json.ts";

/** A user's message has its run's id, and the reply has that id plus this suffix. No run's id contains a slash. */
export const REPLY_SUFFIX = "/reply";

/** The type of the part after which a reply holds a follow-up's steps. The part has that run's id. */
export const FOLLOW_UP_PART = "data-follow-up";

const VERSION_SUFFIX = /~[0-9a-z]{1,7}\.[0-9a-z]{1,7}$/;
/** Leaves room for the suffix in an id of 200 characters. */
const MAX_BASE_CHARS = 180;

/** The run or appended message that a chat's message comes from. */
export function entryIdOf(messageId: string): string {
  return messageId.replace(/\/.*/, "");
}

/** What the ids of all versions of a message have in common. A chat client keeps the first id through every edit. */
export function baseIdOf(id: string): string {
  return clip(id.replace(VERSION_SUFFIX, ""), MAX_BASE_CHARS);
}

/** The id for a run that edits or regenerates a message. The same `key` gives the same id. */
export function versionIdOf(id: string, key: unknown): string {
  return `${baseIdOf(id)}~${fingerprint(key)}`;
}

/** The AG-UI thread that a request comes from. */
export interface ThreadClaim {
  id: string;
  /** The client has shown that the session's conversation is its own, whichever thread began it. */
  isVerified?: boolean;
}

import type { ClientTools, DirectoryClient } from "../../../src/client/index.ts";
import type { Conversation } from "./records.ts";

/** Reads on from the conversation's cursor, across kills, until the signal fires or the event `lastSeq` has come. */
export function read(
  conversation: Conversation,
  client: DirectoryClient,
  { signal, tools, lastSeq = Infinity }: { signal: AbortSignal; tools?: ClientTools; lastSeq?: number },
) {
  const done = new AbortController();
  return client.session(conversation.id, { tools }).events({
    after: conversation.seen.at(-1)?.seq ?? 0,
    signal: AbortSignal.any([signal, done.signal]),
    onFrame(frame) {
      if (frame.type === "reset") conversation.seen = [];
      if (!("seq" in frame)) return;
      conversation.seen.push(frame);
      if (frame.seq >= lastSeq) done.abort();
    },
  });
}

// Appending messages with no model request: an import, a fork, or a person's reply.
import { Refusal } from "../../protocol/errors.ts";
import type { Change } from "../change.ts";
import type { CommandOf } from "../inputs.ts";
import { loadAgentIfUnknown } from "../jobs.ts";
import { need } from "../read.ts";
import { findRun } from "../runs/read.ts";
import { checkRoom } from "../runs/queue-limits.ts";
import { storeSentFile, storeInput } from "./files.ts";
import { type AppendedMessage, type FilePart, mapFiles, type Message } from "./messages.ts";
import { findEntry, growBranch, lastRunUpTo } from "./tree.ts";
import { refuseIfClosed } from "../erase.ts";

type Sent = CommandOf<"append">["messages"][number];
/** A message that is not a repeat, with its place in the request. */
type NewMessage = Sent & { index: number };

/** Takes a batch whole, or refuses it whole. It joins the queue, and so waits behind any run. */
export function append(change: Change, { messages }: CommandOf<"append">): void {
  const { head } = change;
  refuseIfClosed(head);
  const fresh = withoutRepeats(change, messages);
  if (!fresh.length) return;
  checkCalls(fresh);
  const continues = continuations(fresh);
  const batch = ++head.runs;
  const at = new Date(change.now).toISOString();
  let chars = 0;
  for (const [place, { index, message: sent, fingerprint }] of fresh.entries()) {
    const message = {
      ...withStoredFiles(change, sent, `${batch}-${index}`, `messages.${index}.content`),
      at: sent.at ?? at,
    };
    chars += JSON.stringify(message).length;
    const { id, role, author } = sent;
    change.put(`message/${id}`, {
      kind: "message",
      id,
      role,
      author,
      fingerprint,
      continues: continues[place] || undefined,
      waiting: message,
    });
  }
  if (head.active) checkRoom(change, chars);
  change.put(
    `batch/${batch}`,
    fresh.map(({ message }) => message.id),
  );
  head.queue.push({ batch, chars });
  head.usedAt = change.now;
  loadAgentIfUnknown(change);
}

/** The batch's turn has come: each of its messages becomes an entry, and its content moves into its event. */
export function placeBatch(change: Change, batch: number): void {
  for (const id of need(change, `batch/${batch}`)) {
    const { waiting: message, ...record } = need(change, `message/${id}`);
    if (!message) continue;
    const lastRunId = lastRunUpTo(findEntry(change, change.head.leafId));
    const seq = change.emit({ type: "message.appended", runId: "", appended: message });
    change.put(`message/${id}`, { ...record, seq, lastRunId, node: growBranch(change, id) });
  }
  change.put(`batch/${batch}`, undefined);
  change.head.historyEdited = true;
}

function withoutRepeats(change: Change, messages: Sent[]): NewMessage[] {
  const inBatch = new Map<string, string>();
  return messages.flatMap((sent, index) => {
    const { id } = sent.message;
    const known = inBatch.get(id) ?? change.get(`message/${id}`)?.fingerprint;
    if (findRun(change, id) || (known ?? sent.fingerprint) !== sent.fingerprint) {
      throw new Refusal("run_conflict", `messages.${index}.id: A run or another message already has this id.`);
    }
    inBatch.set(id, sent.fingerprint);
    return known === undefined ? { ...sent, index } : [];
  });
}

/** Says of each message whether the next belongs with it: a reply and its results stay together in prompts and pages. */
function continuations(messages: NewMessage[]): boolean[] {
  let followsReply = false;
  return messages.map(({ message: { role } }, place) => {
    if (role !== "tool") followsReply = role === "assistant";
    return followsReply && messages[place + 1]?.message.role === "tool";
  });
}

/** Refuses a call that has no result straight after it, and a result that has no call. */
function checkCalls(messages: NewMessage[]): void {
  const unanswered = new Map<string, number>();
  let providerRan = new Set<string>();
  const refuse = (index: number, id: string, fault: string): never => {
    throw new Refusal(
      "invalid_request",
      `messages.${index}.content: The tool call ${JSON.stringify(id.slice(0, 200))} ${fault}.`,
    );
  };
  const refuseUnanswered = (): void => {
    for (const [id, index] of unanswered) refuse(index, id, "has no result straight after it");
  };
  for (const { message, index } of messages) {
    const { role, content } = message;
    if (role !== "tool") {
      refuseUnanswered();
      providerRan = new Set();
    }
    for (const part of typeof content === "string" ? [] : content) {
      if (part.type === "tool-call" && part.providerExecuted) {
        providerRan.add(part.toolCallId);
      } else if (part.type === "tool-call") {
        if (unanswered.has(part.toolCallId)) refuse(index, part.toolCallId, "is made twice in one message");
        unanswered.set(part.toolCallId, index);
      } else if (part.type === "tool-result" && role === "tool") {
        const answers = unanswered.delete(part.toolCallId) || providerRan.has(part.toolCallId);
        if (!answers) refuse(index, part.toolCallId, "has a result here, and is not among the calls just before it");
      }
    }
  }
  refuseUnanswered();
}

/** Without `inspect`, only a user's and an assistant's own files can be downloaded. */
function withStoredFiles(change: Change, message: AppendedMessage, id: string, field: string): AppendedMessage {
  if (message.role === "user") return { ...message, content: storeInput(change, id, message.content, field) };
  if (typeof message.content === "string") return message;
  let count = 0;
  const content = message.content.flatMap((part, index) => {
    const hidden = message.role === "note" || part.type !== "file" || undefined;
    const store = (file: FilePart): FilePart =>
      storeSentFile(change, `${id}-${count++}`, file, `${field}.${index}`, hidden);
    return (mapFiles({ role: "assistant", content: [part] }, store) as Message).content;
  });
  return { ...message, content } as AppendedMessage;
}

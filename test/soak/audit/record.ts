import type { Conversation } from "../traffic/records.ts";
import type { EventLog, LoggedCall } from "../world/event-log.ts";
import type { BilledRequest } from "../world/model.ts";
import type { Account } from "../world/service.ts";
import type { World } from "../world/world.ts";

/** All that is known of one session outside the Worker. */
export interface SessionRecord {
  conversation: Conversation;
  log: EventLog;
  /** Its own log, and those of its sub-agents. */
  logs: EventLog[];
  /** The calls in all those logs. `rootRunId` is the session's own run above each. */
  calls: (LoggedCall & { rootRunId: string; inSubAgent: boolean; isErased: boolean; account?: Account })[];
  requests: BilledRequest[];
  accounts: Account[];
}

/** Yields a sentence for each thing that is wrong. */
export type Rule = (record: SessionRecord, world: World) => Iterable<string>;

export function recordsOf(conversations: Iterable<Conversation>, world: World): SessionRecord[] {
  const bySession = <Item extends { sessionId: string }>(items: Map<string, Item>) =>
    Map.groupBy(items.values(), ({ sessionId }) => sessionId);
  const allLogs = bySession(world.logs);
  const requests = bySession(world.model.requests);
  const accounts = bySession(world.service.accounts);
  return Array.from(conversations, (conversation) => {
    const { id, erasedSeq } = conversation;
    const log = world.logOf(id);
    const logs = allLogs.get(id) ?? [log];
    const calls = logs.flatMap(({ calls: own, parentCallId }) =>
      Array.from(own.values(), (call) => {
        const root = log.calls.get(parentCallId ?? "") ?? call;
        const account = world.service.accounts.get(call.id);
        return { ...call, rootRunId: root.runId, inSubAgent: !!parentCallId, isErased: root.seq <= erasedSeq, account };
      }),
    );
    return { conversation, log, logs, calls, requests: requests.get(id) ?? [], accounts: accounts.get(id) ?? [] };
  });
}

export function* check(records: SessionRecord[], world: World, rules: Rule[]) {
  for (const record of records) {
    for (const rule of rules) for (const fault of rule(record, world)) yield `${record.conversation.id}: ${fault}`;
  }
}

/** The latest version of each charge. A parent's log repeats those of its sub-agents. */
export function chargesIn(logs: EventLog[], after = 0) {
  const events = logs.flatMap((log) => log.all("usage.recorded", after));
  const completeLast = events.toSorted((a, b) => Number(a.usage.complete) - Number(b.usage.complete));
  return [...new Map(completeLast.map((event) => [event.id, event])).values()];
}

export function tokensOf(items: { usage: { inputTokens: number; outputTokens: number } }[]) {
  return items.reduce((sum, { usage }) => sum + usage.inputTokens + usage.outputTokens, 0);
}

export function repeatsIn(keys: string[]) {
  return keys.filter((key, index) => keys.indexOf(key) !== index);
}

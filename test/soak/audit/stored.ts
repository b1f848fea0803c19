// What a session has stored, read through its routes and then from the disk.
import type { Run } from "../../../src/client/index.ts";
import { secretOf, secretsIn } from "../messages.ts";
import type { Connection } from "../traffic/connection.ts";
import { read } from "../traffic/reader.ts";
import type { Workerd } from "../workerd.ts";
import { compare } from "./compare.ts";
import { chargesIn, type SessionRecord, tokensOf } from "./record.ts";

const READ_MS = 20_000;

/** The routes, the reader that has come and gone across every kill, and `onEvent` must all tell the same story. */
export async function auditSession(connection: Connection, { conversation, log }: SessionRecord) {
  const { id, tenant, erasedSeq } = conversation;
  const client = connection.client(tenant.id);
  const session = client.session(id);
  const events = log.events.filter(({ seq }) => seq > erasedSeq);
  const lastSeq = events.at(-1)?.seq ?? 0;
  if ((conversation.seen.at(-1)?.seq ?? 0) < lastSeq)
    await read(conversation, client, { signal: AbortSignal.timeout(READ_MS), lastSeq });

  const runs: Run[] = [];
  for (let page; (page = (await session.listRuns({ before: runs.at(-1)?.id, limit: 100 })).runs).length;)
    runs.push(...page);
  const results = new Map(log.all("run.ended").map(({ runId, result }) => [runId, result]));
  const calls = runs.flatMap((run) => run.calls);
  const outcomeOf = ({ id: callId, status, settlement, undo }: Partial<(typeof calls)[0]> = {}) => [
    callId,
    status,
    settlement,
    undo,
  ];
  const faults = [
    ...compare("what its reader saw", lastSeq ? conversation.seen : [], events),
    ...compare(
      "its runs",
      runs.map(({ result }) => result).reverse(),
      log.all("run.queued", erasedSeq).map(({ runId }) => results.get(runId)),
    ),
    ...compare(
      "its calls",
      calls.map(outcomeOf),
      calls.map((call) => outcomeOf(log.calls.get(call.id))),
    ),
    ...compare("its usage", tokensOf([await session.getSession()]), tokensOf(chargesIn([log], erasedSeq))),
  ];
  return faults.map((fault) => `${id}: ${fault}`);
}

/** Erased text is in no row of any object. Finding all other text shows that the search can see it. */
export function* auditDisk(workerd: Workerd, records: SessionRecord[]) {
  const files = new Map<string, string>();
  for (const { file, text } of workerd.rows()) for (const secret of secretsIn(text)) files.set(secret, file);
  for (const { conversation, log } of records) {
    const { id, erasures, erasedSeq, isClosed } = conversation;
    for (let erased = 0; erased <= erasures; erased++) {
      const file = files.get(secretOf(id, erased));
      const isErased = erased < erasures || isClosed;
      if (isErased && file) yield `${id}: erased text is still in ${file}.`;
      if (!isErased && !file && log.all("run.queued", erasedSeq).length) yield `${id}: its text is not on the disk.`;
    }
  }
}

// A tenant's directory, against the events of its sessions. No session is asked, since that could make it report.
import type { DirectoryClient, Summary } from "../../../src/client/index.ts";
import { isOpen } from "../../../src/protocol/calls.ts";
import { secretOf } from "../messages.ts";
import { type Connection, hasCode } from "../traffic/connection.ts";
import type { Tenant } from "../traffic/records.ts";
import { compare } from "./compare.ts";
import { chargesIn, type SessionRecord, tokensOf } from "./record.ts";

export async function auditDirectory(connection: Connection, tenant: Tenant, records: SessionRecord[]) {
  const client = connection.client(tenant.id);
  const { total } = await client.getUsage();
  const charged = tokensOf(records.flatMap(({ logs }) => chargesIn(logs)));
  const faults = [
    ...(await auditLists(connection, tenant, records)),
    ...(await auditSearch(client, records)),
    ...(await auditInbox(client, records)),
    ...(tenant.halts.length ? await auditReceipt(client, records) : []),
    ...compare("its usage", tokensOf([{ usage: total }]), charged),
    ...auditBudget(tenant, records),
  ];
  return faults.map((fault) => `${tenant.id}: ${fault}`);
}

async function auditLists(connection: Connection, tenant: Tenant, records: SessionRecord[]) {
  const faults: string[] = [];
  const listed = records.filter(({ log, conversation }) => (log.events.at(-1)?.seq ?? 0) > conversation.erasedSeq);
  const summaries = await list(connection.client(tenant.id));
  faults.push(...compare("its list", idsOf(summaries), idsOf(listed.map(({ conversation }) => conversation))));
  for (const record of listed) {
    const summary = summaries.find(({ id }) => id === record.conversation.id);
    if (summary) faults.push(...auditSummary(summary, record));
  }
  for (const { id, token, erased } of tenant.owners) {
    const own = await list(connection.client(tenant.id, token)).then(idsOf, (error) => {
      if (hasCode(error, "forbidden")) return "forbidden";
      throw error;
    });
    const expected = erased ? "forbidden" : idsOf(summaries.filter(({ owner }) => owner === id));
    faults.push(...compare(`the list of owner ${id}`, own, expected));
  }
  return faults;
}

function auditSummary(summary: Summary, record: SessionRecord) {
  const { log, conversation } = record;
  const { id, erasedSeq, owner, title = summary.title } = conversation;
  const started = new Set(log.all("run.started").map(({ runId }) => runId));
  const last = log.all("run.ended", erasedSeq).findLast(({ runId }) => started.has(runId));
  return compare(
    `the summary of ${id}`,
    [summary.owner, summary.title, summary.state, summary.lastStopReason, tokensOf([summary])],
    [owner.id, title, stateOf(record), last?.result.stopReason, tokensOf(chargesIn([log], erasedSeq))],
  );
}

function stateOf({ log, conversation: { erasedSeq } }: SessionRecord): Summary["state"] {
  if (log.isHandedOff(erasedSeq)) return "handed_off";
  const calls = log.callsAfter(erasedSeq);
  if (calls.some(({ status }) => status === "awaiting_approval")) return "awaiting_approval";
  return log.unendedRuns().length || calls.some(isOpen) ? "running" : "idle";
}

async function auditSearch(client: DirectoryClient, records: SessionRecord[]) {
  const faults: string[] = [];
  for (const { log, conversation } of records) {
    const { id, erasures, erasedSeq, title, isClosed } = conversation;
    const hasText = title ?? log.all("run.queued", erasedSeq)[0] ?? log.all("message.appended", erasedSeq)[0];
    for (let erased = 0; erased <= erasures; erased++) {
      const q = secretOf(id, erased);
      const expected = erased === erasures && hasText && !isClosed ? [id] : [];
      faults.push(...compare(`the search for ${q}`, idsOf(await list(client, q)), expected));
    }
  }
  return faults;
}

async function auditInbox(client: DirectoryClient, records: SessionRecord[]) {
  const faults: string[] = [];
  const calls = records.flatMap(({ log, conversation }) => log.callsAfter(conversation.erasedSeq));
  for (const state of ["awaiting_approval", "unknown"] as const) {
    const pages = await allPages((cursor) => client.listCalls({ state, cursor, limit: 5 }));
    const inbox = pages.flatMap((page) => page.calls).map(({ call }) => call);
    const expected = calls.filter(({ status, settlement }) => (settlement?.state ?? status) === state);
    faults.push(...compare(`its inbox of ${state}`, idsOf(inbox), idsOf(expected)));
  }
  return faults;
}

async function auditReceipt(client: DirectoryClient, records: SessionRecord[]) {
  const { settled, calls } = await client.getReceipt();
  const started = new Set(
    records.flatMap(({ accounts }) => accounts).flatMap((each) => (each.starts.length ? each.callId : [])),
  );
  const wrong = calls.filter(({ callId, outcome }) => outcome === "never_started" && started.has(callId));
  const faults = wrong.map(({ callId }) => `its receipt says that call ${callId} never started, and it ran.`);
  return settled ? faults : [...faults, "its receipt is not settled."];
}

/** The model's own bills, and not Belay's ledger, must be within the budget. */
function* auditBudget({ budget, owners }: Tenant, records: SessionRecord[]) {
  if (!budget) return;
  const recordsOf = (owner: unknown) => records.filter(({ conversation }) => conversation.owner === owner);
  const limits = owners.map((owner) => [`owner ${owner.id}`, budget.perOwner, recordsOf(owner)] as const);
  for (const [who, limit, own] of [["it", budget.total, records] as const, ...limits]) {
    const requests = own.flatMap((record) => record.requests);
    for (const month of Map.groupBy(requests, ({ at }) => new Date(at).getUTCMonth()).values())
      if (tokensOf(month) > limit) yield `${who} was billed ${tokensOf(month)} tokens, with a budget of ${limit}.`;
  }
}

async function list(client: DirectoryClient, q?: string) {
  return (await allPages((cursor) => client.listSessions({ q, cursor, limit: 3 }))).flatMap(({ sessions }) => sessions);
}

async function allPages<Page extends { cursor?: string }>(read: (cursor?: string) => Promise<Page>) {
  const pages = [await read()];
  while (pages.at(-1)!.cursor) pages.push(await read(pages.at(-1)!.cursor));
  return pages;
}

const idsOf = (items: { id: string }[]) => items.map(({ id }) => id).sort();

// The rule that a directory equals its sessions: their summaries, their text and the calls that need a person.
import { summaryOf } from "../../../src/directory/session/summary.ts";
import { Journal } from "../../../src/durable/storage/journal.ts";
import { isOpen } from "../../../src/protocol/calls.ts";
import type { Summary } from "../../../src/protocol/directory/sessions.ts";
import { sameJson } from "../../../src/protocol/json.ts";
import type { Call } from "../../../src/protocol/shapes/call.ts";
import { must } from "../must.ts";
import { wordsIn } from "./conversation.ts";
import { checkUsage } from "./ledger.ts";
import type { Member } from "./member.ts";
import type { SimDirectory } from "./object.ts";

const ALL = { limit: 100 };

/** Once calm, a directory lists its own sessions and no others, and has nothing left to do. */
export function auditCopy(directory: SimDirectory) {
  const { name, disk, stored, fleet } = directory;
  must(disk.alarm === Infinity && !disk.all("SELECT 1 FROM pushes").length, `${name} is quiet: no alarm, and no push`);
  must(!disk.all("SELECT 1 FROM sessions WHERE state = 'running'").length, `${name} takes no session for running`);
  const own = fleet.members.filter((member) => member.directory === directory && member.conversation.createdAt);
  must(directory.isRegistered || !own.length, `${name} is in the registry`);
  const listed = (query: { owner?: string; q?: string }) =>
    stored.listSessions({ token: {}, query: { ...ALL, ...query } }).sessions.map(({ id }) => id);
  const check = (query: Parameters<typeof listed>[0], members: Member[]) => {
    const [ids, due] = [listed(query).sort(), members.map(({ id }) => id)];
    must(
      sameJson(ids, due),
      () => `${name} answers ${JSON.stringify(query)} with [${due.join()}], and not [${ids.join()}]`,
    );
  };
  check({}, own);
  for (const [owner, members] of Map.groupBy(own, ({ tenancy }) => tenancy.owner)) if (owner) check({ owner }, members);

  const searched = ({ conversation }: Member) => wordsIn([conversation.title, ...conversation.texts]);
  const words = new Map(fleet.members.map((member) => [member, searched(member)]));
  for (const q of new Set([...words.values()].flatMap((each) => [...each])))
    check(
      { q },
      own.filter((member) => words.get(member)!.has(q)),
    );
  // Search never reads calls.
  check({ q: "task-" }, []);

  for (const member of own) {
    const { id, conversation, world } = member;
    const summary = checkCopy(member);
    must(summary.state === stateOf(member), `${id} is listed as ${stateOf(member)}, and not ${summary.state}`);
    checkUsage(
      `The usage of ${id}`,
      summary.usage,
      [...world.root.monitor.runs.values()].flatMap((run) => [...run.charges.values()]),
    );
    const texts = disk.all("SELECT 1 FROM sessions JOIN texts ON key >> 24 = number WHERE id = ?", id);
    must(texts.length === conversation.texts.length, `Each text of ${id} is stored once`);
  }
  for (const state of ["awaiting_approval", "unknown"] as const) {
    for (const { sessionId } of stored.listCalls({ state, ...ALL }).calls)
      must(
        own.some(({ id }) => id === sessionId),
        `The inbox of ${name} has no call of ${sessionId}`,
      );
  }
}

/** Holds for a listed session that has nothing to report, whatever it is waiting for. Returns its summary. */
export function checkCopy(member: Member) {
  const { id, conversation, tenancy, world } = member;
  const { stored } = member.directory;
  const summary = stored.listSessions({ token: {}, query: ALL }).sessions.find((each) => each.id === id);
  must(summary, `${id} is listed`);
  const { createdAt, title, lastStopReason } = conversation;
  for (const [field, due] of Object.entries({ ...tenancy, createdAt, title, lastStopReason }))
    must(summary[field as keyof Summary] === due, () => `The ${field} of ${id} is ${due}: ${JSON.stringify(summary)}`);
  must(summary.updatedAt >= conversation.lastEventAt!, `${id} was updated by its last event`);
  // No event says when a retry is given up, or when a stopped sub-agent has ended.
  const state = stateOf(member);
  must(
    summary.state === state || (state === "idle" && summary.state === "running"),
    `${id} is listed as ${state}, and not ${summary.state}`,
  );
  world.reached(`listed as ${summary.state}`);
  const journal = world.root.runtime?.state ?? new Journal(world.root.disk, id, () => undefined);
  const own = JSON.stringify(summaryOf(journal, journal.head.filing!));
  must(
    JSON.stringify(summary) === own,
    () => `${id} is listed as it describes itself:\n${own}\nand not:\n${JSON.stringify(summary)}`,
  );

  const waitsFor = {
    awaiting_approval: ({ status }: Call) => status === "awaiting_approval",
    unknown: ({ settlement }: Call) => settlement?.state === "unknown",
  };
  for (const state of ["awaiting_approval", "unknown"] as const) {
    const inbox = stored.listCalls({ state, ...ALL }).calls.filter(({ sessionId }) => sessionId === id);
    const due = [...conversation.calls.values()].filter(waitsFor[state]);
    must(
      inbox.length === due.length,
      `The inbox has the ${due.length} ${state} calls of ${id}, and not ${inbox.length}`,
    );
    for (const { call } of inbox) {
      const seen = due.find((each) => each.id === call.id);
      must(
        seen && sameJson(seen.input, call.input) && seen.status === call.status,
        `The inbox has ${call.id} as its session does`,
      );
      world.reached(`in the inbox: ${state}${call.id.includes("_") ? ", from a sub-agent" : ""}`);
    }
  }
  return summary;
}

function stateOf({ world, conversation }: Member): Summary["state"] {
  const { handoff, active } = world.root.monitor;
  if (handoff.isOn) return "handed_off";
  const open = [...conversation.calls.values()].filter(({ id }) => isOpen(conversation.calls.get(id.split("_")[0]!)!));
  if (open.some(({ status }) => status === "awaiting_approval")) return "awaiting_approval";
  return active || open.length ? "running" : "idle";
}

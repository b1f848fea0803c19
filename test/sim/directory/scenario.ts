import { audit } from "../audit.ts";
import { must } from "../must.ts";
import type { Scenario } from "../schedule.ts";
import { auditCopy, checkCopy } from "./copy.ts";
import type { Fleet } from "./fleet.ts";
import { auditReceipt } from "./halts.ts";
import { isReporting } from "./link.ts";
import type { Member } from "./member.ts";

/** Holds each session to its own rules, and the whole fleet to the directory's. */
export function fleetScenario(fleet: Fleet, faults: () => Promise<void>): Scenario {
  const { members, directories, ledger } = fleet;
  const checkedAt = new Map<Member, number>();
  return {
    async faults() {
      await faults();
      for (const directory of directories) directory.outage = undefined;
      for (const { world } of members) world.partition = undefined;
    },
    idle() {
      for (const member of members) {
        const { root } = member.world;
        const seq = root.runtime?.state.head.seq;
        // The start of a round is left to the report that follows it.
        const isBetweenRounds =
          !root.runtime?.state.head.active || root.runtime.state.head.active.step.kind === "calls";
        if (!seq || seq === checkedAt.get(member) || !isBetweenRounds || isReporting(root)) continue;
        checkedAt.set(member, seq);
        if (member.conversation.createdAt && !member.isOwnerErased) checkCopy(member);
      }
    },
    async audit() {
      for (const { id, isOwnerErased, world } of members)
        must(!isOwnerErased || world.root.monitor.isClosed, `${id} is erased for ever with its owner`);
      ledger.auditBudgets();
      for (const directory of directories) {
        auditCopy(directory);
        auditReceipt(directory);
        ledger.auditUsage(directory);
      }
      for (const { world, viewer } of members) await audit(world, viewer);
    },
    dispose: () => fleet.dispose(),
  };
}

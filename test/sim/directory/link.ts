// A session's real link to its directory, over the simulator's network, with the books kept beside it.
import type { Change } from "../../../src/core/change.ts";
import type { FilingCommand } from "../../../src/core/filing/records.ts";
import { createLink } from "../../../src/directory/session/link.ts";
import type { SendReport } from "../../../src/directory/session/reporter.ts";
import type { Runtime } from "../../../src/durable/runtime.ts";
import { toJson } from "../../../src/protocol/json.ts";
import type { DirectoryLink } from "../../../src/work/directory-link.ts";
import { must } from "../must.ts";
import { transmit } from "../network.ts";
import type { SimObject } from "../object.ts";
import { noteHaltTaken } from "./halts.ts";
import type { Grant } from "./ledger.ts";

export function linkFor(object: SimObject, runtime: Runtime): DirectoryLink {
  const member = object.world.member!;
  const { fleet } = member;
  /** What the directory has granted to the request that is being prepared. */
  let asking: { grant?: Grant } = {};

  const send: SendReport = (tenant, given) => {
    const body = toJson(given) as unknown as typeof given;
    const { report, reserve } = body;
    const [directory, asker] = [fleet.directory(tenant), asking];
    directory.stamps.set(report, fleet.stamp());
    object.record(() => member.reporting(object, tenant, report));
    return runtime.depth.send(async (depth) => {
      const grants: Grant[] = [];
      const { answer, index } = await transmit(object, {
        what: `report ${report.seq}${reserve ? ` for ${reserve.tokens} tokens` : ""}`,
        name: directory.name,
        to: () => directory,
        fate: () => directory.fate(),
        async receive(awake) {
          awake.depth.received(depth);
          try {
            const answer = awake.tenant.report(body, directory.home);
            fleet.sim.trace(() => `    ${JSON.stringify(answer)}`);
            const index = answer.reserved ? grants.push(fleet.ledger.grant(directory, report, reserve!, answer)) : 0;
            return { answer, index };
          } catch (error) {
            directory.fail(error);
            throw error;
          }
        },
      });
      if (reserve) asker.grant = grants[index - 1];
      return answer;
    });
  };

  const link = createLink(runtime, send);
  return {
    ...link,
    rules: {
      ...link.rules,
      apply: (change, command) => watch(object, change, command, link.rules.apply),
      decided(change, before) {
        const cost = change.head.totals.gateCost - before.head.totals.gateCost;
        if (cost > 0 && !object.monitor.depth)
          object.record(() => fleet.ledger.gateCharged(member.tenancy.tenant, change.now, cost));
        link.rules.decided(change, before);
      },
    },
    async reserve(request, signal) {
      const asker: typeof asking = (asking = {});
      const mayGo = await link.reserve(request, signal);
      const { grant } = asker;
      const least = request.tokens + (request.maxOutputTokens ?? 4096);
      must(!grant || grant.tokens >= least, "A request reserves its prompt's estimate and its longest reply");
      object.record(() => member.asked(object, mayGo, grant));
      return mayGo;
    },
  };
}

/** Whether the directory has yet to take a report of the object's. */
export function isReporting({ runtime }: SimObject) {
  const { outbox, seq = 0 } = runtime?.state.head ?? {};
  return (outbox?.directory?.delivered ?? seq) < seq;
}

/**
 * Nothing shows from outside at which moment a session acts on a late message, so the books are told. Whether it was
 * right to act is for the rules to say.
 */
function watch(object: SimObject, change: Change, command: FilingCommand, apply: DirectoryLink["rules"]["apply"]) {
  const { monitor, world } = object;
  const member = world.member!;
  const { head, events } = change;
  const [haltBefore, wasClosed] = [head.filing?.haltTaken, head.closed];
  const tenantBefore = head.filing?.tenant;
  apply(change, command);

  const status = command.action === "setOwner" ? command.admission?.status : "status" in command && command.status;
  const haltId = head.filing?.haltTaken;
  const isNewHalt = haltId !== undefined && (haltId !== haltBefore || head.filing?.tenant !== tenantBefore);
  const isErased = head.closed && !wasClosed;
  const stopped = events.flatMap(({ type, runId }) => (type === "run.ended" ? runId : []));
  object.record(() => {
    if (command.action === "setOwner") member.assigned(command);
    if (status) member.heard(object, status);
    if (isErased) return member.erasedWithOwner();
    for (const id of stopped) monitor.stopped(monitor.runs.get(id)!, "now");
    if (!isNewHalt) return;
    const liftedAt = (status && status.missedHalt?.liftedAt) || Infinity;
    monitor.background.stop(({ run }) => member.times.get(run)!.sentAt <= liftedAt);
    if (status && !monitor.depth) noteHaltTaken(member, (status.halt ?? status.missedHalt)!.reason!, stopped, liftedAt);
  });
}

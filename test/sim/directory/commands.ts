// What an app and its operators ask of a directory, as the Worker passes it on.
import { KEY_GRANT } from "../../../src/access/grant.ts";
import type { SessionMessage } from "../../../src/directory/messages.ts";
import type { Tenant } from "../../../src/directory/tenant/tenant.ts";
import type { BudgetBody } from "../../../src/protocol/directory/tenants.ts";
import type { Refusal } from "../../../src/protocol/errors.ts";
import { must } from "../must.ts";
import type { Member, Tenancy } from "./member.ts";
import type { SimDirectory } from "./object.ts";

/** Asks the directory, and then tells the session. With `isLate`, anything can happen between the two. */
export async function setOwner(
  member: Member,
  { tenant, owner }: Required<Tenancy>,
  { creates = false, isLate = false } = {},
) {
  const { sim } = member.fleet;
  const directory = member.fleet.directory(tenant);
  const creation = creates ? { title: sim.random.percent(30) ? sim.uniqueWord("input") : undefined } : undefined;
  let tell: (() => Promise<void>) | undefined;
  await ask(directory, `admit ${owner}`, (awake) => {
    const admission = awake.admit({ owner }, directory.home);
    const hasOtherOwner = () =>
      (member.tenancy.owner ?? owner) !== owner || (!!member.tenancy.owner && member.tenancy.tenant !== tenant);
    const message = { action: "setOwner", tenant, owner, admission, creation } as const;
    directory.output(() => (tell = () => send(member, message, () => hasOtherOwner() && "owner_conflict")));
  });
  if (tell && isLate) sim.later(tell);
  else await tell?.();
}

export function setTitle(member: Member) {
  return send(member, { action: "setTitle", title: member.world.uniqueWord("input"), grant: KEY_GRANT });
}

export function setBudget(directory: SimDirectory, budget?: BudgetBody) {
  return ask(directory, `set the budget to ${JSON.stringify(budget)}`, (tenant) => {
    tenant.setBudget({ budget }, directory.home);
    directory.record(() => (directory.budget = budget));
  });
}

export function halt(directory: SimDirectory) {
  const { sim } = directory;
  const reason = sim.uniqueWord("halt");
  return askAlone(directory, reason, (tenant, at) => {
    const receipt = tenant.halt({ by: "staff", reason }, directory.home);
    directory.record(() => {
      if (!directory.haltInForce) directory.halts.push({ reason, at, found: new Map() });
      must(receipt.reason === directory.haltInForce!.reason, "A halt that is in force stays as it is");
    });
  });
}

export async function lift(directory: SimDirectory) {
  const { haltInForce } = directory;
  if (!haltInForce) return;
  await askAlone(directory, "lift the halt", (tenant, at) => {
    tenant.liftHalt();
    directory.record(() => (haltInForce.liftedAt = at));
  });
}

export function eraseOwner(directory: SimDirectory, owner: string) {
  return askAlone(directory, `erase ${owner}`, (tenant, at) => {
    tenant.eraseOwner({ owner }, directory.home).catch((error: unknown) => directory.fail(error));
    directory.record(() => directory.erasedOwners.set(owner, at));
  });
}

function ask(directory: SimDirectory, what: string, request: (tenant: Tenant) => void) {
  return directory.turn(what, ({ tenant, depth }) => {
    depth.received((directory.depth = 2));
    request(tenant);
    // The answer, which waits for the writes.
    directory.output(() => {});
  });
}

/** The request has a millisecond to itself, so that times tell what came before it from what came after. */
async function askAlone(directory: SimDirectory, what: string, request: (tenant: Tenant, at: number) => void) {
  const { sim } = directory;
  await sim.pass(1);
  await ask(directory, what, (tenant) => request(tenant, sim.now));
  await sim.pass(1);
}

function send({ world }: Member, message: SessionMessage, refusal?: () => Refusal["code"] | false) {
  const { root } = world;
  return root.turn(JSON.stringify(message), (runtime) => {
    let due: Refusal["code"] | false | undefined;
    root.record(() => (due = root.monitor.isClosed ? "gone" : refusal?.()));
    const answered = (code?: string) =>
      root.output(() => {
        // It may have been closed while it waited to be listed, as it is when it hears of its owner's erasure.
        if (code === "gone" && root.monitor.isClosed) return;
        must(code === (due || undefined), `${message.action} is refused with ${due}, and not ${code}`);
        if (code === "owner_conflict") world.reached("setOwner refused with owner_conflict");
      });
    runtime
      .needDirectory()
      .receive(message)
      .then(
        () => answered(),
        (error: Refusal) => answered(error.code ?? String(error)),
      );
  });
}

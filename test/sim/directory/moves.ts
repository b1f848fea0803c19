// Seeded schedules with a directory: a few sessions, each with its usual moves, and what operators do to their tenants.
import type { BudgetBody } from "../../../src/protocol/directory/tenants.ts";
import { abort, destroy } from "../client.ts";
import { CRASHES } from "../host.ts";
import { Random } from "../random.ts";
import type { Schedule } from "../schedule.ts";
import { anySetup, endWaits, sessionMoves } from "../session-moves.ts";
import type { Setup } from "../world.ts";
import { eraseOwner, halt, lift, setBudget, setOwner, setTitle } from "./commands.ts";
import { Fleet } from "./fleet.ts";
import type { Member } from "./member.ts";
import { fleetScenario } from "./scenario.ts";

/** The first ends a day, and the second a month too. */
const MIDNIGHTS = [Date.UTC(2030, 0, 16), Date.UTC(2030, 1, 1)];
/** The assumed price of output. */
const COST_PER_TOKEN = 15e-6;

/** Each schedule is mostly about one subject, so that its moves meet often. */
const SUBJECTS = { halts: 4, budgets: 3, erasures: 2, subAgents: 2 };
type Subject = keyof typeof SUBJECTS;

export function withDirectory(seed: number): Schedule {
  const clock = new Random(-seed);
  const start = clock.oneOf(MIDNIGHTS) - clock.oneOf([2, 500, 2000, 12_000, 3_600_000]);
  return {
    name: `Seed ${seed}`,
    seed,
    start,
    create(sim) {
      const subject = sim.random.weighted(SUBJECTS);
      const setup = directorySetup(sim.random, subject);
      sim.trace(() => JSON.stringify(setup));
      const fleet = new Fleet(sim, setup, subject === "subAgents" ? 1 : sim.random.oneOf([1, 2, 2, 3]));
      return fleetScenario(fleet, () => faults(fleet, subject));
    },
  };
}

function directorySetup(random: Random, subject: Subject): Setup {
  const setup = anySetup(random);
  // The tools that a reply calls are drawn from this very list.
  if (subject === "subAgents") setup.tools.splice(0, Infinity, ...new Set(["subAgent", setup.tools[0]!] as const));
  return {
    ...setup,
    logins: random.percent(10),
    settleUsage: random.percent(40),
    maxOutputTokens: random.percent(70) ? 100 : undefined,
  };
}

async function faults(fleet: Fleet, subject: Subject) {
  const { sim, members } = fleet;
  const { random } = sim;
  const { setup } = members[0]!.world;
  fleet.reliability = random.oneOf([20, 60, 200]);
  const sessions = members.map(({ world, viewer }) => sessionMoves(world, viewer));
  const anyMember = () => random.oneOf(members);
  const anyDirectory = () => (random.percent(90) ? anyMember().directory : random.oneOf(fleet.directories));
  const anyTenancy = () => ({
    tenant: random.weighted({ acme: 10, globex: 2, default: 1 }),
    owner: random.weighted({ ann: 2, bob: 1 }),
  });
  const steps = async (count: number) => {
    while (count-- > 0 && (await sim.step()));
  };

  const moves = {
    session: () => random.oneOf(sessions).any(),
    steps: () => steps(2 + random.below(8)),
    send: () => random.oneOf(sessions).send(),
    linger: () => sim.pass(random.oneOf([500, 1000, 4000])),
    setOwner: () => setOwner(anyMember(), anyTenancy(), { creates: random.percent(30), isLate: random.percent(50) }),
    setTitle: () => setTitle(anyMember()),
    erase: () => destroy(anyMember().world, random.percent(25) && setup.writes),
    eraseOwner: () => eraseOwner(anyDirectory(), anyTenancy().owner),
    setBudget: () => setBudget(anyDirectory(), random.percent(85) ? anyBudget(random, setup) : undefined),
    async haltOrLift() {
      const directory = anyDirectory();
      if (!directory.haltInForce || random.percent(15)) await halt(directory);
      else if (random.percent(50)) {
        await lift(directory);
        await moves.send();
      }
    },
    outage() {
      const directory = anyDirectory();
      directory.outage = directory.outage ? undefined : random.oneOf(["lost", "hangs"] as const);
    },
    crash: () => anyDirectory().crash(random.oneOf(CRASHES)),
    extraAlarm: () => anyDirectory().fireAlarm(),
  };
  const some = (weight: number) => weight * random.oneOf([0, 1, 1, 3]);
  const about = (topic: Subject, weight: number) => (topic === subject ? weight : some(1));
  const weights = {
    session: 30,
    steps: setup.tools.includes("subAgent") ? 60 : 30,
    send: subject === "budgets" ? 16 : 6,
    linger: some(3),
    setOwner: some(3),
    setTitle: about("erasures", 4),
    erase: about("erasures", 7) + (subject === "halts" ? some(2) : 0),
    eraseOwner: about("erasures", 5),
    setBudget: about("budgets", 4),
    haltOrLift: about("halts", 16),
    outage: some(3),
    crash: some(2),
    extraAlarm: some(1),
  };

  for (const member of members) if (random.percent(75)) await setOwner(member, anyTenancy(), { creates: true });
  if (subject === "budgets") await moves.setBudget();
  for (const session of sessions) await session.begin();
  if (subject === "subAgents") await haltOverSubAgents(members[0]!);
  else await steps(random.below(setup.tools.includes("subAgent") ? 30 : 10));
  const length = (3 + random.below(8)) * (random.percent(15) ? 3 : 1);
  for (let move = 0; move < length; move++) await moves[random.weighted(weights)]();
  if (setup.effects) for (const { world } of members) await endWaits(world);
}

/** Halts a session whose sub-agent is about to start something and cannot be reached. It may be stopped or erased first. */
async function haltOverSubAgents({ world, directory }: Member) {
  const { sim, random } = world;
  const depth = random.oneOf([1, 1, 2]);
  const isAsking = () =>
    [...world.objects.values()].some(({ monitor }) => monitor.depth === depth && monitor.active?.requests);
  for (let steps = 0; steps < 60 && !isAsking() && (await sim.step()); steps++);
  world.partition = { depth, until: sim.now + 5000 };
  const before = random.weighted({ nothing: 1, stop: 1, erase: 2 });
  if (before === "stop") await abort(world, "now");
  if (before === "erase") await destroy(world);
  for (let steps = random.below(8); steps > 0 && (await sim.step()); steps--);
  await halt(directory);
}

/** It has room for none, one or a few of the agent's requests. */
function anyBudget(random: Random, { maxOutputTokens = 4096 }: Setup): BudgetBody {
  const anyLimit = () => {
    const tokens = random.oneOf([0, 1, 1, 2, 2, 3]) * maxOutputTokens + random.below(300);
    return random.percent(70) ? { tokens } : { cost: tokens * COST_PER_TOKEN };
  };
  const period = random.oneOf(["day", "month"] as const);
  const kind = random.weighted({ total: 3, perOwner: 2, both: 1 });
  return {
    period,
    total: kind === "perOwner" ? undefined : anyLimit(),
    perOwner: kind === "total" ? undefined : anyLimit(),
  };
}

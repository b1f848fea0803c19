// Orders of events that a real network seldom gives, each played by hand and then held to all of the simulator's rules.
import { expect, test } from "vitest";
import { abort, destroy } from "../client.ts";
import { play } from "../schedule.ts";
import { send } from "../sends.ts";
import type { Pending, Simulation } from "../simulation.ts";
import type { Setup, World } from "../world.ts";
import { eraseOwner, halt, lift, setOwner } from "./commands.ts";
import { Fleet } from "./fleet.ts";
import { isReporting } from "./link.ts";
import type { Member } from "./member.ts";
import type { SimDirectory } from "./object.ts";
import { fleetScenario } from "./scenario.ts";

/** Plays one session, with no fault but those of the script. Returns how each of its runs ended. */
async function scripted(
  setup: Partial<Setup>,
  script: (world: World, directory: SimDirectory, member: Member) => Promise<void>,
) {
  let played: World | undefined;
  const create = (sim: Simulation) => {
    sim.endFaults();
    const fleet = new Fleet(sim, { tools: ["handler"], callsFor: () => [], ...setup }, 1);
    const member = fleet.members[0]!;
    const { world, directory } = member;
    played = world;
    return fleetScenario(fleet, () => script(world, directory, member));
  };
  await play({ name: "The script", seed: 0, create });
  return played!.runs.map(({ result }) => result?.stopReason);
}

/** Keeps back all that is on its way. Returns a function that lets it arrive. */
function hold({ sim }: World) {
  const held: Pending[] = [];
  for (let pending = sim.takePending(); pending; pending = sim.takePending()) held.push(pending);
  return async () => {
    for (const { happen, isObsolete } of held) if (!isObsolete?.()) await happen();
  };
}

async function until({ sim }: World, holds: () => unknown) {
  while (!holds()) expect(await sim.step()).toBe(true);
}

test("a push that arrives after the lift stops the run that it was for, and no later one", async () => {
  const endings = await scripted({}, async (world, directory) => {
    await send(world, "r1");
    await until(world, () => world.runs[0]!.requests);
    hold(world);
    await halt(directory);
    const push = hold(world);
    await lift(directory);
    await send(world, "r2");
    await push();
  });
  expect(endings).toEqual(["cancelled", "completed"]);
});

test("an answer that arrives after the lift does not stop a later run", async () => {
  const endings = await scripted({}, async (world, directory) => {
    await halt(directory);
    await send(world, "r1");
    await world.sim.step();
    const answer = hold(world);
    await lift(directory);
    await send(world, "r2");
    await answer();
  });
  expect(endings).toEqual(["cancelled", "completed"]);
});

test("leave from before a halt is not used after it, though the session's clock is ahead", async () => {
  const endings = await scripted({}, async (world, directory) => {
    world.sim.now += 1000;
    await send(world, "r1");
    world.sim.now -= 1000;
    await world.sim.step();
    const leave = hold(world);
    await halt(directory);
    await until(world, () => !directory.pendingSessions);
    await world.sim.pass(1000);
    await leave();
  });
  expect(endings).toEqual(["cancelled"]);
});

test("a receipt lists a run whose request was refused while the halt was on its way", async () => {
  await scripted({ flagged: "input-r1." }, async (world, directory) => {
    await send(world, "r1");
    await until(world, () => world.runs[0]!.requests);
    const refusal = hold(world);
    await halt(directory);
    const push = hold(world);
    await refusal();
    expect(world.runs[0]!.result?.stopReason).toBe("error");
    await push();
    await until(world, () => !directory.pendingSessions);
    expect(directory.stored.getReceipt({}).runs).toEqual([{ sessionId: "s1", runId: "r1" }]);
  });
});

test("a receipt lists an older run, though the session hears of the halt in the answer to a report from before it", async () => {
  await scripted({}, async (world, directory, member) => {
    await setOwner(member, { tenant: "default", owner: "ann" });
    const report = hold(world);
    await send(world, "r1");
    const reservation = hold(world);
    await halt(directory);
    await report();
    await hold(world)();
    await reservation();
    await until(world, () => world.runs[0]!.result && !isReporting(world.root));
    expect(directory.stored.getReceipt({}).runs).toEqual([{ sessionId: "s1", runId: "r1" }]);
  });
});

test("a session loses its text at once if it is given to an owner whose erasure has overtaken that", async () => {
  await scripted({}, async (world, directory, member) => {
    await send(world, "r1");
    await until(world, () => world.runs[0]!.requests);
    await setOwner(member, { tenant: "default", owner: "ann" }, { isLate: true });
    const assignment = hold(world);
    await eraseOwner(directory, "ann");
    await assignment();
    await until(world, () => world.root.monitor.isClosed);
    expect(directory.stored.listSessions({ token: {}, query: { q: "input-r1" } }).sessions).toEqual([]);
  });
});

test.each([
  ["erased", 1],
  ["erased", 2],
  ["stopped", 2],
] as const)("a halt waits for a session that was %s, until its sub-agent at depth %i has heard", async (how, depth) => {
  const callsFor: Setup["callsFor"] = (at, round) => (round > 1 ? [] : [at < depth ? "subAgent" : "handler"]);
  await scripted({ tools: ["subAgent", "handler"], callsFor }, async (world, directory) => {
    const { sim, objects } = world;
    await send(world, "r1");
    await until(world, () =>
      [...objects.values()].some(({ monitor }) => monitor.depth === depth && monitor.first?.requests),
    );
    const reply = hold(world);
    world.partition = { depth, until: Infinity };
    await (how === "erased" ? destroy(world) : abort(world, "now"));
    const stoppedAt = sim.now;
    await until(world, () => sim.now > stoppedAt + 2000);
    await halt(directory);
    await until(world, () => sim.now > stoppedAt + 5000);
    expect(directory.pendingSessions).toBe(1);
    await reply();
  });
});

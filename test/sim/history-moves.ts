// What clients do to the history in a seeded schedule: edit, steer, append, switch, rate and hand off.
import { KEY_GRANT } from "../../src/access/grant.ts";
import type { Message } from "../../src/protocol/history.ts";
import { LAST_RUN } from "./audit-history.ts";
import { endHandoff, handOff, rate, select } from "./client.ts";
import { anyMessages, textIn, userMessage } from "./messages.ts";
import type { Random } from "./random.ts";
import { removeRecurring } from "./scheduling.ts";
import type { SendOptions } from "./seen.ts";
import { append, send, USER } from "./sends.ts";
import { SCHEMA } from "./typed-answers.ts";
import type { Setup, World } from "./world.ts";

/** Two or three of the features, as a rule. */
export function writingSetup(random: Random): Partial<Setup> {
  return {
    writes: true,
    edits: random.percent(55),
    steers: random.percent(35),
    appends: random.percent(40),
    handoffs: random.percent(25),
    typedAnswers: random.percent(20),
    onInput: random.percent(25),
    prepareRound: random.percent(15),
  };
}

/** `anyRun` gives the id of a run that may or may not have been sent, and `newRun` one that has not. */
export function historyMoves(world: World, anyRun: () => string, newRun: () => string) {
  const { random, setup } = world;
  const { monitor } = world.root;
  const options = new Map<string, SendOptions>();
  const batches: Message[][] = [];
  const anyEntry = () => (random.percent(90) && random.oneOf([...monitor.history.entries.keys()])) || anyRun();

  const sendWith = (runId: string, chosen: SendOptions) => {
    const grant = random.percent(20) ? USER : KEY_GRANT;
    const isTyped = setup.typedAnswers && grant.key && chosen.ifBusy !== "steer" && random.percent(70);
    const metadata = random.percent(30) ? world.uniqueWord("error") : undefined;
    const fresh = { ...chosen, grant, metadata, outputSchema: isTyped ? SCHEMA : undefined };
    // A run's id is mostly repeated with all that it was first sent with.
    if (!options.has(runId) || (!options.get(runId)!.regenerates && random.percent(25))) options.set(runId, fresh);
    return send(world, runId, options.get(runId));
  };
  const anyBatch = (): Message[] => {
    const earlier = random.oneOf(batches) ?? [];
    const fresh = () => Array.from({ length: 1 + random.below(2) }, () => anyMessages(world)).flat();
    const kinds = {
      fresh,
      users: () => [userMessage(world), userMessage(world)],
      repeat: () => (earlier.length && random.percent(50) ? earlier : [...earlier, userMessage(world)]),
      conflict: () => [...fresh(), userMessage(world, earlier[0]?.id ?? anyRun())],
      // If it ends in a call, that loses its result.
      cut: () => [userMessage(world), anyMessages(world)[0]!],
    };
    const kind = random.weighted({ fresh: 5, users: 3, repeat: 2, conflict: 1, cut: 1 });
    const batch = kinds[kind]();
    if (kind !== "cut") batches.push(batch);
    return batch;
  };

  const moves = {
    edit() {
      const ifBusy = random.weighted({ queue: 4, interrupt: 3, reject: 1 });
      const regenerates = random.percent(45);
      return sendWith(regenerates || random.percent(90) ? newRun() : anyRun(), {
        replaces: anyEntry(),
        regenerates,
        ifBusy,
      });
    },
    steer: () => sendWith(newRun(), { ifBusy: "steer" }),
    append() {
      const batch = anyBatch();
      const isUsers = batch.every(({ role }) => role === "user");
      if (!isUsers) for (const message of batch) world.unscreened.add(textIn(message));
      return append(world, batch, isUsers && random.percent(40) ? USER : KEY_GRANT);
    },
    select: () => select(world, anyEntry()),
    rate: () => rate(world, anyRun(), random.oneOf(["up", "down", null])),
    handOff: () => handOff(world),
    endHandoff: () => endHandoff(world),
    /** Lets the active run end, since a branch is switched between runs. */
    async finish() {
      for (let steps = 0; steps < 12 && monitor.active && (await world.sim.step()); steps++);
    },
  };
  const weights = {
    edit: setup.edits ? 16 : 0,
    steer: setup.steers ? 14 : 0,
    append: setup.appends ? 12 : 0,
    select: setup.edits ? 10 : 0,
    rate: 2,
    handOff: setup.handoffs ? 5 : 0,
    endHandoff: setup.handoffs ? 7 : 0,
    finish: setup.edits ? 12 : 2,
  };
  return { sendWith, any: () => moves[random.weighted(weights)]() };
}

/** Ends the faults early, and sends a run whose prompt shows the branch as they left it. */
export async function sendLastRun(world: World) {
  world.sim.endFaults();
  world.setup.callsFor = () => [];
  await removeRecurring(world);
  await endHandoff(world);
  // A call that settled after this run would read differently in an export. Many failing cancels take hundreds of steps.
  for (let steps = 0; steps < 1000 && (await world.sim.step()); steps++);
  await send(world, LAST_RUN);
}

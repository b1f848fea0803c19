// What a seed draws for one session: an agent, and then what clients, providers and the platform do to it.
import { abort, cancelCall, destroy, endHandoff, setContext } from "./client.ts";
import { effectMoves, effectsSetup, reachCalls } from "./effect-moves.ts";
import { removeRecurring, setSchedule } from "./scheduling.ts";
import { historyMoves, writingSetup } from "./history-moves.ts";
import { send } from "./sends.ts";
import type { Random } from "./random.ts";
import { CRASHES } from "./host.ts";
import { TOOL_NAMES } from "./tool-kinds.ts";
import type { Viewer } from "./viewer.ts";
import type { Setup, World } from "./world.ts";

/** A user's input, or a tool's output. */
const FLAGGED = ["input-r1.", "input-r2.", "job-"];

/** Each agent has only a few of the features, so that those few meet often. */
export function anySetup(random: Random): Setup {
  // A sub-agent makes a schedule twice as long.
  const names = random.percent(50) ? TOOL_NAMES : TOOL_NAMES.filter((name) => name !== "subAgent");
  const tools = [...new Set([random.oneOf(names), random.oneOf(names)])];
  const effects = random.percent(45) ? effectsSetup(random, tools) : {};
  const writing = random.percent(15) ? writingSetup(random) : {};
  // A note lists 20 effects at most, and 25 follow-ups may come in a row.
  const needsMany = writing.edits || effects.background;
  const counts = needsMany && !tools.includes("subAgent") && random.percent(2) ? [12, 28] : [1, 1, 2, 2, 3];
  const callsFor = (depth: number, round: number) => {
    if (!random.percent(round === 1 ? (writing.typedAnswers ? 40 : 90) - 15 * depth : 20)) return [];
    return Array.from({ length: random.oneOf(counts) }, () => (random.percent(3) ? "unknown" : random.oneOf(tools)));
  };
  return {
    tools,
    callsFor,
    ...writing,
    ...effects,
    queuedRuns: effects.effects && !writing.writes && random.percent(25) ? 1 : undefined,
    gate: random.percent(25),
    retryCall: random.percent(30),
    onEvent: random.percent(20),
    settleUsage: random.percent(25),
    retention: random.percent(4),
    remoteSessions: !writing.writes && random.percent(10),
    slowHooks: random.percent(30),
    cancelsFail: random.percent(4),
    cancelNeedsHandle: random.percent(30),
    longValues: random.percent(40),
    connections: random.percent(25) ? random.oneOf([1, 2, 3]) : undefined,
    fallback: random.percent(15),
    ...(!effects.effects &&
      (random.percent(writing.writes ? 20 : 8)
        ? historySetup(random)
        : random.percent(3) && { flagged: random.oneOf(FLAGGED) })),
  };
}

/** A conversation that outgrows its window, has files, or both. */
function historySetup(random: Random): Partial<Setup> {
  const files = random.percent(45);
  const setup = { files, describeImages: files && random.percent(50), longValues: !files || random.percent(50) };
  if (files && random.percent(50)) return setup;
  const tokens = random.oneOf(files ? [1000, 2500, 4000] : [150, 300, 500]);
  const limit = random.percent(70) ? { contextWindow: tokens } : { providerLimit: tokens / 2 };
  const summarize = random.oneOf([undefined, "with the same model", "with another model"] as const);
  return { ...setup, ...limit, summarize };
}

export function sessionMoves(world: World, viewer: Viewer) {
  const { sim, random, setup } = world;
  let sent = 0;
  const anyRun = () => `r${1 + random.below(sent + 1)}`;
  const anyObject = () => random.oneOf([...world.objects.values()]);
  const history = historyMoves(world, anyRun, () => `r${++sent}`);
  const sendRun = (runId: string, options = {}) =>
    setup.writes ? history.sendWith(runId, options) : send(world, runId, options);
  const moves = {
    history: history.any,
    effects: effectMoves(world, anyRun),
    step: async () => (await sim.step()) || moves.send(),
    wait: () => sim.wait(),
    send: () =>
      sendRun(random.percent(20) ? anyRun() : `r${++sent}`, {
        ifBusy: random.weighted({ queue: 5, interrupt: 2, reject: 1 }),
      }),
    stop: () => abort(world, random.weighted({ now: 3, after_round: 2 }), random.percent(50) ? anyRun() : undefined),
    cancelCall: () => cancelCall(world, random.oneOf([...world.calls.keys()].slice(-3)) ?? "none"),
    destroy: () => destroy(world, setup.writes && random.percent(25)),
    setContext: () => setContext(world),
    reconnect: () => (viewer.isConnected ? viewer.disconnect() : viewer.connect({ slow: random.percent(30) })),
    crash: () => anyObject().crash(random.oneOf(CRASHES)),
    deploy: () => world.objects.forEach((object) => object.crash("after")),
    extraAlarm: () => anyObject().fireAlarm(),
    lateAlarm: () => sim.pass(random.oneOf([1100, 9000, 30_000]), { alarms: false }),
  };
  // Some schedules have none of a fault, and some have a great deal of it.
  const some = (weight: number) => weight * random.oneOf([0, 1, 1, 3]);
  const weights = {
    step: setup.tools.includes("subAgent") ? 160 : 70,
    history: setup.writes ? 60 : 0,
    effects: setup.effects ? 55 : 0,
    wait: some(5),
    send: some(2),
    stop: some(4),
    cancelCall: some(2),
    destroy: some(1),
    setContext: setup.gate || setup.remoteSessions ? some(4) : random.below(2),
    reconnect: some(3),
    crash: some(3),
    deploy: some(1),
    extraAlarm: some(1),
    lateAlarm: some(2),
  };
  const crashes = some(3);
  sim.crashIn = () => (random.percent(crashes) ? random.oneOf(CRASHES) : undefined);

  // Trimming and old files need a conversation of several turns.
  const runs = setup.files || setup.contextWindow || setup.providerLimit || setup.flagged ? 2 + random.below(3) : 1;
  return {
    runs,
    send: moves.send,
    any: () => moves[random.weighted(weights)](),
    async begin() {
      while (sent < runs) await sendRun(`r${++sent}`);
      if (setup.schedules) await setSchedule(world);
      if (setup.effects) await reachCalls(world);
    },
  };
}

/** Ends what would keep the session from going quiet: recurring schedules, and a handoff that follow-ups wait for. */
export async function endWaits(world: World) {
  world.sim.endFaults();
  await removeRecurring(world);
  if (world.setup.handoffs) await endHandoff(world);
}

// The agent that every schedule runs, declared as a user would declare it.
import type { AgentOptions } from "../../src/agent/options.ts";
import { subAgent } from "../../src/agent/sub-agent.ts";
import type { Json } from "../../src/protocol/json.ts";
import type { Tools } from "../../src/tools/tool.ts";
import { APPROVAL_MS, IDLE_MS, STEP_MS } from "./tool-kinds.ts";
import { behindLogin } from "./logins.ts";
import { modelFor } from "./model.ts";
import type { SimObject } from "./object.ts";
import { remoteSource } from "./remote-sessions.ts";
import { toolFor } from "./tools.ts";
import { AGENT_SETTINGS, choiceFor } from "./round-options.ts";
import { must } from "./must.ts";

const FACTORY_MS = 30_000;
const TIMEOUTS = { firstChunkMs: 15_000, idleMs: IDLE_MS, stepMs: STEP_MS, approvalMs: APPROVAL_MS };

export function loadAgent(object: SimObject, context: Json | undefined) {
  const { world } = object;
  const deadline = world.now + FACTORY_MS;
  world.missedLoads++;
  return hook(object, "the factory", (): AgentOptions => {
    if (world.random.percent(2)) throw new Error("The factory failed.");
    if (world.now < deadline) world.missedLoads--;
    if (object === world.root && world.now < deadline) object.record(() => (world.hasLoaded = true));
    // It could only erase a background call that outlasts it.
    const retention = world.setup.retention ? { idleMs: world.setup.background ? 15_000 : 60_000 } : undefined;
    const { contextWindow, describeImages, maxOutputTokens } = world.setup;
    return {
      model: modelFor(object, "main"),
      fallbackModels: world.setup.fallback ? [modelFor(object, "fallback")] : undefined,
      ...toolsAndSourcesFor(object, context, 0),
      modelSettings: world.setup.prepareRound ? AGENT_SETTINGS : maxOutputTokens ? { maxOutputTokens } : undefined,
      maxRounds: 3,
      timeouts: TIMEOUTS,
      retention,
      contextWindow,
      summarize: summarizeFor(object),
      describeImages: describeImages ? modelFor(object, "vision") : undefined,
      ...hooksFor(object),
    };
  });
}

function summarizeFor(object: SimObject) {
  const { summarize } = object.world.setup;
  return summarize === "with another model" ? modelFor(object, "summarizer") : summarize !== undefined;
}

function toolsAndSourcesFor(object: SimObject, context: Json | undefined, depth: number) {
  const tools = toolsFor(object, context, depth);
  if (!object.world.setup.remoteSessions) return { tools };
  const { subAgent: helper, ...others } = tools;
  return { tools: helper && { subAgent: helper }, toolSources: [remoteSource(object, context, others)] };
}

function toolsFor(object: SimObject, context: Json | undefined, depth: number): Tools {
  const { tools, retryCall, background } = object.world.setup;
  const below = () => ({
    ...toolsAndSourcesFor(object, context, depth + 1),
    background: background?.includes("subAgent"),
    summarize: summarizeFor(object),
    retryCall: retryCall ? hooksFor(object).retryCall : undefined,
  });
  const offered = tools.filter((name) => name !== "subAgent" || depth < 2);
  return Object.fromEntries(
    offered.map((name) => [
      name,
      name === "subAgent"
        ? subAgent({ description: name, timeoutMs: 90_000, ...below() })
        : behindLogin(object, toolFor(object, name)),
    ]),
  );
}

function hooksFor(object: SimObject): Partial<AgentOptions> {
  const { world, monitor } = object;
  const { random, setup } = world;
  const hooks: Partial<AgentOptions> = {};

  if (setup.gate) {
    hooks.gate = ({ id, input }, { cancelRun, context }) =>
      hook(object, `the gate on ${id}`, () => {
        const verdict = random.weighted({ allow: 20, ask: 5, deny: 3, throws: 1, cancelRun: 1 });
        if (verdict === "throws") throw new Error("The gate failed.");
        if (verdict === "cancelRun") {
          object.record(() => monitor.stopped(world.calls.get(id)!.run, "after_round"));
          cancelRun();
        }
        const given = verdict === "cancelRun" ? "allow" : verdict;
        object.record(() => monitor.work.judged(id, input, context, given));
        return { verdict: given, cost: 1 };
      });
  }
  if (setup.prepareRound) {
    hooks.prepareRound = ({ runId, round, metadata, signal }) => {
      object.record(() =>
        must(metadata === monitor.runs.get(runId)?.metadata || signal.aborted, "A hook gets its run's metadata"),
      );
      return hook(object, `prepareRound ${round}`, () => {
        if (random.percent(3)) throw new Error("prepareRound failed.");
        const { hasOwnModel, activeTools, temperature } = choiceFor(world, runId, round);
        const model = hasOwnModel ? modelFor(object, "chosen") : undefined;
        return { model, activeTools, modelSettings: temperature ? { temperature } : undefined };
      });
    };
  }
  if (setup.retryCall) {
    hooks.retryCall = ({ id }) =>
      hook(object, `retryCall on ${id}`, () => {
        if (random.percent(20)) return false;
        object.record(() => world.calls.get(id)!.retries++);
        return true;
      });
  }
  if (setup.onEvent) {
    hooks.onEvent = (event) => {
      const json = JSON.stringify(event);
      const take = () => {
        if (random.percent(5)) throw new Error("onEvent failed.");
        object.record(() => monitor.delivered(event.seq, json));
      };
      return random.percent(15) ? world.request(object, `onEvent ${event.seq}`, () => take) : take();
    };
  }
  if (setup.settleUsage) {
    hooks.settleUsage = (id) =>
      world.request(object, `settleUsage ${id}`, () => {
        const bill = world.generations.get(id);
        must(bill, "settleUsage gets an id that the provider gave");
        bill.lookUps = (bill.lookUps ?? 0) + 1;
        return () =>
          random.percent(30) ? undefined : { inputTokens: bill.inputTokens, outputTokens: bill.outputTokens };
      });
  }
  return hooks;
}

function hook<T>(object: SimObject, what: string, answer: () => T) {
  return object.world.setup.slowHooks ? object.world.request(object, what, () => answer) : answer();
}

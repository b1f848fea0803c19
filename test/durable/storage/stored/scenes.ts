// How each stored session comes about. The agent's services are down throughout, so what needs them stays pending.
import assert from "node:assert/strict";
import { WebSocket } from "ws";
import { type Features, LONG_TEXT, PIXEL } from "../../../releases/agent.ts";
import type { Deployment } from "../../../releases/deployment.ts";
import { type SessionClient, until } from "../../../support/node.ts";

interface Scene {
  features?: Features;
  play: (session: SessionClient, deployment: Deployment) => Promise<unknown>;
}

const caller = { id: "ada", claims: { plan: "pro" } };
const send = (session: SessionClient, input: string) => session.send(input, { runId: "run", caller });

function stores(deployment: Deployment, { id }: SessionClient, pattern: RegExp) {
  const rows = async () => Object.values((await deployment.stored(id)).rows);
  return until(async () => (await rows()).some((row) => pattern.test(row)), `${id} to store ${pattern}`);
}

/** A run that stands in this hook or handler when the session is stored. */
function cutIn(where: string, input: string, features?: Features): Scene {
  return {
    features,
    async play(session, deployment) {
      await send(session, input);
      await until(async () => (await deployment.logOf(session.id)).includes(where), where);
    },
  };
}

async function talkAtLength(session: SessionClient, turns: number) {
  for (let turn = 1; turn <= turns; turn++) await session.result(await session.send(`${turn}. ${LONG_TEXT.repeat(4)}`));
}

async function stall(session: SessionClient) {
  const reader = await session.events();
  await send(session, "Stall");
  await reader.shows("Half a ");
}

async function converse(session: SessionClient, { worker, realtime }: Deployment) {
  const url = `${worker.origin.replace("http", "ws")}${session.path}/live?runId=run`;
  const client = new WebSocket(url, ["belay", session.credential]).on("error", () => {});
  const [provider, reader] = [await realtime.next(), await session.events()];
  await until(() => provider.instructions);
  provider.transcribe("Where is my order?").call("json");
  await provider.asked(1);
  provider.say("It has shipped.").transcribe("When?").speak("On Mon");
  await reader.shows("On Mon");
  return client;
}

export const SCENES: Record<string, Scene> = {
  history: {
    features: { summarizes: true },
    async play(session, deployment) {
      await talkAtLength(session, 5);
      await session.result(await session.send([{ type: "image", image: PIXEL }]));
      // It completes only once the image is left out, which the window then remembers.
      assert.equal((await session.result(await session.send("Refuse files"))).stopReason, "completed");
      await stores(deployment, session, /^"They spoke of foxes."$/);
    },
  },
  outputs: {
    async play(session) {
      await session.result(await session.send("Call text, json, picture, broken, unknown"));
      for (const [runId, approval, result] of [
        ["edited", { decision: true, input: { order: "B-2" } }, { output: { colour: "blue" } }],
        ["denied", { decision: "Too dear" }, { error: "No such page." }],
      ] as const) {
        await session.send("Call refund, page", { runId });
        await session.decide(await session.call(runId, "refund", "awaiting_approval"), approval);
        await session.submitResult(await session.call(runId, "page", "waiting"), result);
        await session.result(runId);
      }
      await send(session, "Call page");
      const late = await session.call("run", "page", "waiting");
      await session.abort({ reason: "Too slow" });
      await session.submitResult(late, { output: LONG_TEXT });
    },
  },
  waiting: {
    async play(session) {
      await session.abort({ runId: "overtaken" });
      await session.send("Too late", { runId: "overtaken" });
      await session.abort({ runId: "unsent", reason: "Changed my mind" });
      await send(session, "Call job, refund, page");
      await session.call("run", "job", "waiting");
      await session.call("run", "refund", "awaiting_approval");
      await session.call("run", "page", "waiting");
      await session.send("Thanks", { runId: "queued" });
    },
  },
  unbilled: {
    features: { audits: true },
    async play(session, deployment) {
      await stall(session);
      await session.abort();
      await stores(deployment, session, /"lookUp".{0,80}"nextAt":\d/);
    },
  },
  erased: {
    features: { audits: true },
    async play(session, deployment) {
      await send(session, "Call job");
      await session.call("run", "job", "waiting");
      await session.destroy();
      await stores(deployment, session, /"cancel".{0,40}"nextAt":\d/);
    },
  },
  family: {
    async play(session) {
      await send(session, "Call helper");
      await session.call("run", "text", "completed");
      await session.call("run", "refund", "awaiting_approval");
    },
  },
  voice: {
    async play(session, deployment) {
      (await converse(session, deployment)).send(JSON.stringify({ type: "end" }));
      await session.result("run");
    },
  },
  poisoned: {
    async play(session, deployment) {
      // In the first release the object crashes, which fails whichever request is open.
      await send(session, "Call poison").catch(() => {});
      await stores(deployment, session, /"temperature":21/);
      await session.result("run").catch(() => {});
    },
  },
  "cut-in-voice": { play: converse },
  "cut-in-reply": { play: stall },
  "cut-in-backoff": {
    play: (session, deployment) => send(session, "Be busy").then(() => stores(deployment, session, /"backoff"/)),
  },
  "cut-in-summary": {
    features: { summarizes: true, hangsIn: "summary" },
    async play(session, deployment) {
      await talkAtLength(session, 3);
      await cutIn("summary", LONG_TEXT.repeat(8)).play(session, deployment);
    },
  },
  "cut-in-instructions": cutIn("instructions", "Hello", { hangsIn: "instructions" }),
  "cut-in-gate": cutIn("gate", "Call safe", { hangsIn: "gate" }),
  "cut-in-retry": cutIn("retryCall", "Call broken", { hangsIn: "retryCall" }),
  "cut-in-handler": cutIn("slow", "Call slow"),
  "cut-in-idempotent-handler": cutIn("safe", "Call safe"),
  "cut-in-start": cutIn("launch", "Call launch"),
};

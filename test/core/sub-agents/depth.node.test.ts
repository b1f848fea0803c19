import { afterAll, beforeAll, expect, test } from "vitest";
import type { Call } from "../../../src/protocol/shapes/call.ts";
import { startWorker, until, type WorkerProcess } from "../../support/node.ts";

let worker: WorkerProcess;
beforeAll(async () => void (worker = await startWorker({ entry: "test/core/sub-agents/depth-worker.ts" })));
afterAll(() => worker.dispose());

type Plan = [tool: string, below?: Plan][];

const repeat = (length: number, step: Plan[number]): Plan => Array.from({ length }, () => step);
const flatten = (calls: Call[] = []): Call[] => calls.flatMap((call) => [call, ...flatten(call.children)]);

/** What the binding has counted since the last time. `outside` is the depth of the Worker from now on. */
async function seen(outside = 1) {
  return (await fetch(`${worker.origin}/seen?outside=${outside}`)).json<{ deepest: number; refused: number }>();
}

async function statusesOf(plan: Plan) {
  const session = worker.session();
  const { rounds } = await session.result(await session.send(JSON.stringify(plan)));
  return flatten(rounds.flatMap(({ calls }) => calls)).map(({ status }) => status);
}

test("20 sub-agents in a row leave room below the limit", async () => {
  expect(await statusesOf(repeat(20, ["helper"]))).toEqual(Array(20).fill("completed"));
  expect(await seen()).toEqual({ deepest: 11, refused: 0 });
});

test("so do sub-agents in a row at every level, with several rounds in each", async () => {
  const deepest: Plan = [["helper", [["helper", repeat(6, ["helper", repeat(2, ["look"])])]]]];
  expect(await statusesOf(repeat(2, ["helper", deepest]))).toEqual(Array(42).fill("completed"));
  expect(await seen()).toMatchObject({ refused: 0 });
});

test("approvals are passed down to the deepest level, again and again", async () => {
  const session = worker.session();
  const run = await session.send(
    JSON.stringify([["helper", [["helper", [["helper", repeat(5, ["helper", [["pay"]]])]]]]]]),
  );
  const calls = async () => flatten((await session.getRun(run)).calls).filter(({ tool }) => tool === "pay");
  for (let nth = 0; nth < 5; nth++) {
    const waiting = await until(async () =>
      (await calls()).slice(nth).find(({ status }) => status === "awaiting_approval"),
    );
    await session.decide(waiting, { decision: true });
  }
  await session.result(run);
  expect((await calls()).map(({ status }) => status)).toEqual(Array(5).fill("completed"));
  expect(await seen()).toMatchObject({ refused: 0 });
});

test("a chain that began deeper than it seemed goes on after the platform refuses a message", async () => {
  await seen(12);
  expect(await statusesOf(repeat(6, ["helper"]))).toEqual(Array(6).fill("completed"));
  expect((await seen()).refused).toBeGreaterThan(0);
});

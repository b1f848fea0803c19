// A summary can use up a run's budget. That must not keep every later run from its reply.
import { describe, expect, test } from "vitest";
import { scriptedModel, type ScriptReply } from "../../../src/testing/index.ts";
import { TestTenant } from "../../directory/tenant.ts";
import { turnsIn } from "./long-session.ts";
import { startStrict } from "./strict-model.ts";

function startWith(reply: (prompt: string) => ScriptReply) {
  const summarize = scriptedModel(({ prompt }) => reply(JSON.stringify(prompt)));
  return startStrict(() => false, undefined, { contextWindow: 1000, summarize, budget: { run: { tokens: 1000 } } });
}

describe.each<[string, ScriptReply]>([
  ["is filtered", [{ finish: "content-filter", inputTokens: 5000 }]],
  ["is cut", [{ finish: "length", inputTokens: 5000 }]],
  ["breaks off", ["Words. ".repeat(700), { type: "error", error: { message: "Busy.", code: 503 } }]],
  ["is written", ["Words.", { finish: "stop", inputTokens: 5000 }]],
])("a costly summary that %s", (_, reply) => {
  test("ends no two runs in a row", async () => {
    const ends = (await startWith(() => reply).talk(26)).map(({ stopReason }) => stopReason).join();
    expect(ends).toContain("budget,completed");
    expect(ends).not.toContain("budget,budget");
  });

  test("is not asked for by the run that regenerates its own", async () => {
    const { session, talk } = startWith(() => reply);
    const { runId, stopReason } = (await talk(7)).at(-1)!;
    const again = await session.result(await session.send("Turn 7. " + "Words. ".repeat(70), { replaces: runId }));
    expect([stopReason, again.stopReason]).toEqual(["budget", "completed"]);
  });

  test("after a tool round is not asked for by the next run", async () => {
    const { turn, talk } = startWith(() => reply);
    await talk(4);
    const long = await turn("Read.", [{ call: "echo", input: { text: "Words. ".repeat(130) } }]);
    expect([long.stopReason, (await turn()).stopReason]).toEqual(["budget", "completed"]);
  });
});

test("turns that leave the window in a run that asks for no summary are summarized later", async () => {
  let isBusy = true;
  const { talk } = startWith((prompt) =>
    isBusy ? ["Words. ".repeat(700), { type: "error", error: { code: 503 } }] : prompt.match(/Turn \d+\./g)!.join(" "),
  );
  expect((await talk(8)).slice(-2).map(({ stopReason }) => stopReason)).toEqual(["budget", "completed"]);
  isBusy = false;
  expect(turnsIn((await talk(1))[0]!.prompt)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9]);
});

test("a summary that leaves enough budget for one round but not for two ends no two runs in a row", async () => {
  const { turn, talk } = startWith(() => [{ finish: "length", inputTokens: 600 }]);
  await talk(7);
  const ends = [];
  for (let left = 4; left; left--) {
    const round = [{ call: "echo" }, { finish: "tool-calls" as const, inputTokens: 600 }];
    ends.push((await turn("Look it up.", round)).stopReason);
  }
  expect(ends).toEqual(["budget", "completed", "budget", "completed"]);
});

test("a summary for which the tenant's budget has no room waits, and fails no run", async () => {
  const tenant = new TestTenant();

  const { session } = await tenant.start("ada", {
    model: { ...scriptedModel(({ prompt }) => `cheap: ${turnsIn(JSON.stringify(prompt)).join()}`), modelId: "cheap" },
    summarize: {
      ...scriptedModel(({ prompt }) =>
        JSON.stringify(prompt)
          .match(/Turn \d+\./g)!
          .join(" "),
      ),
      modelId: "dear",
    },
    contextWindow: 1000,
    modelSettings: { maxOutputTokens: 100 },
    prices: { cheap: { input: 0.1, output: 0.4 }, dear: { input: 3, output: 15 } },
  });
  const say = async (number: number) => session.result(await session.send(`Turn ${number}. ${"Words. ".repeat(70)}`));
  await tenant.key.setBudget({ period: "month", total: { cost: 0.004 } });
  for (let number = 1; number < 9; number++) expect((await say(number)).stopReason).toBe("completed");
  expect((await say(9)).text).not.toContain(": 1,2,");
  await tenant.key.setBudget({ period: "month", total: { cost: 1 } });
  expect((await say(10)).text).toBe("cheap: 1,2,3,4,5,6,7,8,9,10");
});

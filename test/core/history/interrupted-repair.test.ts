import { describe, expect, test } from "vitest";
import { until } from "../../support/index.ts";
import { turnsIn } from "./long-session.ts";
import { flagged, startStrict, status } from "./strict-model.ts";

describe.each([1, 2])("at try %i of a repair", (nth) => {
  /** The run after a refused one, with its `nth` request left hanging. */
  async function hanging() {
    const setup = startStrict(flagged);
    const { session, provider, turn, talk } = setup;
    await talk(2);
    await turn("FLAGGED");
    const last = provider.sent.length + nth;
    provider.refuses = (json, request) => provider.sent.length === last || flagged(json, request);
    provider.refusal = () => (provider.sent.length === last ? [{ waitMs: 60_000 }] : status(400)());
    const run = await session.send("Turn 3.");
    await until(() => provider.sent.length === last);
    return { ...setup, run };
  }

  test("a stop stores nothing", async () => {
    const { session, provider, turn } = await hanging();
    expect((await session.abort())[0]?.result).not.toHaveProperty("leftOut");
    provider.refuses = () => false;
    expect((await turn()).prompt).toContain("FLAGGED");
  });

  test("a restart carries on with the same try", async () => {
    const { session, provider, run } = await hanging();
    const cut = provider.sent.length - 1;
    await session.restart();
    expect(await session.result(run)).toMatchObject({ text: "OK", leftOut: [{ what: "text" }] });
    expect(provider.sent[cut + 1]).toBe(provider.sent[cut]);
  });
});

test("a stop halfway through a repaired reply does not make the next run fail", async () => {
  const { session, provider, turn, talk } = startStrict(flagged, status(500));
  await talk(3);
  await turn("FLAGGED");
  const reader = await session.socket();
  const taken = provider.taken.length;
  provider.script = [["Well", { waitMs: 60_000 }]];
  const run = await session.send("Hello?");
  await until(async () => {
    await session.getRun(run, { wait: 0.02 });
    if (provider.taken.length === taken) await session.passTime(1000);
    return provider.taken.length > taken;
  });
  await reader.shows("Well");
  await session.abort();
  const next = await turn();
  expect([next.text, turnsIn(next.prompt)]).toEqual(["OK", [1, 2, 3]]);
});

import { expect, test } from "vitest";
import { until } from "../../support/node.ts";
import { calling, mcpFixture, outcome } from "./support/fixture.ts";
import { says, shopServer } from "./support/shop.ts";

const { connect } = mcpFixture();
const TEN = Array.from({ length: 10 }, () => "shop__slow");

test("calls wait while five others have no headers, and a stop keeps them from the server", async () => {
  const { session, wire } = await connect(shopServer({ withTasks: false }));
  wire.meddle("tools/call", () => new Promise(() => {}), 10);
  const run = await calling(session, ...TEN);
  await wire.sees("tools/call", 5);
  await session.abort();
  await until(() => wire.sent("tools/call").every(({ dropped }) => dropped));

  const { calls } = await session.getRun(run);
  expect(calls.filter(({ status }) => status === "not_started")).toHaveLength(5);
  expect(wire.sent("tools/call")).toHaveLength(5);
});

test("a call whose answer has begun to stream makes room for the next", async () => {
  const shop = shopServer({ withTasks: false });
  const { session } = await connect(shop);
  const run = await calling(session, ...TEN);
  for (const _ of TEN) {
    const { notify, _meta } = await shop.slowCalls.next();
    await notify({ method: "notifications/progress", params: { progressToken: _meta!.progressToken!, progress: 1 } });
  }
  for (const { finish } of shop.slowCalls.all) finish(says("Done"));
  expect((await outcome(session, run)).calls.map(({ status }) => status)).toEqual(TEN.map(() => "completed"));
});

import { expect, test } from "vitest";
import { loginQuestion } from "../../../src/protocol/login-question.ts";
import { LOGIN } from "../../../src/tools/logins.ts";
import { manualTask, start } from "../../support/index.ts";

const TURNED_AWAY = { status: "pending", handle: "login", question: loginQuestion("shop"), [LOGIN]: "needed" };

test("a stopped call whose second start needs a login is still sent a cancel, for its first", async () => {
  const ship = manualTask({ idempotent: true });
  const { session, model } = start({ tools: { ship } });
  const run = await session.send();
  (await model.next()).call("ship");
  await ship.start.next();
  await session.restart();
  await session.getSession();
  const second = await ship.start.next();

  await session.abort();
  second.resolve(TURNED_AWAY);
  const cancel = await ship.cancel.next();
  expect(cancel.input).toBe("login");
  cancel.resolve({ status: "lost" });
  expect((await session.call(run, "ship", "settled unknown")).status).toBe("cancelled");
});

// The directory's logins by themselves, for what takes another time of day or a changed row.
import { DatabaseSync } from "node:sqlite";
import { expect, onTestFinished, test, vi } from "vitest";
import { ATTEMPT_MS, Logins } from "../../../src/directory/logins/logins.ts";
import { type Database, openDatabase, type SqlValue } from "../../../src/directory/tenant/database.ts";
import { serve } from "../../support/node.ts";
import { LOGIN_KEY } from "./support/logins.ts";

const target = { server: "shop", url: "https://mcp.example.com/mcp" };

async function begun() {
  const sqlite = new DatabaseSync(":memory:");
  const db: Database = {
    all: <Row>(statement: string, ...values: SqlValue[]) => sqlite.prepare(statement).all(...values) as Row[],
    transaction: (writes) => writes(),
  };
  openDatabase(db);
  const { origin, close } = await serve((_, response) => response.end('{"access_token":"abc","token_type":"Bearer"}'));
  onTestFinished(close);
  const loginsOf = (tenant: string) =>
    new Logins(db, { current: LOGIN_KEY }, { sessions: "S", directories: "D", tenant });
  const client = { issuer: origin, tokenEndpoint: origin, clientId: "app", authMethod: "none" } as const;
  const authorization = { url: origin, target, client, redirectUri: origin, codeVerifier: "v", sendsIssuer: false };
  const logins = loginsOf("acme");
  await logins.begin({ owner: "ada", attemptId: "one", browser: "hers", authorization });
  return { db, logins, loginsOf, finish: () => logins.finish({ attemptId: "one", browser: "hers", code: "c" }) };
}

test("a login that has begun expires", async () => {
  const { logins, finish } = await begun();
  vi.setSystemTime(Date.now() + ATTEMPT_MS);
  onTestFinished(() => void vi.useRealTimers());
  await expect(finish()).rejects.toMatchObject({ code: "gone" });
  expect(await logins.has({ owner: "ada", target })).toBe(false);
});

test("tokens open only for their own tenant, owner and server", async () => {
  const { db, logins, loginsOf, finish } = await begun();
  const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  await finish();
  expect(await logins.token({ owner: "ada", target })).toMatchObject({ token: "abc" });
  expect(await loginsOf("globex").token({ owner: "ada", target })).toBeNull();
  db.all("UPDATE logins SET owner = 'grace'");
  expect(await logins.token({ owner: "grace", target })).toBeNull();
  db.all("UPDATE logins SET owner = 'ada', server = 'other'");
  expect(await logins.token({ owner: "ada", target: { ...target, server: "other" } })).toBeNull();
  expect(warn).toHaveBeenCalledTimes(3);
});

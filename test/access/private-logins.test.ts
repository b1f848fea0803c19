import { expect, test } from "vitest";
import { DEFAULT_SCOPES, type Grant } from "../../src/access/grant.ts";
import { callFor } from "../../src/access/redact.ts";
import { mergeCall } from "../../src/protocol/calls.ts";
import { loginQuestion } from "../../src/protocol/login-question.ts";
import type { Call } from "../../src/protocol/shapes/call.ts";

const OWNER: Grant = { caller: { id: "ada", claims: {} }, scopes: DEFAULT_SCOPES };

const outline = (id: string) => ({ id, tool: id, status: "waiting" as const });
const privateCall = (id: string, fields?: Partial<Call>): Call => ({
  ...outline(id),
  input: "secret",
  private: true,
  ...fields,
});

/** A private sub-agent with a question of its own, and a sub-agent below it that makes this call. */
function helperWith(call: Call): Call {
  const children = [privateCall("ask", { question: "secret" }), privateCall("inner", { children: [call] })];
  return callFor(OWNER, privateCall("helper", { children }));
}

test("a private sub-agent shows only the calls that wait for a login, and only while they wait", () => {
  const waiting = helperWith(privateCall("shop", { question: { ...loginQuestion("shop"), message: "secret" } }));
  expect(waiting).toEqual({
    ...outline("helper"),
    children: [{ ...outline("shop"), question: loginQuestion("shop") }],
  });

  const loggedIn = helperWith(privateCall("shop", { status: "running" }));
  expect(mergeCall(waiting, loggedIn)).toEqual(outline("helper"));
});

// A session's side of logins: what its MCP sources may ask, and what it answers for a call that waits.
import { fieldOf, isOpenCall } from "../../core/calls/read.ts";
import type { CallRecord } from "../../core/calls/records.ts";
import { deref } from "../../core/read.ts";
import type { Runtime } from "../../durable/runtime.ts";
import { messageOf, Refusal } from "../../protocol/errors.ts";
import { copy } from "../../protocol/json.ts";
import { isLoginQuestion } from "../../protocol/login-question.ts";
import {
  type Authorization,
  type AuthorizationRequest,
  AUTHORIZE,
  type Authorizer,
  type OwnerLogins,
} from "../../tools/logins.ts";
import type { ToolSource } from "../../tools/tool.ts";
import { logSourceFailure } from "../../work/sources.ts";
import { withTimeout } from "../../work/timeout.ts";
import type { Home } from "../messages.ts";
import type { LoginMethod, Logins, Whose } from "./logins.ts";
import { callLogins } from "./request.ts";
import { loginKeysOf, NO_KEY } from "./seal.ts";

const NO_OWNER =
  "Logins belong to a session's owner, and this session has none, as a guest's has none. Its user must sign in first.";

export function ownerLogins(session: Runtime, env: unknown, homeOf: (tenant: string) => Home): OwnerLogins {
  const obstacle: OwnerLogins["obstacle"] = () => {
    if (!loginKeysOf(env).current) return { reason: "no_login_key", message: NO_KEY };
    return session.tenancy.owner === undefined ? { reason: "no_owner", message: NO_OWNER } : undefined;
  };

  async function ask<Name extends LoginMethod>(
    method: Name,
    args: Omit<Parameters<Logins[Name]>[0], keyof Whose>,
  ): Promise<Awaited<ReturnType<Logins[Name]>> | undefined> {
    const { filing, lineage } = session.state.head;
    if (!filing || obstacle()) return undefined;
    // A session that cannot say when it got its owner is older than any erasure.
    const whose = { owner: filing.owner, since: filing.ownedAt ?? lineage?.filing?.ownedAt ?? 1 };
    const home = homeOf(filing.tenant);
    return session.depth.send((depth) => callLogins(env, home, method, { ...args, ...whose } as never, depth));
  }

  return {
    obstacle,
    has: async (target) => !!(await ask("has", { target })),
    token: async (target, refused) => (await ask("token", { target, refused })) ?? undefined,
    async wait(target, callId, refusedLoginId) {
      const { name } = session.state.head;
      const waiter = { session: name, unnamed: name === session.address ? 1 : 0 };
      return !!(await ask("wait", { target, callId, waiter, refusedLoginId }));
    },
  };
}

/** Has the source of a waiting call prepare its login. */
export async function authorize(
  session: Runtime,
  callId: string,
  request: AuthorizationRequest,
): Promise<Authorization> {
  const call = session.state.get(`call/${callId}`);
  const notWaiting = new Refusal("call_closed", "This call is not waiting for a login.");
  if (!call || !asksForLogin(session, call)) throw notWaiting;
  const { toolSources, timeouts } = await session.loadAgent().catch(() => {
    throw new Refusal("unavailable", "The agent could not be loaded. Try again.");
  });
  const source: (ToolSource & Authorizer) | undefined = toolSources?.find(({ id }) => id === call.source);
  const prepare = source?.[AUTHORIZE];
  if (!prepare) throw notWaiting;
  const handle = copy(fieldOf(call, "handle") ?? null);
  return withTimeout(session.clock, timeouts.stepMs, undefined, (signal) => prepare(handle, request, signal), {
    what: "Finding the authorization server",
  }).catch((error: unknown) => {
    logSourceFailure(session, { runId: call.runId, source: source.id }, error);
    throw new Refusal("refused", messageOf(error));
  });
}

/** Answers these calls' questions, which makes each poll at once. Returns those that need not be told again. */
export function answerLogins(session: Runtime, callIds: string[]): string[] {
  return callIds.filter((callId) => {
    const call = session.state.get(`call/${callId}`);
    if (!call || !isOpenCall(call)) return true;
    // A step that is in flight may be about to ask.
    if (!asksForLogin(session, call)) return false;
    // No form takes null, should the call have gone on to a server's own question by the time that it is read.
    session.dispatch({ type: "answer", callId, answer: null });
    return true;
  });
}

function asksForLogin({ state }: Runtime, call: CallRecord): boolean {
  return isLoginQuestion(deref(state, fieldOf(call, "question")));
}

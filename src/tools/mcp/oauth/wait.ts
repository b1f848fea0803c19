// Waiting for a login, as the steps of a task.
import { loginQuestion } from "../../../protocol/login-question.ts";
import { LOGIN, type LoginMark } from "../../logins.ts";
import type { TaskStep } from "../../tool.ts";
import type { ToolListCache } from "../tool-list.ts";
import type { Challenge, Login } from "./login.ts";

export interface LoginHandle<Paused = never> {
  kind: "login";
  challenge: Challenge;
  /** The handle to go on with, if the call's work had begun. */
  paused?: Paused;
}

export type LoginStep<Paused = never> = TaskStep<LoginHandle<Paused> | Paused, never> & LoginMark;

/** The directory answers the question when the login comes, so a poll is only a safeguard. */
const IDLE_MS = 5 * 60_000;
/** After the directory could not be asked, or had the login already. */
const SOON_MS = 1000;

/** The step of a call that the server has turned away. With nothing `paused`, the call has not started. */
export async function awaitLogin<Paused = never>(
  { server, warn }: ToolListCache,
  login: Login,
  callId: string,
  challenge: Challenge,
  paused?: Paused,
): Promise<LoginStep<Paused>> {
  const obstacle = login.obstacle();
  if (obstacle) {
    warn(obstacle);
    // A task may still be running, so its poll is tried again.
    if (paused) throw obstacle;
    return { status: "failed", error: server.explain(obstacle).message };
  }
  // The directory must know of the call before anyone sees its question.
  const hasCome = await login.hasCome(callId, challenge).catch(() => true);
  const step = asking(login, { kind: "login", challenge, paused }, hasCome ? SOON_MS : IDLE_MS);
  return paused ? step : { ...step, [LOGIN]: "needed" };
}

/** An answer only brings the poll forward. What it says does not matter, so nobody can claim a login. */
export async function pollLogin<Paused>(
  toolList: ToolListCache,
  login: Login,
  callId: string,
  handle: LoginHandle<Paused>,
): Promise<LoginStep<Paused>> {
  const hasCome = await login.hasCome(callId, handle.challenge).catch(() => undefined);
  if (!hasCome) return asking(login, handle, hasCome === undefined ? SOON_MS : IDLE_MS);
  // Another account, or more scope, may have other tools.
  toolList.markStale();
  const { paused } = handle;
  return paused ? { status: "pending", handle: paused, retryInMs: 0 } : { status: "pending", [LOGIN]: "done" };
}

function asking<Paused>(login: Login, handle: LoginHandle<Paused>, retryInMs: number): LoginStep<Paused> {
  return { status: "pending", handle, question: loginQuestion(login.target.server), retryInMs };
}

// A server that turns some starts away until someone has logged in, and the rules for the calls that wait for that.
import { isLoginQuestion, loginQuestion } from "../../src/protocol/login-question.ts";
import type { Call } from "../../src/protocol/shapes/call.ts";
import type { Definition } from "../../src/tools/definition.ts";
import { LOGIN } from "../../src/tools/logins.ts";
import { must } from "./must.ts";
import type { SimObject } from "./object.ts";
import type { SeenCall } from "./seen.ts";
import { APPROVAL_MS } from "./tool-kinds.ts";
import type { World } from "./world.ts";

const HANDLE = "login";
const WAITING = { status: "pending", handle: HANDLE, question: loginQuestion("remote"), retryInMs: 9000 } as const;

export function behindLogin(object: SimObject, tool: Definition): Definition {
  const { world } = object;
  const { start, poll, cancel } = tool;
  if (!world.setup.logins || !start || !poll || !cancel) return tool;
  return {
    ...tool,
    start(input, call) {
      if (world.random.percent(45)) return start(input, call);
      return world.request(object, `start ${call.callId}, with no login`, () => () => ({
        ...WAITING,
        [LOGIN]: "needed",
      }));
    },
    poll(handle, call) {
      if (handle !== HANDLE) return poll(handle, call);
      return world.request(object, `ask for the login of ${call.callId}`, () => () => {
        const step = world.random.weighted({ loggedIn: 4, pending: 4, throws: 1 });
        if (step === "throws") throw new Error("The directory is down.");
        return step === "pending" ? WAITING : { status: "pending", [LOGIN]: "done" };
      });
    },
    cancel(handle, call) {
      if (handle !== HANDLE) return cancel(handle, call);
      object.record(() => must(hasStarted(world.calls.get(call.callId)!), "A call that never started gets no cancel"));
      // All that is known of the earlier start is its idempotency key.
      world.job(call.callId).gaveHandle = false;
      return cancel(undefined, call);
    },
  };
}

function hasStarted({ startedAt }: SeenCall) {
  return startedAt !== undefined;
}

function isTurnedAway({ view, run }: SeenCall) {
  const stored = run.monitor.object.runtime?.state.get(`call/${view.id}`);
  return !!stored?.logins && !stored.starts;
}

export function checkLoginWait(world: World, call: SeenCall, before: Call | undefined) {
  const { view, run } = call;
  // Only the session knows of a start that a crash cut before it was sent. It may count more starts, and never fewer.
  if (world.setup.logins && isTurnedAway(call) && before?.status !== "checking") {
    must(!world.jobs.get(view.id)?.starts, "Only a start that was turned away does not count");
    Object.assign(call, { startedAt: undefined, hasBegun: false });
  }
  if (!isLoginQuestion(before?.question) || view.status === "waiting") return;
  world.reached(`a wait for a login became ${view.status}`);
  if (hasStarted(call)) return;
  must(["checking", "not_started"].includes(view.status), "A call that waits for its first login has never started");
  if (view.error) must(world.now >= call.statusAt + APPROVAL_MS, "A wait for a login has the time of an approval");
  must(view.status !== "checking" || !run.stop || view.background, "No login is waited for while a stop waits");
}

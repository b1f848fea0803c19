// How a client's command reaches the session, and how its answer is held to what the books expected.
import { type Grant, KEY_GRANT } from "../../src/access/grant.ts";
import { runOperation } from "../../src/durable/operations/handlers.ts";
import type { Runtime } from "../../src/durable/runtime.ts";
import type { Answer, OperationName } from "../../src/protocol/operations.ts";
import { Refusal } from "../../src/protocol/errors.ts";
import { must } from "./must.ts";
import type { Screened } from "./screening.ts";
import type { World } from "./world.ts";

interface Expectations<V extends OperationName> {
  grant?: Grant;
  /** It waits for `onInput`, if the agent has one. */
  screened?: Screened;
  /** The code that it must be refused with, going by the books at the moment that it is decided. */
  refusal?: (isStopped: boolean) => Refusal["code"] | undefined;
  /** The session has taken it, and no crash has undone that. `isStopped` says that a stop came while it was screened. */
  committed?: (isStopped: boolean) => void;
  answered?: (answer: Answer<V>) => void;
  /** Judges a refusal that the books did not foresee. */
  refused?: (refusal: Refusal) => void;
  /** No answer will come. */
  lost?: () => void;
}

export function command<V extends OperationName>(
  world: World,
  operation: V,
  args: object,
  expect: Expectations<V> = {},
) {
  const { root } = world;
  const { monitor } = root;
  const { grant = KEY_GRANT, committed, answered, refused, lost } = expect;
  const screened = world.setup.onInput && expect.screened;
  let due: string | undefined;
  let decidedAfter: number | undefined;

  const arrived = () => {
    if (monitor.isClosed && !/^(get|list|destroy)/.test(operation)) due = "gone";
    else if (screened) due = monitor.screening.arrived(screened);
    else decided();
  };
  const decided = () => {
    const isStopped = !!screened && monitor.screening.decided(screened);
    decidedAfter = monitor.erasedSeq;
    due = expect.refusal?.(isStopped);
    if (!due) committed?.(isStopped);
  };
  const reply = (deliver: () => void) =>
    root.output(() => {
      if (lost) root.crashListeners.delete(lost);
      deliver();
    });
  const checkAnswer = (answer: Answer<V>) => {
    must(!due, `${operation} is refused with ${due}`);
    answered?.(answer);
  };
  const checkRefusal = (error: Refusal) => {
    // A command that changes nothing may wake a session whose retention has run out, and then finds it erased.
    const hasExpired = world.setup.retention && decidedAfter !== undefined && decidedAfter !== monitor.erasedSeq;
    if (!due && hasExpired && ["not_found", "unavailable"].includes(error.code)) return;
    if (due === error.code) world.reached(`${due === "gone" ? "a write" : operation} refused with ${due}`);
    else if (due) must(false, `${operation} is refused with ${due}, and not ${error.code}`);
    else if (screened) monitor.screening.refused(screened, error.code);
    else if (refused) refused(error);
    else must(false, `${operation} is not refused: ${error.message}`);
  };
  const failed = (error: unknown) => {
    if (error instanceof Refusal) {
      world.trace(() => `    refused: ${error.code}`);
      reply(() => checkRefusal(error));
    } else if ("callId" in args && String(args.callId).includes("_")) {
      // It had to be passed on to a sub-agent, which may be out of reach.
      reply(() => lost?.());
    } else root.fail(error);
  };
  return root.turn(`${operation} ${JSON.stringify(args)}${grant.key ? "" : " from a user"}`, (runtime) => {
    root.record(arrived);
    if (lost) root.crashListeners.add(lost);
    const target = screened ? beforeDispatch(runtime, () => root.record(decided)) : runtime;
    runOperation(target, grant, operation, args).then((answer) => reply(() => checkAnswer(answer)), failed);
  });
}

/** A screened command is decided in a later turn, at a moment that shows nowhere else if it is a batch that must wait. */
function beforeDispatch(runtime: Runtime, notify: () => void) {
  return new Proxy(runtime, {
    get(_, name) {
      const value: unknown = Reflect.get(runtime, name);
      if (typeof value !== "function") return value;
      return (...args: unknown[]): unknown => {
        if (name === "dispatch") notify();
        return value.apply(runtime, args);
      };
    },
  });
}

// Setting a schedule, for a client or for a handler.
import type { CommandOf } from "../core/inputs.ts";
import type { RunRecord } from "../core/runs/records.ts";
import { findSchedule, scheduleView } from "../core/schedules/read.ts";
import type { Args } from "../protocol/operations.ts";
import { validate } from "../protocol/validate.ts";
import { type Schedule, ScheduleBody } from "../protocol/schedules.ts";
import { PathId } from "../protocol/shapes/basics.ts";
import type { ToolInvocation } from "../tools/invocation.ts";
import type { WorkContext } from "./context.ts";

type Maker = Pick<CommandOf<"setSchedule">, "caller" | "budget" | "replacesAny">;

export function setSchedule(ctx: WorkContext, args: Args<"setSchedule">, maker: Maker): Schedule {
  const { scheduleId: id, input, at = "", cron, timeZone } = args;
  const timing = cron === undefined ? { at } : { cron, timeZone };
  ctx.dispatch({ type: "setSchedule", id, input, timing, ...maker });
  const stored = findSchedule(ctx.state, id);
  if (stored && (cron !== undefined || stored.nextAt === Date.parse(at))) return scheduleView(ctx.state, stored);
  // It was due, and has already sent its run.
  return { id, input, at, nextAt: at, skipped: 0, callerId: maker.caller.id };
}

/** A handler's `schedule` and `unschedule`. `ownRun` finds its call's run, unless that has been erased. */
export function schedulerFor(
  ctx: WorkContext,
  callId: string,
  ownRun: () => RunRecord | undefined,
): Pick<ToolInvocation, "schedule" | "unschedule"> {
  async function asCaller<Result>(act: (maker: Maker) => Result): Promise<Result> {
    // A handler's first lines run inside the step that starts it, where a command cannot be answered yet.
    await Promise.resolve();
    const run = ownRun();
    if (!run) throw new Error("The session has been erased, so this call can no longer change its schedules.");
    return act({ caller: run.caller, budget: run.budget });
  }
  return {
    schedule: ({ id = callId, ...body }) =>
      asCaller((maker) => {
        if (ctx.state.head.lineage) throw new Error("A sub-agent cannot set a schedule.");
        const { id: scheduleId, ...checked } = validate(ScheduleBody.safeExtend({ id: PathId }), { ...body, id });
        return setSchedule(ctx, { ...checked, scheduleId }, maker);
      }),
    unschedule: (id) =>
      asCaller(({ caller }) => {
        const isOwn = findSchedule(ctx.state, id)?.callerId === caller.id;
        if (isOwn) ctx.dispatch({ type: "removeSchedule", id });
        return isOwn;
      }),
  };
}

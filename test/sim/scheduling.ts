// How clients and handlers set and remove schedules.
import type { ToolInvocation } from "../../src/tools/invocation.ts";
import { command } from "./command.ts";
import { must } from "./must.ts";
import type { SimObject } from "./object.ts";
import { bodyOf, type Plan } from "./timetable.ts";
import type { World } from "./world.ts";

const IDS = ["a", "b"];

/** A new plan, or one that was made before. */
function anyPlan(world: World, ids: string[]): Plan {
  const { random, plans } = world;
  if (plans.length && random.percent(25)) return random.oneOf(plans);
  const timing = random.percent(50)
    ? { every: random.oneOf([1, 1, 2]) }
    : { at: world.now + random.oneOf([-5000, 500, 3000, 20_000, 100_000]) };
  plans.push({ id: random.oneOf(ids), input: world.uniqueWord("input"), ...timing });
  return plans.at(-1)!;
}

export function setSchedule(world: World, plan = anyPlan(world, IDS)) {
  const committed = () => world.root.monitor.timetable.set(plan, "key");
  return command(world, "setSchedule", { scheduleId: plan.id, ...bodyOf(plan) }, { committed });
}

export function removeSchedule(world: World, id = world.random.oneOf(IDS)) {
  const committed = () => world.root.monitor.timetable.entries.delete(id);
  return command(world, "removeSchedule", { scheduleId: id }, { committed });
}

/** A session with a recurring schedule never goes quiet. */
export async function removeRecurring(world: World) {
  world.root.confirm();
  for (const { id, every } of world.root.monitor.timetable.entries.values()) if (every) await removeSchedule(world, id);
}

export function mayChangeSchedules(object: SimObject, { callId, schedule, unschedule }: ToolInvocation) {
  const { world, monitor } = object;
  if (!world.setup.schedules || !world.random.percent(50)) return;
  const plan = anyPlan(world, [...IDS, callId]);
  const removes = world.random.percent(25);
  let mustThrow = false;
  object.record(() => {
    const { run } = world.calls.get(callId)!;
    const { entries } = monitor.timetable;
    const callerId = run.sent?.callerId ?? "";
    const isOwn = (entries.get(plan.id)?.callerId ?? callerId) === callerId;
    mustThrow = !!run.erased || (!removes && (monitor.depth > 0 || !isOwn));
    if (mustThrow || !isOwn) return world.reached("a handler could not change a schedule");
    if (removes) entries.delete(plan.id);
    else monitor.timetable.set(plan, callerId);
    world.reached(`a handler ${removes ? "removed" : "set"} a schedule`);
  });
  const check = (hasThrown: boolean) => () =>
    object.record(() =>
      must(hasThrown === mustThrow, "A handler changes just its own caller's schedules, until DELETE"),
    );
  const id = plan.id === callId ? undefined : plan.id;
  (removes ? unschedule(plan.id) : schedule({ id, ...bodyOf(plan) })).then(check(false), check(true));
}

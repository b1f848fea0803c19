import type { VNode } from "preact";
import type { TenantBudget } from "../../../protocol/directory/tenants.ts";
import { count, dollars } from "../../timeline/words.ts";
import { exactTime } from "../format.ts";
import { Meter } from "./charts.tsx";

const UNITS = [
  ["cost", dollars],
  ["tokens", (tokens: number): string => `${count(Math.floor(tokens))} tokens`],
] as const;

export function Budget({ budget }: { budget?: TenantBudget }): VNode {
  return (
    <section class="card" aria-labelledby="budget-title">
      <h2 id="budget-title">Budget</h2>
      {budget ? (
        <Limits {...budget} />
      ) : (
        <p class="quiet padded">This tenant has no budget. Your back end can set one with the API key.</p>
      )}
    </section>
  );
}

function Limits({ period, total = {}, perOwner = {}, left, resetsAt }: TenantBudget): VNode {
  const each = UNITS.flatMap(([unit, format]) => (perOwner[unit] === undefined ? [] : format(perOwner[unit])));
  return (
    <div class="padded stack">
      {UNITS.map(([unit, format]) => {
        const [limit, rest = 0] = [total[unit], left[unit]];
        if (limit === undefined) return null;
        const used = limit ? 1 - rest / limit : 1;
        return (
          <div class="limit">
            <p>
              <b>{format(Math.max(rest, 0))} left</b> of {format(limit)} a {period}
            </p>
            <Meter share={used} tone={used >= 1 ? "bad" : used >= 0.8 ? "warn" : "busy"} />
          </div>
        );
      })}
      <small>
        {each.length > 0 && `Each owner may use ${each.join(" and ")} a ${period}. `}
        It starts again on {exactTime(resetsAt)}.
      </small>
    </div>
  );
}

import type { VNode } from "preact";
import type { Client, Schedule } from "../../../client/index.ts";
import { useAccount } from "../account.ts";
import { exactTime, plural } from "../format.ts";
import { Confirm } from "../parts.tsx";
import { usePolled } from "../requests.ts";
import { Loaded } from "../states.tsx";

const POLL_MS = 5000;

export function Schedules({ client }: { client: Client }): VNode {
  const { may } = useAccount();
  const polled = usePolled(client.listSchedules, [], POLL_MS);

  const row = ({ id, input, nextAt, cron, timeZone = "UTC", skipped }: Schedule): VNode => (
    <li key={id}>
      <div>
        <p class="clamped" dir="auto">
          {input}
        </p>
        <small>
          Next: {exactTime(nextAt)}
          {cron && ` · ${cron} (${timeZone})`}
          {skipped > 0 && ` · ${plural(skipped, "tick")} skipped`}
        </small>
      </div>
      {may("stop") && (
        <Confirm
          label="Remove"
          title="Remove this schedule?"
          confirm="Remove the schedule"
          isDangerous
          request={() => client.removeSchedule(id).then(polled.reload)}
        >
          <p>It will send no more runs. One that it has already sent goes on.</p>
        </Confirm>
      )}
    </li>
  );

  return (
    <section class="card" aria-labelledby="schedules-title" tabIndex={-1}>
      <h2 id="schedules-title">Schedules</h2>
      <Loaded what="the schedules" polled={polled}>
        {({ schedules }) =>
          schedules.length ? (
            <ul class="schedules">{schedules.map(row)}</ul>
          ) : (
            <p class="quiet padded">Nothing is scheduled.</p>
          )
        }
      </Loaded>
    </section>
  );
}

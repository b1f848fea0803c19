// Halting the tenant, and lifting the halt.
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { BelayError, type DirectoryClient, type Receipt } from "../../client/index.ts";
import type { PageQuery } from "../../protocol/directory/sessions.ts";
import { useAccount } from "./account.ts";
import { plural } from "./format.ts";
import { Icon } from "./icons.tsx";
import { Confirm, Heading, Time } from "./parts.tsx";
import { ReceiptCard } from "./receipt.tsx";
import { usePolled } from "./requests.ts";
import { Loaded } from "./states.tsx";

const FILLING_POLL_MS = 1000;
/** A settled receipt still changes when a colleague settles a call, lifts the halt or halts again. */
const SETTLED_POLL_MS = 5000;
/** A call on a later page can get another outcome with no sign of that on the first. */
const LATER_PAGES_MS = 30_000;

/** One page of the last halt's receipt, or null if there has been no halt. */
export function readReceipt(directory: DirectoryClient, query?: PageQuery): Promise<Receipt | null> {
  return directory.getReceipt(query).catch((error: unknown) => {
    if (error instanceof BelayError && error.code === "not_found") return null;
    throw error;
  });
}

/** Each read takes the first page, which has the totals. The later ones are kept until they may have changed. */
function wholeReceiptReader(directory: DirectoryClient): (signal: AbortSignal) => Promise<Receipt | null> {
  let kept: { firstPage: string; whole: Receipt; until: number } | undefined;
  return async (signal) => {
    const first = await readReceipt(directory);
    if (!first?.cursor) return first;
    const firstPage = JSON.stringify(first);
    if (kept?.firstPage === firstPage && performance.now() < kept.until) return kept.whole;

    let whole = first;
    while (whole.cursor) {
      signal.throwIfAborted();
      const { runs, calls, cursor } = await directory.getReceipt({ cursor: whole.cursor });
      whole = { ...whole, runs: whole.runs.concat(runs), calls: whole.calls.concat(calls), cursor };
    }
    const isFinal = whole.calls
      .slice(first.calls.length)
      .every(({ outcome }) => outcome === "finished" || outcome === "never_started");
    kept = { firstPage, whole, until: isFinal ? Infinity : performance.now() + LATER_PAGES_MS };
    return whole;
  };
}

function pollMsFor(receipt: Receipt | null | undefined): number {
  return receipt && !receipt.settled ? FILLING_POLL_MS : SETTLED_POLL_MS;
}

export function Halt({ onChange }: { onChange: () => void }): VNode {
  const { directory, tenant } = useAccount();
  const read = useMemo(() => wholeReceiptReader(directory), [directory]);
  const polled = usePolled(read, [], pollMsFor);
  const changed = (): void => {
    polled.reload();
    onChange();
  };

  const running = (
    <section key="running" class="card switch tone-good">
      <Icon name="chats" />
      <div>
        <h2>Agents are running</h2>
        <p>A halt stops every run and background call of this tenant, and lets none start until it is lifted.</p>
      </div>
      <Confirm
        label="Halt this tenant"
        class="primary danger"
        title={`Halt the tenant “${tenant}”?`}
        confirm="Halt now"
        isDangerous
        request={({ reason }) => directory.halt({ reason: reason?.trim() || undefined }).then(changed)}
      >
        <p>
          Every agent stops at once, and calls that await approval are cancelled. Lifting the halt restarts none of
          them.
        </p>
        <label>
          Reason, which users can read
          <textarea name="reason" rows={2} maxLength={2000} />
        </label>
      </Confirm>
    </section>
  );

  // With this key, a dialog that was opened for one halt closes when another takes its place.
  const halted = ({ by, at, reason, pendingSessions }: Receipt): VNode => (
    <section key={at} class="card switch tone-bad">
      <Icon name="halt" />
      <div role="status">
        <h2>This tenant is halted</h2>
        <p>
          <bdi>{by}</bdi> halted it <Time at={at} />
          {reason ? `: ${reason}` : "."}
        </p>
      </div>
      <Confirm
        label="Lift the halt"
        title="Lift the halt?"
        confirm="Lift it"
        request={() => directory.liftHalt({ at }).then(changed)}
      >
        <p>Agents answer new messages again. The runs that were stopped stay stopped.</p>
        {pendingSessions > 0 && (
          <p>
            The halt has yet to reach {plural(pendingSessions, "session")}. That work is still stopped if you lift it
            now.
          </p>
        )}
      </Confirm>
    </section>
  );

  return (
    <>
      <Heading title="Halt" about="Stop every agent of this tenant, and see exactly what had run." />
      <Loaded what="the state of the halt" polled={polled}>
        {(receipt) => (
          <div class="stack">
            {receipt && !receipt.liftedAt ? halted(receipt) : running}
            {receipt && <ReceiptCard receipt={receipt} />}
          </div>
        )}
      </Loaded>
    </>
  );
}

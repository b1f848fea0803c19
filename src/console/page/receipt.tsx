// What a halt has stopped, filled in as the sessions report.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Receipt } from "../../client/index.ts";
import { count, type Status, tokensInAndOut } from "../timeline/words.ts";
import { useAccount } from "./account.ts";
import { download } from "./download.ts";
import { exactTime, plural } from "./format.ts";
import { Badge, Facts } from "./parts.tsx";
import { hrefOf, Link } from "./router.tsx";

const ROWS = 100;

/** In the order in which they need a person's attention. */
const OUTCOMES: Record<Receipt["calls"][number]["outcome"], { status: Status; meaning: string }> = {
  unknown: { status: ["unknown", "bad"], meaning: "Settle it by hand in the inbox" },
  stopping: { status: ["stopping", "busy"], meaning: "It has not answered yet" },
  finished: { status: ["finished anyway", "warn"], meaning: "It ran to its end" },
  stopped: { status: ["stopped", "idle"], meaning: "It may have had an effect" },
  never_started: { status: ["never started", "good"], meaning: "It had no effect" },
};

/** A receipt does not say how a run ended. One may have finished before its session heard of the halt. */
const UNDER_WAY: Status = ["was under way", "idle"];

export function ReceiptCard({ receipt }: { receipt: Receipt }): VNode {
  const { may } = useAccount();
  const [limit, setLimit] = useState(ROWS);
  const { by, at, liftedAt, pendingSessions, settled, usage, runs, calls } = receipt;
  const byOutcome = Map.groupBy(calls, ({ outcome }): string => outcome);
  const rows = [
    ...Object.entries(OUTCOMES).flatMap(([outcome, about]) =>
      (byOutcome.get(outcome) ?? []).map(({ sessionId, callId, tool }) => ({
        sessionId,
        id: callId,
        what: tool,
        ...about,
      })),
    ),
    ...runs.map(({ sessionId, runId }) => ({
      sessionId,
      id: runId,
      what: "Run",
      status: UNDER_WAY,
      meaning: "",
    })),
  ];
  const waitsFor = pendingSessions ? plural(pendingSessions, "session") : "calls to stop";

  return (
    <section class="card" aria-labelledby="receipt-title" tabIndex={-1}>
      <div class="card-head">
        <h2 id="receipt-title">{liftedAt ? "Receipt of the last halt" : "Receipt"}</h2>
        <span role="status">
          <Badge status={settled ? ["settled", "good"] : [`waiting for ${waitsFor}`, "busy"]} />
        </span>
        <button
          type="button"
          class="link"
          onClick={() => download(`halt-${at}.json`, JSON.stringify(receipt, null, 2))}
        >
          Download
        </button>
      </div>
      <Facts
        class="facts large"
        facts={{
          "Sessions pending": count(pendingSessions),
          "Runs affected": count(runs.length),
          "Calls affected": count(calls.length),
          "Finished anyway": count(byOutcome.get("finished")?.length ?? 0),
          "Outcome unknown": count(byOutcome.get("unknown")?.length ?? 0),
        }}
      />
      <small class="padded">
        Halted by <bdi>{by}</bdi> on {exactTime(at)}
        {liftedAt && `, and lifted on ${exactTime(liftedAt)}`}. Tokens in / out of these runs: {tokensInAndOut(usage)}.
      </small>
      {rows.length === 0 && settled && <p class="quiet padded">The halt stopped no run or call.</p>}
      {rows.length > 0 && (
        <table class="list" aria-label="Calls and runs">
          <thead>
            <tr>
              <th>Call or run</th>
              <th>Outcome</th>
              <th>Conversation</th>
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, limit).map(({ sessionId, id, what, status, meaning }) => (
              <tr key={`${sessionId}/${id}`}>
                <td class="main">
                  <b>{what}</b>
                  <code>{id}</code>
                </td>
                <td>
                  <Badge status={status} /> <span class="quiet">{meaning}</span>
                </td>
                <td>
                  {may("read") ? <Link href={hrefOf("conversation", { id: sessionId })}>{sessionId}</Link> : sessionId}
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {rows.length > limit && (
        <div class="padded">
          <button type="button" onClick={() => setLimit(limit + ROWS)}>
            Show more of {count(rows.length)}
          </button>
        </div>
      )}
    </section>
  );
}

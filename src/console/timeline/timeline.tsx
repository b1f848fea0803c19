import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Client, RunView } from "../../client/index.ts";
import type { Cancel } from "../../protocol/shapes/result.ts";
import { useLayout, usePendingStop } from "./reading.ts";
import { isGrowing, type Layout, PHASES, type Row } from "./rows.ts";
import { duration, OUTCOMES, type Status, tokensInAndOut } from "./words.ts";

/** One run's figures, and its rounds, calls, stop and settlements over time. Give it the run's id as its key. */
export function Timeline({ client, run }: { client: Client; run: RunView }): VNode {
  const { layout, hasFailed, retry } = useLayout(client, run);
  const isAtWork = layout.rows.some(({ bars }) => bars.some(({ phase, to }) => !to && phase !== "asking"));
  const pendingStop = usePendingStop(client, run.id, !run.result && isAtWork);
  const phases = new Set<string>(layout.rows.flatMap(({ bars }) => bars.map(({ phase }) => phase)));
  const instead = layout.end === undefined ? "Loading the timeline…" : "No model was asked in this run.";

  return (
    <div class="timeline">
      <Figures run={run} pendingStop={run.result ? undefined : pendingStop} />
      <div class="plot" role="group" aria-label="Timeline" tabIndex={0}>
        {layout.rows.length > 0 && <Plot layout={layout} wasStopped={!!run.result?.cancel} />}
        {hasFailed ? (
          <p role="alert">
            The timeline could not be loaded.{" "}
            <button type="button" class="link" onClick={retry}>
              Try again
            </button>
          </p>
        ) : (
          !layout.rows.length && <p>{instead}</p>
        )}
      </div>
      <p class="legend">
        {Object.entries(PHASES)
          .filter(([phase]) => phases.has(phase))
          .map(([phase, name]) => (
            <span>
              <i class={`phase-${phase}`} />
              {name}
            </span>
          ))}
      </p>
    </div>
  );
}

function Figures({ run: { result, usage }, pendingStop }: { run: RunView; pendingStop?: Cancel }): VNode {
  const open: Status = pendingStop ? ["stop pending", "warn"] : ["running", "busy"];
  const [outcome, tone] = result ? OUTCOMES[result.stopReason] : open;
  const cancel = result?.cancel ?? pendingStop;
  const firstChunkMs = (result?.rounds[0] ?? result?.cutOffRound)?.timeToFirstChunkMs ?? result?.cutOffFirstChunkMs;
  const figures = {
    Outcome: <span class={`toned tone-${tone}`}>{outcome}</span>,
    "Stopped by": cancel ? `${cancel.by}, ${cancel.when}`.replaceAll("_", " ") : "–",
    "First token": firstChunkMs === undefined ? "–" : duration(firstChunkMs),
    "Tokens in / out": tokensInAndOut(usage),
  };
  return (
    <dl class="figures">
      {Object.entries(figures).map(([name, value]) => (
        <div>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

function Plot({ layout, wasStopped }: { layout: Layout; wasStopped: boolean }): VNode {
  const { rows, start = layout.latest, end } = layout;
  const isMoving = end === undefined || rows.some(isGrowing);
  const latest = Math.max(layout.latest, isMoving ? Date.now() : 0);
  const step = stepFor(latest - start);
  const steps = Math.max(1, Math.ceil(((latest - start) * 1.04) / step));
  const share = (ms: number): string => `${(Math.max(0, ms) / (steps * step)) * 100}%`;
  const outlivesRun = end !== undefined && latest > end;

  const [, redraw] = useState(0);
  useEffect(() => {
    // A long wait moves by less than a pixel in this time.
    const timer = isMoving ? setTimeout(() => redraw((times) => times + 1), Math.max(50, step / 100)) : undefined;
    return () => clearTimeout(timer);
  });

  const track = ({ bars }: Row): VNode[] =>
    bars.map(({ phase, from, to = latest }) => (
      <i
        class={`phase-${phase}`}
        title={`${PHASES[phase]}, ${duration(Math.max(0, to - from))}`}
        style={{ left: share(from - start), width: share(to - from) }}
      />
    ));

  return (
    <div class="rows">
      <div class="marks">
        {Array.from({ length: steps + 1 }, (_, index) => (
          <div class="tick" style={{ left: share(index * step) }}>
            <span>{index ? duration(index * step) : "0"}</span>
          </div>
        ))}
        {end !== undefined && (wasStopped || outlivesRun) && (
          <div
            class={wasStopped ? "mark" : "mark end"}
            style={{ left: share(end - start), "--at": share(end - start) }}
          >
            <span>{wasStopped ? `Stop at ${duration(end - start)}` : "Run ended"}</span>
          </div>
        )}
      </div>
      {rows.map((row) => (
        <div key={row.key} class={`row depth-${Math.min(row.depth, 2)}`}>
          <div class="name" title={`${row.label} ${row.detail}`}>
            <b>{row.label}</b> <bdi>{row.detail}</bdi>
          </div>
          <div class="track">{track(row)}</div>
          <div class={`state toned tone-${row.status[1]}`}>{row.status[0]}</div>
        </div>
      ))}
    </div>
  );
}

/** A round number of milliseconds, seconds, minutes or hours that cuts the span into at most five. */
function stepFor(span: number): number {
  const unit = span > 4 * 3_600_000 ? 3_600_000 : span > 100_000 ? 60_000 : 1;
  const power = 10 ** Math.floor(Math.log10(Math.max(span, 50) / unit / 5)) * unit;
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => span / step <= 4.8) ?? power * 20;
}

import type { VNode } from "preact";

export interface Point {
  label: string;
  value: number;
  /** The value as it is written. */
  text: string;
}

const LINES = [1, 0.5, 0];

/** Columns over time. Lengths are percentages, so the chart fills any width and its text keeps its size. */
export function Columns({ points, format }: { points: Point[]; format: (value: number) => string }): VNode {
  const highest = points.reduce((most, point) => (point.value > most.value ? point : most));
  const top = roundUp(highest.value);
  const width = 100 / points.length;
  const labelled = new Set([points[0]!, points[(points.length - 1) >> 1]!, points.at(-1)!]);
  return (
    <div class="chart" role="img" aria-label={`Usage by day. The highest was ${highest.text}, on ${highest.label}.`}>
      <div class="scale">
        {LINES.map((share) => (
          <span>{format(top * share)}</span>
        ))}
      </div>
      <svg>
        {LINES.map((share) => (
          <line x1="0" x2="100%" y1={`${share * 100}%`} y2={`${share * 100}%`} />
        ))}
        {points.map(({ label, value, text }, index) => {
          const height = value && Math.max((value / top) * 100, 1);
          return (
            <g>
              <title>{`${label}: ${text}`}</title>
              <rect class="slot" x={`${index * width}%`} width={`${width}%`} height="100%" />
              <rect
                x={`${(index + 0.15) * width}%`}
                width={`${width * 0.7}%`}
                y={`${100 - height}%`}
                height={`${height}%`}
                rx="2"
              />
            </g>
          );
        })}
      </svg>
      <div class="days">
        {Array.from(labelled, ({ label }) => (
          <span>{label}</span>
        ))}
      </div>
    </div>
  );
}

function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return [1, 2, 4, 6, 8, 10].map((factor) => factor * power).find((top) => top >= value)!;
}

/** A bar for each name, against the longest. */
export function Bars({ points }: { points: Point[] }): VNode {
  const longest = Math.max(...points.map(({ value }) => value)) || 1;
  return (
    <ul class="bars">
      {points.map(({ label, value, text }) => (
        <li>
          <bdi>{label}</bdi>
          <b>{text}</b>
          <Meter share={value / longest} />
        </li>
      ))}
    </ul>
  );
}

export function Meter({ share, tone = "busy" }: { share: number; tone?: "busy" | "warn" | "bad" }): VNode {
  return (
    <svg class={`meter tone-${tone}`} aria-hidden="true">
      <rect class="slot" width="100%" height="100%" rx="3" />
      <rect width={`${Math.min(Math.max(share, 0), 1) * 100}%`} height="100%" rx="3" />
    </svg>
  );
}

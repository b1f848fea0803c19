import type { VNode } from "preact";

/** The component that draws these icons, each a stroked path on a grid of 24. A page bundles only its own set. */
export function iconSet<Name extends string>(paths: Record<Name, string>): (props: { name: Name }) => VNode {
  return ({ name }) => (
    <svg class={`icon icon-${name}`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}

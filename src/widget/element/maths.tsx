import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { BASE_URL } from "./base-url.ts";
import type { Formula } from "./formulas.ts";

type Renderer = typeof import("../maths/index.ts");

let renderer: Promise<Renderer> | undefined;
let failures = 0;

function load(): Promise<Renderer> {
  // A browser remembers that an address failed to load, so each new attempt has its own.
  renderer ??= (import(`${BASE_URL}widget-maths.js${failures ? `?${failures}` : ""}`) as Promise<Renderer>).catch(
    (error: unknown) => {
      [renderer, failures] = [undefined, failures + 1];
      throw error;
    },
  );
  return renderer;
}

/** A formula shows as it was written until the renderer has loaded, and for good if it is not valid TeX. */
export function Maths({ source, tex, isBlock }: Formula): VNode {
  const target = useRef<HTMLSpanElement>(null);
  const [drawn, setDrawn] = useState<string>();

  useLayoutEffect(() => {
    const span = target.current;
    if (tex === undefined || !span) return undefined;
    let isCurrent = true;
    load()
      .then(({ draw }) => isCurrent && (draw(span, tex, isBlock), setDrawn(tex)))
      .catch(() => {});
    return () => void (isCurrent = false);
  }, [tex, isBlock]);

  const isDrawn = tex !== undefined && drawn === tex;
  return (
    <span class={isBlock ? "maths block" : "maths"} dir="ltr" tabIndex={isBlock ? 0 : undefined}>
      <span ref={target} hidden={!isDrawn} />
      {!isDrawn && <code>{source}</code>}
    </span>
  );
}

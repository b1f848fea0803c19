import type { VNode } from "preact";
import { humanize } from "./texts.ts";

const isObject = (value: unknown): value is object => typeof value === "object" && value !== null;

export function isEmpty(value: unknown): boolean {
  return value === undefined || JSON.stringify(value) === "{}";
}

/** The plain values of a call's input, to tell it from its siblings at a glance. */
export function summarize(input: unknown): string {
  const values: unknown[] = isObject(input) ? Object.values(input) : [input];
  return values
    .filter((value) => typeof value === "string" || typeof value === "number")
    .join(", ")
    .slice(0, 120);
}

/** A call's input or output, whole: an object as named fields, and anything else as text. */
export function Value({ value, caption }: { value: unknown; caption?: string }): VNode | null {
  const fields = isObject(value) && !Array.isArray(value) ? Object.entries(value) : undefined;
  if (isEmpty(value)) return null;
  return (
    <figure class="value">
      {caption && <figcaption>{caption}</figcaption>}
      <div tabIndex={0}>
        {fields ? (
          <dl>{fields.map(([name, field]) => [<dt>{humanize(name)}</dt>, <dd>{text(field)}</dd>])}</dl>
        ) : (
          text(value)
        )}
      </div>
    </figure>
  );
}

function text(value: unknown): VNode {
  if (!isObject(value)) return <bdi>{String(value)}</bdi>;
  const isFlatList = Array.isArray(value) && !value.some(isObject);
  return <code dir="ltr">{JSON.stringify(value, null, isFlatList ? 0 : 2)}</code>;
}

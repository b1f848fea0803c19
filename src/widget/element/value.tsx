import type { VNode } from "preact";
import { useSetup } from "./context.ts";
import { fieldLabel } from "./texts.ts";
import { visible } from "./visible.ts";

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

/** Below this, a narrow panel has no room for labels beside values. */
const MAX_DEPTH = 3;

interface ValueProps {
  value: unknown;
  tool: string;
  caption?: string;
  /** Someone decides on this value, so no character in it may hide or reorder another. */
  isExact?: boolean;
}

/** A call's input or output, whole: an object as labelled fields, an array as a list, and anything else as text. */
export function Value({ value, tool, caption, isExact }: ValueProps): VNode | null {
  const { texts } = useSetup();
  if (isEmpty(value)) return null;
  const show = isExact ? visible : String;

  function draw(part: unknown, depth: number): VNode {
    if (!isObject(part)) return <bdi>{part === true ? texts.yes : part === false ? texts.no : show(String(part))}</bdi>;
    const entries = Object.entries(part);
    if (depth > MAX_DEPTH || entries.length === 0) return <code dir="ltr">{show(JSON.stringify(part, null, 2))}</code>;
    if (Array.isArray(part))
      return (
        <ul>
          {entries.map(([, item]) => (
            <li>{draw(item, depth + 1)}</li>
          ))}
        </ul>
      );
    return (
      <dl>
        {entries.map(([name, field]) => [
          <dt>{show(fieldLabel(tool, name, texts))}</dt>,
          <dd>{draw(field, depth + 1)}</dd>,
        ])}
      </dl>
    );
  }

  return (
    <figure class="value">
      {caption && <figcaption>{caption}</figcaption>}
      <div tabIndex={0}>{draw(value, 1)}</div>
    </figure>
  );
}

import type { VNode } from "preact";
import type { Json } from "../../../protocol/json.ts";
import { wouldRound } from "../../../widget/element/numbers.ts";
import { visible } from "../../../widget/element/visible.ts";
import { exactText } from "../../timeline/words.ts";

/** A call's input or output, whole and with its fields' own names, so that a person decides on exactly what will run. */
export function Value({ name, value }: { name: string; value: Json | undefined }): VNode | null {
  if (value === undefined) return null;
  const fields = value && typeof value === "object" && !Array.isArray(value) ? Object.entries(value) : [];
  return (
    <div class="value" role="group" aria-label={name} tabIndex={0}>
      <small>{name}</small>
      {fields.length ? (
        <dl>{fields.map(([field, each]) => [<dt>{visible(field)}</dt>, <dd>{exactText(each)}</dd>])}</dl>
      ) : (
        <pre>{exactText(value)}</pre>
      )}
    </div>
  );
}

/** Reads what a person has typed. A number that would become another is refused. */
export function parseJson(text = ""): Json {
  let value: Json;
  try {
    value = JSON.parse(text) as Json;
  } catch (error) {
    throw new Error(`That is not valid JSON: ${(error as Error).message}`, { cause: error });
  }
  const numbers = text.replace(/"(?:[^"\\]|\\.)*"/g, "").match(/-?\d[\d.e+-]*/gi);
  const rounded = numbers?.find(wouldRound);
  if (rounded) throw new Error(`The number ${rounded} cannot be kept exactly. Put it in quotes, or shorten it.`);
  return value;
}

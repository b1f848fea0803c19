import type { VNode } from "preact";
import type { Json } from "../../../protocol/json.ts";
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

export function parseJson(text: string | undefined): Json {
  try {
    return JSON.parse(text ?? "") as Json;
  } catch (error) {
    throw new Error(`That is not valid JSON: ${(error as Error).message}`, { cause: error });
  }
}

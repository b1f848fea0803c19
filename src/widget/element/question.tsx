import type { VNode } from "preact";
import { useId } from "preact/hooks";
import type { Call } from "../../client/index.ts";
import { useSetup, useSubmit } from "./context.ts";
import { Link } from "./markdown.tsx";
import { wouldRound } from "./numbers.ts";
import { fieldLabel } from "./texts.ts";
import { Value } from "./value.tsx";

interface Choices {
  enum?: string[];
  oneOf?: { const: string; title?: string }[];
  anyOf?: { const: string; title?: string }[];
}

interface FieldSchema extends Choices {
  type?: string;
  title?: string;
  description?: string;
  default?: unknown;
  items?: Choices;
}

/** What an MCP server asks: a form to fill in, or a page to visit. */
interface Elicitation {
  message: string;
  error?: string;
  url?: string;
  requestedSchema?: { properties?: Record<string, FieldSchema>; required?: string[] };
}

function isElicitation(question: unknown): question is Elicitation {
  return question instanceof Object && "message" in question && ("requestedSchema" in question || "url" in question);
}

/** An elicitation gets its form. Any other question is shown as it is, and answered with a line of text. */
export function Question({ call }: { call: Call }): VNode {
  const { texts } = useSetup();
  const [sent, submit] = useSubmit();
  const asked = isElicitation(call.question) ? (call.question as Elicitation) : undefined;
  const { properties = {}, required = [] } = asked?.requestedSchema ?? {};
  const answer = (value: string | Record<string, string | Content>): void =>
    submit((client) => client.answer(call.id, { answer: value }));

  function onSubmit(event: Event): void {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    answer(asked ? { action: "accept", content: contentOf(form, properties) } : (form.get("answer") as string));
  }

  return (
    <form class="call-form" onSubmit={onSubmit}>
      <Value tool={call.tool} value={asked ? asked.message : call.question} />
      {asked?.url && <Link href={asked.url}>{asked.url}</Link>}
      {Object.entries(properties).map(([name, schema], index) => (
        <Field
          title={fieldLabel(call.tool, name, texts, schema.title)}
          name={`field-${index}`}
          schema={schema}
          required={required.includes(name)}
        />
      ))}
      {!asked && <input name="answer" dir="auto" required aria-label={texts.answer} placeholder={texts.answer} />}
      {asked?.error && (
        <p class="notice tone-bad">
          <bdi>{asked.error}</bdi>
        </p>
      )}
      <fieldset class="actions" disabled={sent}>
        {asked && (
          <button type="button" onClick={() => answer({ action: "decline" })}>
            {texts.decline}
          </button>
        )}
        <button type="submit" class="primary">
          {texts.submit}
        </button>
      </fieldset>
    </form>
  );
}

interface ControlProps {
  name: string;
  schema: FieldSchema;
  required: boolean;
  "aria-describedby"?: string;
}

function Field({ title, ...control }: ControlProps & { title: string }): VNode {
  const id = useId();
  const { description } = control.schema;
  return (
    <div>
      <label class="field">
        <span>
          <bdi>{title}</bdi>
        </span>
        <Control {...control} aria-describedby={description ? id : undefined} />
      </label>
      {description && (
        <p id={id} class="field-hint">
          <bdi>{description}</bdi>
        </p>
      )}
    </div>
  );
}

function Control({ schema, ...field }: ControlProps): VNode {
  const { texts } = useSetup();
  const { type, items, default: preset } = schema;
  // A required checkbox would refuse "no" for an answer.
  if (type === "boolean") return <input {...field} type="checkbox" required={false} defaultChecked={preset === true} />;
  const source = items ?? schema;
  const choices = source.oneOf ?? source.anyOf ?? source.enum?.map((value) => ({ const: value, title: value }));
  if (choices) {
    return (
      <select {...field} multiple={type === "array"}>
        {type !== "array" && <option />}
        {choices.map((choice) => (
          <option value={choice.const} selected={[preset].flat().includes(choice.const)}>
            {choice.title ?? choice.const}
          </option>
        ))}
      </select>
    );
  }
  const text = { ...field, defaultValue: preset as string | undefined };
  if (!isNumeric(type)) return <input {...text} dir="auto" />;
  const check = ({ currentTarget }: { currentTarget: HTMLInputElement }): void =>
    currentTarget.setCustomValidity(wouldRound(currentTarget.value) ? texts.tooManyDigits : "");
  return <input {...text} type="number" step={type === "integer" ? 1 : "any"} onInput={check} />;
}

type Content = Record<string, string | number | boolean | string[] | undefined>;

const isNumeric = (type?: string): boolean => type === "number" || type === "integer";

function contentOf(form: FormData, properties: Record<string, FieldSchema>): Content {
  const entries = Object.entries(properties).map(([name, { type }], index) => {
    const values = form.getAll(`field-${index}`) as string[];
    if (type === "boolean") return [name, values.length > 0];
    if (!values[0]) return [name, undefined];
    return [name, type === "array" ? values : isNumeric(type) ? Number(values[0]) : values[0]];
  });
  return Object.fromEntries(entries) as Content;
}

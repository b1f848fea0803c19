// Typed answers: the schema as the server takes it, and the answer as the schema gives it.
import type { Json } from "../protocol/json.ts";
import type { AgentResult } from "../protocol/shapes/result.ts";
import { BelayError } from "./errors.ts";

type Validation = { value: unknown; issues?: undefined } | { issues: readonly { message: string }[] };

/** As much of a Standard Schema as is used here, so that the client needs no dependency. */
interface StandardSchema<Output = unknown> {
  readonly "~standard": {
    readonly vendor: string;
    readonly validate: (value: unknown) => Validation | Promise<Validation>;
    readonly types?: { readonly output: Output } | undefined;
    readonly jsonSchema?: { readonly input: (options: { target: "draft-07" }) => object };
  };
}

/** A Standard Schema that has a JSON Schema converter, such as one of Zod 4, or a plain JSON Schema. */
export type OutputSchema = StandardSchema | object;

export type OutputOf<Schema> = Schema extends StandardSchema<infer Output> ? Output : Json;

/** The result of a run that was sent with an `outputSchema`. */
export type TypedResult<Output> = Omit<AgentResult, "output"> & {
  /** The answer, as the schema parsed it. A run that gave no answer, such as a cancelled one, has none. */
  output?: Output;
};

export function toJsonSchema(schema: OutputSchema | undefined): object | undefined {
  const standard = standardOf(schema);
  if (!standard) return schema;
  if (!standard.jsonSchema) {
    throw new TypeError(
      `outputSchema: This ${standard.vendor} schema has no JSON Schema converter. Add one, or pass a JSON Schema.`,
    );
  }
  // The model writes what the schema takes in. Defaults and transforms come afterwards.
  return standard.jsonSchema.input({ target: "draft-07" });
}

/** The server has checked the JSON Schema, which cannot express a transform or every refinement. */
export async function withParsedOutput(result: AgentResult, schema: OutputSchema | undefined): Promise<AgentResult> {
  const parsed = result.output === undefined ? undefined : await standardOf(schema)?.validate(result.output);
  if (!parsed) return result;
  if (!parsed.issues) return { ...result, output: parsed.value as Json };
  const problems = parsed.issues.map(({ message }) => message).join("; ");
  throw new BelayError(422, "invalid_output", `The answer does not fit outputSchema: ${problems}`, { cause: result });
}

function standardOf(schema: OutputSchema | undefined): StandardSchema["~standard"] | undefined {
  return (schema as Partial<StandardSchema> | undefined)?.["~standard"];
}

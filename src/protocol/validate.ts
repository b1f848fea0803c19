import type * as z from "zod";
import { Refusal } from "./errors.ts";

/** Parses what a client sent, or refuses it with a message that names each wrong field. */
export function validate<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new Refusal("invalid_request", explain(parsed.error.issues, []).slice(0, 5).join("; ").slice(0, 1000));
}

function explain(issues: readonly z.core.$ZodIssue[], above: PropertyKey[]): string[] {
  return issues.flatMap((issue) => {
    const path = [...above, ...issue.path];
    // In a union, the branch that got furthest knows which field is wrong.
    const nearest = issue.code === "invalid_union" && issue.errors.find((branch) => branch[0]?.path.length);
    return nearest ? explain(nearest, path) : `${path.join(".") || "body"}: ${issue.message}`;
  });
}

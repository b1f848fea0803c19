import type * as z from "zod";

/** Stricter than assignability both ways, which would overlook an optional field that only one side has. */
type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

/**
 * Ties a schema to a hand-written type: `schemaFor<Usage>()(z.object({ ... }))` compiles only if the schema accepts
 * exactly that type.
 *
 * Public types are written by hand because a declaration file cannot spell a recursive inferred type, and puts `any` in
 * its place. They are aliases and not interfaces, since only an alias is assignable to `Json`.
 */
export function schemaFor<Type>(): <Schema extends z.ZodType>(
  schema: Schema & (Same<z.input<Schema>, Type> extends true ? unknown : "The schema and its type differ"),
) => Schema {
  return (schema) => schema;
}

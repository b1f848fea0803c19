// The query strings of the directory's routes. An ignored filter would list more than was asked for, so a misspelt
// or repeated one is an error.
import type { Context } from "hono";
import * as z from "zod";
import { SessionState, StopReason } from "../../protocol/directory/sessions.ts";
import { Refusal } from "../../protocol/errors.ts";
import { isNearMiss } from "../../protocol/near-miss.ts";
import { Id } from "../../protocol/shapes/basics.ts";
import { Time } from "../../protocol/time.ts";
import { validate } from "../../protocol/validate.ts";
import { dayOf } from "../spending.ts";

export const Page = z
  .object({
    cursor: z.string().describe("The cursor of the page before"),
    limit: z.coerce.number("Expected a whole number, 1 or more").int().min(1).describe("The most items on the page"),
  })
  .partial();

/** A `+` that was not escaped arrives as a space. */
const TimeInUrl = z
  .string()
  .overwrite((text) => text.trim().replace(/(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$/, "$1+$2"))
  .overwrite((text) => text.replace(/^\d{4}-\d\d-\d\d$/, "$&T00:00Z"))
  .pipe(Time);
const Day = TimeInUrl.transform(dayOf);

export const Sessions = Page.extend({
  tenant: Id.describe("The tenant. Only the API key needs it"),
  id: Id.describe("Only the session with this id"),
  q: z.string().describe("Text that the title, an input or a reply contains"),
  state: SessionState,
  stopReason: StopReason.describe("How the last run ended"),
  owner: Id,
  since: TimeInUrl.describe("Only sessions that have changed since this ISO time"),
}).partial();

export const Inbox = Page.extend({ state: z.enum(["awaiting_approval", "unknown"]) });

export const UsageRange = Page.extend({
  from: Day.describe("The first UTC day"),
  to: Day.describe("The last UTC day, which is included"),
  by: z.enum(["day", "model", "owner"]),
}).partial();

/** Strict, and not read by `queryIn`: a name for the halt that was ignored would lift whichever is in force. */
export const Lift = z.strictObject({ at: TimeInUrl.describe("The `at` of the halt that is meant").optional() });

/** An empty value, which a form leaves behind, counts as none. */
export function queryIn<Schema extends z.ZodObject>(c: Context, schema: Schema): z.output<Schema> {
  const names = Object.keys(schema.shape);
  const given = [...new URL(c.req.url).searchParams].filter(([, value]) => value !== "");
  for (const [key, value] of given) {
    if (names.includes(key)) {
      const differs = given.some(([other, itsValue]) => other === key && itsValue !== value);
      if (differs) throw new Refusal("invalid_request", `${key}: Expected one value`);
    } else {
      const meant = names.find((name) => isNearMiss(key, name, name.length > 4));
      if (meant) throw new Refusal("invalid_request", `${key.slice(0, 50)}: Did you mean ${meant}?`);
    }
  }
  return validate(schema, Object.fromEntries(given));
}

/** The schema's fields as the OpenAPI document lists them. */
export function parametersOf(schema: z.ZodObject): { name: string; required?: true }[] {
  const { properties = {}, required = [] } = z.toJSONSchema(schema, { io: "input" });
  return Object.entries(properties).map(([name, property]) => ({
    name,
    required: required.includes(name) || undefined,
    ...(property as object),
  }));
}

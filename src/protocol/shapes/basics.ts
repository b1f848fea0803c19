// This folder holds what clients see of a session. Each type is followed by its schema, from which the OpenAPI document
// is made.
import * as z from "zod";
import type { Json } from "../json.ts";

/** Any JSON. What arrives is parsed JSON already, so only a missing value is left to refuse. */
export const AnyJson = z.unknown().refine((value) => value !== undefined, "Required") as z.ZodType<Json, Json>;

export const Id: z.ZodString = z
  .string()
  .regex(/^[^/\p{Cc}\p{Cs}]{1,200}$/u, "An id is 1 to 200 characters, with no / and no control character");

/** The id of something that routes must name. A URL reads these two as steps in its path, and so names something else. */
export const PathId: z.ZodString = Id.refine((id) => id !== "." && id !== "..", "No URL can carry the ids . and ..");

/** Who sent a run. */
export type Caller = {
  /** The token's subject, or the id that a holder of the API key gave. */
  id: string;
  /** What the token, or the holder of the API key, says about them. */
  claims: Record<string, Json>;
};
/** A caller as a send names one. */
export type SentCaller = {
  /** Handlers and hooks get it as `caller.id`. */
  id: string;
  /**
   * Facts about the caller, which handlers and hooks get as `caller.claims`.
   * @default {}
   */
  claims?: Record<string, Json>;
};
export const Caller: z.ZodType<Caller, SentCaller> = z.strictObject({
  id: Id,
  claims: z.record(z.string(), AnyJson).default({}),
});

// What a route is, for the sessions' table and for the directory's.
import type { Context } from "hono";
import type * as z from "zod";
import type { Grant } from "../access/grant.ts";
import type { Placement } from "../protocol/placement.ts";
import type { QUERIES } from "./query.ts";
import type { SessionRequest } from "./session-request.ts";

export interface Route {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  summary: string;
  /** Each is one of `QUERIES`, or a name with its JSON Schema. */
  query?: (keyof typeof QUERIES | { name: string; required?: true })[];
  body?: z.ZodType;
  /** It takes no key or token. */
  isPublic?: true;
  /** By status: the JSON's schema, or any other media type, or nothing for no body. */
  responses: Record<number, (z.ZodType | string)[]>;
}

/** A route that comes with the directory. Its path is whole. */
export interface DirectoryRoute extends Route {
  handle: (request: DirectoryRequest) => Promise<Response>;
}

export interface DirectoryRequest {
  c: Context;
  /** Authenticates a request whose path names no session. */
  identify: () => Promise<Grant>;
  /** Authenticates a request to the session that its path names. */
  session: () => Promise<SessionRequest>;
  /** Whether pages on this origin may use the Worker. */
  allowsOrigin: (origin: string) => boolean;
  /** The name of the sessions' binding. */
  binding: string;
  placement: Placement;
}

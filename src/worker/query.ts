import { Refusal } from "../protocol/errors.ts";
import type { SessionRequest } from "./session-request.ts";

/** Every query parameter, as JSON Schema. One with a `name` has that name in the URL. */
export const QUERIES = {
  wait: { type: "number", minimum: 0, description: "Seconds to hold the answer, until the run ends" },
  before: { type: "string", description: "The id of the oldest run or entry already read" },
  limit: { type: "integer", minimum: 1, description: "How many: 20 if left out, and 100 at most" },
  after: { type: "integer", minimum: 0, description: "The seq of the last event already read" },
  afterMessage: { name: "after", type: "string", description: "The id of the newest message already read" },
  messageLimit: {
    name: "limit",
    type: "integer",
    minimum: 1,
    description: "How many: 100 if left out, and 1,000 at most",
  },
  forever: { type: "boolean", description: "Also closes the session's id for good" },
  runId: { type: "string", description: "The id of a run" },
  steps: { type: "integer", minimum: 0, description: "How many steps of the reply the client has" },
};

export function numberIn({ c }: SessionRequest, name: string): number | undefined {
  const text = c.req.query(name)?.trim();
  if (!text) return undefined;
  if (/^\d{1,15}(\.\d+)?$/.test(text)) return Number(text);
  throw new Refusal("invalid_request", `${name}: Expected a number, 0 or more`);
}

export function pageIn(request: SessionRequest): { before?: string; limit?: number } {
  return { before: request.c.req.query("before") || undefined, limit: numberIn(request, "limit") };
}

export function cursor(name: string, text: string | undefined): number | undefined {
  if (!text) return undefined;
  if (/^\d{1,12}$/.test(text)) return Number(text);
  throw new Refusal("invalid_request", `${name}: Expected the seq of an event, or 0`);
}

import type { Allowance } from "../protocol/billing.ts";
import type { Scope } from "../protocol/commands.ts";
import type { Json } from "../protocol/json.ts";
import { BOOLEAN, checkOptions, either, FUNCTION, OBJECT, orOff, type Rules, STRING } from "../protocol/options.ts";

/** Who an app's own login says that a request is from, and what they may do in this session. */
export interface Authorization {
  subject: string;
  claims?: Record<string, Json>;
  /** `read`, `send`, `stop` and `respond`. */
  scopes?: Scope[];
  /** When the request's streams close. */
  expiresAt?: Date;
}

export interface GuestOptions {
  /** `read`, `send`, `stop` and `respond`. */
  scopes?: Scope[];
  /** What one guest session may spend. 200,000 tokens and $1. */
  budget?: Allowance;
  /** New sessions an hour, for one address. 20. */
  perHour?: number;
  /** New sessions a day, for everyone together. 500. */
  perDay?: number;
  /** A Cloudflare rate-limit binding, asked first about each new session. */
  rateLimiter?: { limit: (options: { key: string }) => Promise<{ success: boolean }> };
  /** How long a token lasts. An hour. */
  ttlSeconds?: number;
  /** How long after it expires a token can still be renewed. 30 days. */
  renewSeconds?: number;
}

export interface WorkerOptions<Env> {
  /** The name of the sessions' Durable Object binding. "SESSION". */
  binding?: string;
  /** The origins, such as "https://shop.example", whose pages may call. The Worker's own always may. */
  origins?: string[] | ((env: Env) => string[]);
  /** Lets pages on those origins start sessions with no key, at `POST /v1/guests`. Off. */
  guests?: boolean | GuestOptions | ((env: Env) => boolean | GuestOptions);
  /** Asked about a request that has neither the API key nor a token. Returning nothing refuses it. Leave its body unread. */
  authorize?: (
    request: Request,
    session: { env: Env; sessionId: string },
  ) => Authorization | null | undefined | Promise<Authorization | null | undefined>;
}

const RULES: Rules<WorkerOptions<unknown>> = {
  binding: STRING,
  origins: either({ expected: "an array of origins", accepts: Array.isArray }, FUNCTION),
  // What is inside is checked with each request, since a function may give it.
  guests: orOff(either(BOOLEAN, either(OBJECT, FUNCTION))),
  authorize: { ...orOff(FUNCTION), aliases: ["authenticate"] },
};

/** Throws an error that names an option that is misspelt or of the wrong type. */
export function checkWorkerOptions(options: unknown): void {
  checkOptions(options, RULES, "createWorker: ");
}

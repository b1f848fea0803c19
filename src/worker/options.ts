import type { Allowance } from "../protocol/billing.ts";
import type { Scope } from "../protocol/tokens.ts";
import type { Json } from "../protocol/json.ts";
import { BOOLEAN, checkOptions, either, FUNCTION, OBJECT, orOff, type Rules, STRING } from "../protocol/options.ts";
import type { Placement } from "../protocol/placement.ts";
import { DIRECTORY_RULE, type DirectoryOption } from "../protocol/directory/option.ts";

/** Who an app's own login says that a request is from, and what they may do in this session. */
export type Authorization = AuthorizationFields & ({ subject: string } | { tenant: string; owner: string });

export interface AuthorizationFields {
  /**
   * The caller's id. Handlers and hooks get it as `caller.id`, and approvals record it.
   * @default The owner
   */
  subject?: string;
  /** With the directory: the caller opens only this tenant's sessions, and Belay checks that for you. */
  tenant?: string;
  /** With `tenant`: the caller opens only this user's sessions. Without it they are staff, and need `operate`. */
  owner?: string;
  /**
   * Facts about the caller, which handlers and hooks get as `caller.claims`.
   * @default {}
   */
  claims?: Record<string, Json>;
  /**
   * What the caller may do.
   * @default ["read", "send", "stop", "respond"]
   */
  scopes?: Scope[];
  /**
   * When the request's sockets and streams close.
   * @default They stay open
   */
  expiresAt?: Date;
}

/** What visitors with no login may do and spend. */
export interface GuestOptions {
  /**
   * What a guest may do in their session.
   * @default ["read", "send", "stop", "respond"]
   */
  scopes?: Scope[];
  /**
   * What one guest session may spend.
   * @default { tokens: 200_000, cost: 1 }
   */
  budget?: Allowance;
  /**
   * The most bytes that a guest's session may hold. What would pass it is refused with a 413.
   * @default 20_971_520 (20 MiB)
   */
  storedBytes?: number;
  /**
   * The most new sessions in an hour from one IP address.
   * @default 20
   */
  perHour?: number;
  /**
   * The most new sessions in a day, for everyone together.
   * @default 500
   */
  perDay?: number;
  /** A Cloudflare rate-limit binding, which is asked about each new session before the other limits are. */
  rateLimiter?: { limit: (options: { key: string }) => Promise<{ success: boolean }> };
  /**
   * Seconds for which a guest's token is valid.
   * @default 3600 (1 hour)
   */
  ttlSeconds?: number;
  /**
   * Seconds after it expires for which a token can still be renewed.
   * @default 2_592_000 (30 days)
   */
  renewSeconds?: number;
}

/** The options of `createWorker`. */
export interface WorkerOptions<Env> extends Placement {
  /**
   * The name of the sessions' Durable Object binding. Give `defineAgent` the same one.
   * @default "SESSION"
   */
  binding?: string;
  /**
   * The origins whose pages may call, such as `https://shop.example`. The Worker's own always may. There is no
   * wildcard.
   * @default []
   */
  origins?: string[] | ((env: Env) => string[]);
  /**
   * Lets pages on those origins start sessions with no key, at `POST /v1/guests`.
   * @default false
   */
  guests?: boolean | GuestOptions | ((env: Env) => boolean | GuestOptions);
  /**
   * Your own login, which is asked about each request that has neither the API key nor a token. Return who is calling,
   * or nothing for a 401. Check that the session is theirs, and leave the request's body unread.
   */
  authorize?: (
    request: Request,
    session: {
      /** The Worker's bindings and secrets. */
      env: Env;
      /** The session that the request is for. It is empty on a route of the directory that names none. */
      sessionId: string;
    },
  ) => Authorization | null | undefined | Promise<Authorization | null | undefined>;
  /**
   * Adds the routes and the tokens that span sessions. It takes `directory()` from `belay-agents/directory`. Give
   * `defineAgent` the same.
   */
  directory?: DirectoryOption;
}

const RULES: Rules<WorkerOptions<unknown>> = {
  binding: STRING,
  // Cloudflare judges the values, and adds new ones. An empty one would quietly mean anywhere.
  jurisdiction: { expected: 'a jurisdiction, such as "eu"', accepts: isPlaceName },
  locationHint: { expected: 'a region, such as "weur"', accepts: isPlaceName },
  origins: either({ expected: "an array of origins", accepts: Array.isArray }, FUNCTION),
  // What is inside is checked with each request, since a function may give it.
  guests: orOff(either(BOOLEAN, either(OBJECT, FUNCTION))),
  authorize: { ...orOff(FUNCTION), aliases: ["authenticate"] },
  directory: DIRECTORY_RULE,
};

function isPlaceName(value: unknown): boolean {
  return typeof value === "string" && /^[a-z][a-z\d-]*$/.test(value);
}

/** Throws an error that names an option that is misspelt or of the wrong type. */
export function checkWorkerOptions(options: unknown): void {
  checkOptions(options, RULES, "createWorker: ");
}

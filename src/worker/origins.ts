import type { MiddlewareHandler } from "hono";
import { refusalResponse } from "../access/endpoints.ts";
import { Refusal } from "../protocol/errors.ts";

const PREFLIGHT = {
  "access-control-allow-methods": "GET, POST, PUT, PATCH, DELETE",
  "access-control-max-age": "7200",
};

export function isListed(origin: string, listed: string[]): boolean {
  // An entry may have a trailing slash, or capitals. `URL.origin` would be "null" for an app's or an extension's scheme.
  return listed.map((entry) => URL.parse(entry)).some((url) => url?.host && `${url.protocol}//${url.host}` === origin);
}

/**
 * CORS alone only hides a response, and does not apply to sockets. An app's login may be a cookie, so a request from
 * any other origin is refused before it can act.
 */
export function guardOrigins(listOf: (env: unknown) => string[]): MiddlewareHandler {
  return async (c, next) => {
    const origin = c.req.header("origin");
    if (origin === undefined || origin === new URL(c.req.url).origin) return next();
    if (!isListed(origin, listOf(c.env))) {
      return refusalResponse(new Refusal("forbidden", "This origin is not listed in createWorker({ origins })."));
    }
    const allowed = {
      "access-control-allow-origin": origin,
      "access-control-allow-credentials": "true",
      vary: "origin",
    };
    if (c.req.method === "OPTIONS") {
      const asked = c.req.header("access-control-request-headers") ?? "";
      return new Response(null, {
        status: 204,
        headers: { ...allowed, ...PREFLIGHT, "access-control-allow-headers": asked },
      });
    }
    await next();
    if (c.res.status === 101) return undefined;
    for (const [name, value] of Object.entries({ ...allowed, "access-control-expose-headers": "retry-after" }))
      c.header(name, value);
    return undefined;
  };
}

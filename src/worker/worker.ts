import type { Context, Hono, Next } from "hono";
import { HonoBase } from "hono/hono-base";
import { TrieRouter } from "hono/router/trie-router";
import { refusalResponse } from "../access/endpoints.ts";
import { API } from "../protocol/directory/option.ts";
import { Refusal } from "../protocol/errors.ts";
import { grantOf, identify, issueToken, unauthorized } from "./authenticate.ts";
import { asObject, discardBody, readBody } from "./body.ts";
import { issueGuestToken } from "./guests.ts";
import { describeApi } from "./openapi.ts";
import { checkWorkerOptions, type WorkerOptions } from "./options.ts";
import { guardOrigins, isListed } from "./origins.ts";
import type { DirectoryRoute } from "./route.ts";
import { ROUTES, SESSION } from "./routes.ts";
import { sessionAuthenticator } from "./session-request.ts";
import type { DirectoryApi } from "./directory-api.ts";

const TOKEN_LIMITS = { requestBytes: 64 * 1024, jsonDepth: 16 };

/** The HTTP routes, as a Hono app: export it as the Worker, or mount it under any path. */
export function createWorker<Env extends object = Cloudflare.Env>(
  options: WorkerOptions<Env> = {},
): Hono<{ Bindings: Env }> {
  checkWorkerOptions(options);
  const { binding = "SESSION", origins = [], guests, jurisdiction, locationHint } = options;
  const directory = options.directory?.[API] as DirectoryApi<DirectoryRoute> | undefined;
  // Hono's default would bundle a second router, and try to compile every route at a Worker's first request.
  const app = new HonoBase<{ Bindings: Env }>({ router: new TrieRouter() });
  const authenticate = sessionAuthenticator(options);
  const on = (method: string, path: string, handle: (c: Context) => Promise<Response>): void => {
    // Both spellings, since a parent app's router decides how a trailing slash is read.
    app.on(method, [path, `${path}/`], (c) => handle(c).then(withMutableHeaders, toRefusalResponse));
  };

  const originsOf = (env: unknown): string[] => (typeof origins === "function" ? origins(env as Env) : origins);
  const guard = guardOrigins(originsOf);
  // Not all of `/v1`, where an app that mounts this one may have routes of its own.
  for (const prefix of ["tokens", "guests", "openapi.json", "sessions", ...(directory ? ["tenants", "logins"] : [])])
    app.use(`/v1/${prefix}/*`, drainRefused, guard);
  on("POST", "/v1/tokens", async (c) => {
    const grant = await grantOf(c.req.raw, c.env, binding);
    if (!grant) throw unauthorized();
    if (!grant.key) throw new Refusal("forbidden", "Issuing a token needs the API key.");
    const token = await issueToken(asObject(await readBody(c.req.raw, TOKEN_LIMITS)), c.env, binding, directory);
    return Response.json(token, { headers: { "cache-control": "no-store" } });
  });
  on("POST", "/v1/guests", async (c) =>
    issueGuestToken(
      c.req.raw,
      c.env,
      binding,
      typeof guests === "function" ? guests(c.env as Env) : guests,
      options,
      directory,
    ),
  );
  on("GET", "/v1/openapi.json", async (c) => Response.json(describeApi(c.req.url, directory)));
  for (const { method, path, handle } of Object.values(ROUTES))
    on(method, SESSION + path, async (c) => handle(await authenticate(c)));
  for (const { method, path, handle } of Object.values(directory?.routes ?? {})) {
    on(method, path, (c) =>
      handle({
        c,
        binding,
        placement: { jurisdiction, locationHint },
        identify: () => identify(c.req.raw, c.env as Env, options, () => ""),
        session: () => authenticate(c),
        allowsOrigin: (origin) => origin === new URL(c.req.url).origin || isListed(origin, originsOf(c.env)),
      }),
    );
  }
  app.all("/v1/sessions/*", notFound);
  if (directory) app.all("/v1/tenants/*", notFound).all("/v1/logins/*", notFound);
  app.notFound(notFound);
  return app;
}

async function drainRefused(c: Context, next: Next): Promise<void> {
  await next();
  if (c.res.status >= 400) await discardBody(c.req.raw);
}

/** An object's response has frozen headers, and middleware may want to add its own. */
function withMutableHeaders(response: Response): Response {
  return response.webSocket ? response : new Response(response.body, response);
}

function toRefusalResponse(error: unknown): Response {
  if (error instanceof Refusal) return refusalResponse(error);
  throw error;
}

function notFound(c: Context): Response {
  const message = `No route takes ${c.req.method} at this path. The routes are listed at /v1/openapi.json.`;
  return refusalResponse(new Refusal("not_found", message));
}

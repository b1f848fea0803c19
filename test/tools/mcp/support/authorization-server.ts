// A real authorization server, and an MCP server that takes only its tokens.
import { generateKeyPairSync } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { mock } from "node:test";
import { OAuthError, OAuthErrorCode, requireBearerAuth } from "@modelcontextprotocol/server";
import Provider, { type ClientMetadata, errors } from "oidc-provider";
import { Log, serve } from "../../../support/node.ts";
import { type Backend, Wire } from "./wire.ts";

const KEY = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const HOUR = 3600;

/** Answers a request in the provider's place, or calls `forward` to let it through. */
type Meddler = (response: ServerResponse, forward: () => void, request: IncomingMessage) => unknown;

/**
 * Anyone may log in under any name. Each refresh token is good once, and a second use revokes its whole grant. A call
 * of `reply` with `needs` in its `_meta` takes that scope, and any other request takes `read`.
 */
export async function protectedServer(backend: Backend, { clients = [] as ClientMetadata[] } = {}) {
  const meddlers = new Map<string, Meddler>();
  const http = await serve((request, response) => {
    const { pathname } = new URL(request.url!, http.origin);
    const forward = () => {
      if (pathname !== "/resource") return void handle(request, response);
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(resource));
    };
    const meddler = meddlers.get(pathname);
    meddlers.delete(pathname);
    if (meddler) meddler(response, forward, request);
    else forward();
  });
  const settings = { accessSeconds: HOUR, refusesAll: false, rotates: true };
  // It would say each time that its storage and its pages are only for development.
  const warnings = mock.method(console, "warn", () => {});
  const provider = new Provider(http.origin, {
    clients,
    jwks: { keys: [KEY] },
    cookies: { keys: ["only for tests"] },
    scopes: ["offline_access", "read", "write"],
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    rotateRefreshToken: () => settings.rotates,
    ttl: {
      AccessToken: () => settings.accessSeconds,
      Grant: HOUR,
      Interaction: HOUR,
      RefreshToken: HOUR,
      Session: HOUR,
    },
    features: {
      registration: { enabled: true },
      revocation: { enabled: true, allowedPolicy: (_, client, token) => token.clientId === client.clientId },
      resourceIndicators: {
        getResourceServerInfo(_, indicator) {
          if (indicator !== wire.url) throw new errors.InvalidTarget();
          return { scope: "read write", accessTokenFormat: "opaque" };
        },
      },
    },
  });
  warnings.mock.restore();
  const handle = provider.callback();

  /** Every token that has been issued, and the outcome of each request for one. */
  const tokens: string[] = [];
  const grants = new Log<string>("token request");
  provider.on("grant.success", ({ body, oidc }) => {
    const { access_token, refresh_token } = body as Record<string, string>;
    tokens.push(access_token!, refresh_token!);
    grants.push(String(oidc.params!.grant_type));
  });
  provider.on("grant.error", (_, { error }) => grants.push(error));

  /** Whose token each request that was let in has had. */
  const accounts: string[] = [];
  async function verifyAccessToken(token: string) {
    const found = await provider.AccessToken.find(token);
    if (found?.aud !== wire.url || found.isExpired || settings.refusesAll) {
      throw new OAuthError(OAuthErrorCode.InvalidToken, "The token is not valid");
    }
    accounts.push(found.accountId);
    return { token, clientId: found.clientId!, scopes: [...found.scopes], expiresAt: found.exp };
  }

  const wire: Wire = new Wire({
    async fetch(request) {
      const needs = /"needs":"(\w+)"/.exec(await request.clone().text())?.[1] ?? "read";
      const options = { requiredScopes: [needs], resourceMetadataUrl: `${http.origin}/resource` };
      const checked = await requireBearerAuth({ verifier: { verifyAccessToken }, ...options })(request);
      return checked instanceof Response ? checked : backend.fetch(request);
    },
  });
  const closeWire = await wire.listen();
  const resource = { resource: wire.url, authorization_servers: [http.origin], scopes_supported: ["read"] };

  return {
    issuer: http.origin,
    wire,
    resource,
    settings,
    tokens,
    grants,
    accounts,
    /** For the next request to this path. */
    meddle: (path: string, meddler: Meddler) => void meddlers.set(path, meddler),
    /** Lets the next request to this path through, and keeps its answer until it is released. */
    holdAnswer(path: string) {
      const released = Promise.withResolvers<void>();
      meddlers.set(path, (response, forward) => {
        const end = response.end.bind(response) as (body: unknown) => void;
        Object.assign(response, { end: (body: unknown) => void released.promise.then(() => end(body)) });
        forward();
      });
      return released.resolve;
    },
    async liveTokens() {
      const found = await Promise.all(
        tokens.map(async (token) => (await provider.AccessToken.find(token)) ?? provider.RefreshToken.find(token)),
      );
      return found.filter((token) => token?.isValid);
    },
    /** As if they had run out early. With `all`, as if the user had revoked the app. */
    async forget(which: "access tokens" | "all") {
      for (const token of tokens) {
        await (await provider.AccessToken.find(token))?.destroy();
        if (which === "all") await (await provider.RefreshToken.find(token))?.destroy();
      }
    },
    close() {
      closeWire();
      http.close();
    },
  };
}

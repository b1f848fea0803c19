// Preparing a login with the MCP client's own OAuth flow, which does discovery, registration and PKCE.
import {
  auth,
  AuthorizationServerMismatchError,
  type AuthorizationServerMetadata,
  computeScopeUnion,
  IssuerMismatchError,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  RegistrationRejectedError,
  selectClientAuthMethod,
  type StoredOAuthClientInformation,
} from "@modelcontextprotocol/client";
import { dig } from "../../../protocol/json.ts";
import type { Authorization, AuthorizationRequest } from "../../logins.ts";
import { SourceError } from "../../source-runtime.ts";
import type { McpOAuthOptions, McpSourceOptions } from "../options.ts";
import { mayFollow } from "./addresses.ts";
import { type Challenge, targetOf } from "./login.ts";

/** What the flow leaves behind on its way to the redirect. */
interface Findings {
  metadata?: AuthorizationServerMetadata;
  client?: StoredOAuthClientInformation;
  codeVerifier?: string;
  url?: URL;
  /** The client swallows some errors of discovery, and tries elsewhere. This one must end it. */
  refusal?: SourceError;
}

/** Its errors complete "The MCP server ...". */
export async function authorize(
  source: McpSourceOptions,
  challenge: Challenge,
  request: AuthorizationRequest,
  signal: AbortSignal,
): Promise<Authorization> {
  const options = typeof source.oauth === "object" ? source.oauth : {};
  const target = targetOf(source);
  const server = new URL(target.url);
  const found: Findings = {};
  await auth(providerFor(server, options, request, found), {
    serverUrl: server,
    resourceMetadataUrl: challenge.metadataUrl === undefined ? undefined : new URL(challenge.metadataUrl),
    scope: computeScopeUnion(options.scopes?.join(" "), challenge.scope),
    // The client follows a redirect by calling this again, so each is checked.
    fetchFn: async (url, init) => {
      if (!mayFollow(server, url)) found.refusal ??= insecureAddress();
      if (found.refusal) throw found.refusal;
      const send = (new URL(url).origin === server.origin && source.fetch) || fetch;
      return send(url, { ...init, redirect: "manual", signal });
    },
  }).catch((error: unknown) => Promise.reject(found.refusal ?? explain(error)));

  const { metadata, client, codeVerifier, url } = found as Required<Findings>;
  return {
    url: url.href,
    target,
    redirectUri: request.redirectUri,
    codeVerifier,
    scope: url.searchParams.get("scope") ?? undefined,
    sendsIssuer: metadata.authorization_response_iss_parameter_supported === true,
    client: {
      issuer: metadata.issuer,
      tokenEndpoint: metadata.token_endpoint,
      revocationEndpoint: revocationEndpointOf(metadata),
      clientId: client.client_id,
      clientSecret: client.client_secret,
      authMethod: selectClientAuthMethod(client, metadata.token_endpoint_auth_methods_supported ?? []),
      resource: url.searchParams.get("resource") ?? undefined,
    },
  };
}

/**
 * It remembers nothing from earlier logins. A server may have forgotten a registration, or have tied it to fewer scopes,
 * and would say so only to the user.
 */
function providerFor(
  server: URL,
  { client, clientMetadataUrl, clientName = "Belay agent" }: McpOAuthOptions,
  { redirectUri, state }: AuthorizationRequest,
  found: Findings,
): OAuthClientProvider {
  if (client) found.client = { client_id: client.id, client_secret: client.secret, issuer: client.issuer };
  return {
    redirectUrl: redirectUri,
    clientMetadataUrl,
    clientMetadata: {
      client_name: clientName,
      redirect_uris: [redirectUri],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
    },
    state: () => state,
    saveDiscoveryState(discovered) {
      found.metadata = checked(server, discovered);
      if (client || found.metadata.registration_endpoint) return;
      if (clientMetadataUrl && found.metadata.client_id_metadata_document_supported) return;
      throw failure("has an authorization server that registers no clients. Set `oauth.client`.");
    },
    clientInformation: () => found.client,
    // Without this, the flow refuses another issuer than the client's own, and does not register there.
    saveClientInformation: client ? undefined : (registered) => void (found.client = registered),
    // Tokens are the directory's alone.
    tokens: () => undefined,
    saveTokens: () => {},
    codeVerifier: () => found.codeVerifier ?? "",
    saveCodeVerifier: (verifier) => void (found.codeVerifier = verifier),
    redirectToAuthorization: (url) => void (found.url = url),
  };
}

function checked(
  server: URL,
  { authorizationServerMetadata: metadata }: OAuthDiscoveryState,
): AuthorizationServerMetadata {
  if (!metadata) throw failure("names no authorization server that publishes its metadata.");
  // The specification demands this, and the client lets a server pass that says nothing.
  if (!metadata.code_challenge_methods_supported?.includes("S256")) {
    throw failure("has an authorization server that does not offer PKCE with S256.");
  }
  const endpoints = [metadata.authorization_endpoint, metadata.token_endpoint, revocationEndpointOf(metadata)];
  if (endpoints.some((url) => url !== undefined && !mayFollow(server, url))) throw insecureAddress();
  return metadata;
}

function revocationEndpointOf(metadata: AuthorizationServerMetadata): string | undefined {
  const url = dig(metadata, "revocation_endpoint");
  return typeof url === "string" ? url : undefined;
}

/** The client's own messages can quote a URL or a body. */
function explain(error: unknown): SourceError {
  if (error instanceof SourceError) return error;
  if (error instanceof IssuerMismatchError) return failure("has an authorization server that names another issuer.");
  if (error instanceof AuthorizationServerMismatchError) {
    return failure("names another authorization server than `oauth.client.issuer`.");
  }
  if (error instanceof RegistrationRejectedError) {
    return failure(
      `has an authorization server that refused to register this app (HTTP ${error.status}).`,
      error.status,
    );
  }
  return failure("has OAuth metadata that could not be fetched, is not valid, or is another server's.");
}

function insecureAddress(): SourceError {
  return new SourceError("names an address for its login that is not a public https one.", "insecure_address");
}

function failure(message: string, status?: number): SourceError {
  return new SourceError(message, "oauth", status);
}

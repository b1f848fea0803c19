import {
  Client,
  type ClientOptions,
  type DiscoverResult,
  METHOD_NOT_FOUND,
  ProtocolError,
  SdkHttpError,
  type ServerCapabilities,
  StreamableHTTPClientTransport,
  type StreamableHTTPClientTransportOptions,
} from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/client/validators/cf-worker";
import type { Json } from "../../protocol/json.ts";
import { hash } from "../../protocol/hash.ts";
import { SourceError } from "../source-runtime.ts";
import { describeError, isBusy, SetupError } from "./errors.ts";
import type { Fetch, Login } from "./oauth/login.ts";
import type { McpSourceOptions } from "./options.ts";
import { LEGACY_INPUT_ERROR } from "./questions.ts";
import { StepTransport } from "./transport.ts";

/** What a handshake learned: enough for any later object to talk to the server. "legacy" is 2025-11-25 and before. */
export interface ServerLink {
  era: "legacy" | "modern";
  version: string;
  capabilities: ServerCapabilities;
  sessionId?: string;
}

export interface McpConnection {
  link: ServerLink;
  client: Client;
  tasks: TasksClientExtension;
  transport: StepTransport;
}

export interface Handshake {
  link: ServerLink;
  instructions?: string;
}

/** What ending a session needs. */
type SessionHandle = { url: string; sessionId: string; version: string };

/** Anything shorter would also match ordinary words. */
const MIN_SECRET_CHARS = 8;
const MAX_RECENT_SECRETS = 32;

/** One step's use of an MCP server. No connection outlives a step, so the object can hibernate. */
export class Server {
  /** What is stored in place of the URL, which can hold a key. */
  readonly urlHash: string;
  /** Present if the source has `oauth`. */
  readonly login: Login | undefined;
  readonly #options: McpSourceOptions;
  readonly #url: URL;
  /** The header and query values that this step has sent. */
  readonly #secrets = new Set<string>();
  /** The latest that any step of the source has sent, since a task's error can quote the token that started it. */
  readonly #recent: string[];

  constructor(options: McpSourceOptions, url: URL, recent: string[], login?: Login) {
    this.#recent = recent;
    this.login = login;
    this.#options = options;
    this.#url = url;
    this.urlHash = hash(String(options.url));
  }

  /** `abandoned` gets the session of a handshake that fails after the server has opened one. */
  async handshake(signal: AbortSignal, abandoned: (link: ServerLink) => void): Promise<Handshake> {
    const transport = new StreamableHTTPClientTransport(this.#url, await this.#transportOptions());
    const client = newClient({ versionNegotiation: { mode: "auto" } });
    const link = (): ServerLink => ({
      era: client.getProtocolEra() ?? "legacy",
      version: client.getNegotiatedProtocolVersion() ?? transport.protocolVersion ?? "",
      capabilities: client.getServerCapabilities() ?? {},
      sessionId: transport.sessionId,
    });
    return withTransport(transport, signal, async () => {
      await client.connect(transport).catch((error: unknown) => {
        abandoned(link());
        const { message, reason, status } = describeError(error);
        throw new SetupError(message, reason, status);
      });
      return { link: link(), instructions: this.redact(client.getInstructions() ?? "").trim() || undefined };
    });
  }

  handleOf({ sessionId = "", version }: ServerLink): SessionHandle {
    return { url: this.urlHash, sessionId, version };
  }

  /** Sends DELETE. A refusal is final: the server has forgotten the session, or lets no client end one. */
  async endSession(handle: Json, signal: AbortSignal): Promise<void> {
    const { url, sessionId, version } = handle as SessionHandle;
    // A deploy has changed the URL, and another server must not learn this id.
    if (url !== this.urlHash) return;
    try {
      const options = { ...(await this.#transportOptions()), sessionId, protocolVersion: version };
      const transport = new StreamableHTTPClientTransport(this.#url, options);
      await withTransport(transport, signal, () => transport.start().then(() => transport.terminateSession()));
    } catch (error) {
      if (!(error instanceof SdkHttpError) || error.status >= 500 || isBusy(error)) throw this.explain(error);
    }
  }

  /** Connecting sends nothing. The signal drops the connection, without sending a cancellation. */
  async connect<T>(link: ServerLink, signal: AbortSignal, work: (connection: McpConnection) => Promise<T>): Promise<T> {
    const { sessionId, version, capabilities } = link;
    const options = { ...(await this.#transportOptions()), sessionId, protocolVersion: version };
    const transport = new StepTransport(this.#url, options);
    transport.redact = this.login?.redact.bind(this.login);
    const tasks = new TasksClientExtension();
    // Elicitation is declared only to 2026-07-28 servers, so that an older one goes on without asking if it can.
    const modern = link.era === "modern";
    const client = newClient(
      modern ? { extensions: [tasks], capabilities: { elicitation: { form: {}, url: {} } } } : {},
    );
    client.fallbackRequestHandler = ({ method }) =>
      Promise.reject(
        new ProtocolError(METHOD_NOT_FOUND, method === "elicitation/create" ? LEGACY_INPUT_ERROR : "Method not found"),
      );
    const discover: DiscoverResult = { supportedVersions: [version], capabilities };
    return withTransport(transport, signal, async () => {
      await client.connect(transport, { prior: modern ? { kind: "modern", discover } : { kind: "legacy" } });
      return work({ link, client, tasks, transport });
    });
  }

  /** The error as it may be shown and logged. */
  explain(error: unknown): SourceError {
    const { message, reason, status } = describeError(error);
    const said = this.login?.challengeIn(error) ? "needs the user to log in." : this.redact(message);
    return new SourceError(`The MCP server "${this.#options.id}" ${said}`, reason, status);
  }

  /** Removes credentials from a text, since servers often quote the token that they refuse. */
  redact(text: string): string {
    const secrets = [...this.#secrets, ...this.#recent]
      .flatMap((value) => [value, ...value.split(" ")])
      .filter((secret) => secret.length >= MIN_SECRET_CHARS)
      // The longest goes first, since one may hold another, as a key may hold an account's id.
      .toSorted((a, b) => b.length - a.length);
    return secrets.reduce((rest, secret) => rest.replaceAll(secret, "[redacted]"), this.login?.redact(text) ?? text);
  }

  async #transportOptions(): Promise<StreamableHTTPClientTransportOptions> {
    const headers = await this.#headers();
    // A server may quote a value of the query as it was sent, or decoded.
    const sent = this.#url.search.split("&").map((pair) => pair.slice(pair.indexOf("=") + 1));
    for (const value of [...headers.values(), ...sent, ...this.#url.searchParams.values()]) {
      if (value.length >= MIN_SECRET_CHARS) this.#secrets.add(value);
    }
    const latest = [...new Set([...this.#secrets, ...this.#recent])].slice(0, MAX_RECENT_SECRETS);
    this.#recent.splice(0, Infinity, ...latest);
    const plain: Fetch = this.#options.fetch ?? fetch;
    const send = (await this.login?.authorized(plain)) ?? plain;
    return {
      requestInit: { headers },
      // Nothing listens between steps, so the stream for unprompted messages is never opened. Resuming one is allowed.
      fetch: async (url, init) =>
        init?.method === "GET" && !new Headers(init.headers).has("last-event-id")
          ? new Response(null, { status: 405 })
          : send(url, init),
    };
  }

  async #headers(): Promise<Headers> {
    const { headers } = this.#options;
    try {
      return new Headers(typeof headers === "function" ? await headers() : headers);
    } catch {
      throw new SetupError(
        "was not asked: `headers` threw, or gave a name or value that HTTP does not allow.",
        "invalid_headers",
      );
    }
  }
}

function newClient(options: ClientOptions): Client {
  // Bundled without the `workerd` condition, the default validator would need `eval`.
  const jsonSchemaValidator = new CfWorkerJsonSchemaValidator();
  return new Client({ name: "belay-agents", version: "0.2.0" }, { ...options, jsonSchemaValidator });
}

async function withTransport<T>(
  transport: { close(): Promise<void> },
  signal: AbortSignal,
  work: () => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const close = (): void => void transport.close();
  signal.addEventListener("abort", close);
  try {
    return await work();
  } finally {
    signal.removeEventListener("abort", close);
    close();
  }
}

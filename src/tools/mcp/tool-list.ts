import { SdkError, SdkErrorCode, SdkHttpError } from "@modelcontextprotocol/client";
import { toJson } from "../../protocol/json.ts";
import { hash } from "../../protocol/hash.ts";
import { RUNTIME, type SessionRole, SourceError, type SourceRuntime, type WithRuntime } from "../source-runtime.ts";
import type { SourceContext } from "../tool.ts";
import { blamesSession, isBusy, wasRefused } from "./errors.ts";
import { listTools } from "./list-tools.ts";
import type { McpSourceOptions, McpToolInfo } from "./options.ts";
import type { McpConnection, Server, ServerLink } from "./server.ts";

export interface Listing {
  link: ServerLink;
  tools: McpToolInfo[];
  listedAt: number;
  ttlMs?: number;
  /** A call has ended since, on a server whose list can change. */
  mayHaveChanged?: true;
}

interface CacheEntry {
  /** The server's `urlHash`. */
  url: string;
  listing?: Listing;
  /** The link of a handshake that no listing has followed yet. */
  link?: ServerLink;
  instructions?: string;
  timedOutAt?: number;
}

type Work<T> = (connection: McpConnection) => Promise<T>;

const MAX_AGE_MS = 5 * 60_000;
const LIST_TIMEOUT_MS = 10_000;
/** A server that hangs is not asked again for this long, or it would hold up every round. */
const COOLDOWN_MS = 30_000;

/** One session's stored list of one server's tools, with the link that they are called over. */
export class ToolListCache {
  readonly server: Server;
  readonly #options: McpSourceOptions;
  readonly #cache: SourceContext["cache"];
  readonly #runtime: SourceRuntime | undefined;

  constructor(server: Server, options: McpSourceOptions, hook: SourceContext & WithRuntime) {
    this.server = server;
    this.#options = options;
    this.#cache = hook.cache;
    this.#runtime = hook[RUNTIME];
  }

  /** The stored listing, however old. */
  get listing(): Listing | undefined {
    return this.#read().listing;
  }

  /** What the server said in its handshake about using its tools. */
  get instructions(): string | undefined {
    return this.#read().instructions;
  }

  /** The stored listing, or a new one if that is stale. */
  async fresh(signal: AbortSignal): Promise<Listing> {
    const { listing } = this;
    // An earlier release stored its sessions only here.
    if (listing && !this.#runtime?.knowsSession(this.#keyOf(listing.link))) this.#opened(listing.link, "current");
    // A `ttlMs` of 0 is what servers send when they have no opinion.
    const maxAgeMs = this.#options.maxAgeMs ?? (listing?.ttlMs || MAX_AGE_MS);
    if (!listing || Date.now() - listing.listedAt >= maxAgeMs) return this.#listInTime(signal);
    if (!listing.mayHaveChanged) return listing;
    // The list is most likely the same, so a failure to check it must not cost the tools.
    return this.#listInTime(signal, listing.link).catch((error: unknown) => {
      signal.throwIfAborted();
      this.warn(this.server.explain(error));
      return this.listing ?? listing;
    });
  }

  /** Logs a failure that does not cost the source all its tools. */
  readonly warn = (error: unknown): void => this.#runtime?.warn(error);

  /** Makes the list be fetched again before the next model request. */
  markStale(): void {
    this.#updateListing({ listedAt: 0 });
  }

  /** Servers announce a change on a stream that we do not hold open, so one that may change is asked after its calls. */
  callEnded(): void {
    const { listing } = this;
    if (listing?.link.capabilities.tools?.listChanged && !listing.mayHaveChanged) {
      this.#updateListing({ mayHaveChanged: true });
    }
  }

  /**
   * Connects over the link. If the server has forgotten its session, a new one is opened, and the work is tried once
   * in that. Work that must happen `once` is tried there only if it is known not to have run.
   */
  async connect<T>(link: ServerLink, signal: AbortSignal, work: Work<T>, { once = false } = {}): Promise<T> {
    try {
      return await this.server.connect(link, signal, work);
    } catch (error) {
      if (!(error instanceof SdkHttpError) || !(await this.#isForgotten(link, error, signal))) throw error;
      const mayHaveRun = !wasRefused(error) && !blamesSession(error);
      // The next listing opens the new session.
      if (once && mayHaveRun) throw error;
      return this.server.connect(this.#successorOf(link) ?? (await this.#handshake(signal, link)), signal, work);
    }
  }

  /** Servers answer an unknown session with all kinds of status. If a ping gets the same, the session is the cause. */
  async #isForgotten(link: ServerLink, error: SdkHttpError, signal: AbortSignal): Promise<boolean> {
    if (link.sessionId === undefined || isBusy(error)) return false;
    // Only a 404 says so by itself. An error's text may speak of another kind of session, such as a database's.
    if (error.status === 404) return true;
    return this.server
      .connect(link, signal, ({ client }) => client.request({ method: "ping" }, { timeout: LIST_TIMEOUT_MS }))
      .then(
        () => false,
        (again: unknown) => again instanceof SdkHttpError && again.status === error.status,
      );
  }

  /** Stores a new link in place of `replaced`. If other work has done so meanwhile, its session is the one to use. */
  async #handshake(signal: AbortSignal, replaced?: ServerLink): Promise<ServerLink> {
    const { link, instructions } = await this.server.handshake(signal, (unused) => this.#opened(unused, "spare"));
    const successor = this.#successorOf(replaced);
    if (successor) {
      if (successor.sessionId !== link.sessionId) this.#opened(link, "spare");
      return successor;
    }
    const { listing } = this;
    // Without a session there is nothing to lose, and storing the link can wait for the listing.
    if (link.sessionId === undefined && !replaced && instructions === this.instructions) return link;
    this.#write(listing ? { instructions, listing: { ...listing, link, listedAt: 0 } } : { instructions, link });
    this.#opened(link, replaced && listing ? "replacement" : "current");
    return link;
  }

  /** The stored session, unless it is this link's. */
  #successorOf(link: ServerLink | undefined): ServerLink | undefined {
    const entry = this.#read();
    const stored = entry.listing?.link ?? entry.link;
    return stored?.sessionId === undefined || stored.sessionId === link?.sessionId ? undefined : stored;
  }

  #opened(link: ServerLink, role: SessionRole): void {
    if (link.sessionId !== undefined) this.#runtime?.sessionOpened(this.#keyOf(link), this.server.handleOf(link), role);
  }

  #keyOf({ sessionId }: ServerLink): string {
    return hash(`${this.server.urlHash} ${sessionId}`);
  }

  async #listInTime(signal: AbortSignal, link?: ServerLink): Promise<Listing> {
    const tooSlow = new SdkError(SdkErrorCode.RequestTimeout, "The list of tools timed out");
    if (Date.now() - (this.#read().timedOutAt ?? -Infinity) < COOLDOWN_MS) throw tooSlow;
    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(), this.#options.listTimeoutMs ?? LIST_TIMEOUT_MS);
    try {
      return await this.#list(AbortSignal.any([signal, deadline.signal]), link);
    } catch (error) {
      if (!deadline.signal.aborted) throw error;
      this.#write({ ...this.#read(), timedOutAt: Date.now() });
      throw tooSlow;
    } finally {
      clearTimeout(timer);
    }
  }

  async #list(signal: AbortSignal, known?: ServerLink): Promise<Listing> {
    // A session may hold state that tools rely on. Any other link is made again, to notice an upgrade.
    const link = known ?? this.#successorOf(undefined) ?? (await this.#handshake(signal));
    return this.connect(link, signal, async (connection) => {
      const { tools, ttlMs, isPartial } = await listTools(connection);
      if (isPartial) this.warn(new SourceError("A listed tool is not valid MCP.", "invalid_tool"));
      const listing = {
        link: this.#successorOf(connection.link) ?? connection.link,
        tools,
        ttlMs,
        listedAt: Date.now(),
      };
      this.#write({ instructions: this.instructions, listing });
      return listing;
    });
  }

  #updateListing(change: Partial<Listing>): void {
    const entry = this.#read();
    if (entry.listing) this.#write({ ...entry, listing: { ...entry.listing, ...change } });
  }

  #read(): Omit<CacheEntry, "url"> {
    const stored = this.#cache.get() as CacheEntry | undefined;
    return stored?.url === this.server.urlHash ? stored : {};
  }

  #write(value: Omit<CacheEntry, "url">): void {
    this.#cache.set(toJson({ ...value, url: this.server.urlHash }));
  }
}

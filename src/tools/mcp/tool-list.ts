import { type ListToolsResult, SdkError, SdkErrorCode } from "@modelcontextprotocol/client";
import { toJson } from "../../protocol/json.ts";
import type { SourceContext } from "../tool.ts";
import { hash } from "../../protocol/tool-names.ts";
import type { McpSourceOptions, McpToolInfo } from "./options.ts";
import { type McpConnection, type ServerLink, type Server, sessionExpired } from "./server.ts";

export interface Listing {
  link: ServerLink;
  tools: McpToolInfo[];
  listedAt: number;
  ttlMs?: number;
}

interface CacheEntry {
  /** A hash, since a URL can hold a key. */
  url: string;
  listing?: Listing;
  timedOutAt?: number;
}

const MAX_AGE_MS = 5 * 60_000;
const LIST_TIMEOUT_MS = 10_000;
/** A server that hangs is not asked again for this long, or it would hold up every round. */
const COOLDOWN_MS = 30_000;
const MAX_PAGES = 64;

/** One session's stored list of one server's tools, with the link that they are called over. */
export class ToolListCache {
  readonly server: Server;
  readonly #options: McpSourceOptions;
  readonly #cache: SourceContext["cache"];
  readonly #url: string;

  constructor(server: Server, options: McpSourceOptions, cache: SourceContext["cache"]) {
    this.server = server;
    this.#options = options;
    this.#cache = cache;
    this.#url = hash(String(options.url));
  }

  /** The stored listing, however old. */
  get listing(): Listing | undefined {
    return this.#read().listing;
  }

  /** The stored listing, or a new one if that is stale. */
  async fresh(signal: AbortSignal): Promise<Listing> {
    const { listing, timedOutAt = -Infinity } = this.#read();
    // A `ttlMs` of 0 is what servers send when they have no opinion.
    const maxAgeMs = this.#options.maxAgeMs ?? (listing?.ttlMs || MAX_AGE_MS);
    if (listing && Date.now() - listing.listedAt < maxAgeMs) return listing;

    const tooSlow = new SdkError(SdkErrorCode.RequestTimeout, "The list of tools timed out");
    if (Date.now() - timedOutAt < COOLDOWN_MS) throw tooSlow;
    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(), this.#options.listTimeoutMs ?? LIST_TIMEOUT_MS);
    try {
      const latest = await this.#list(listing?.link, AbortSignal.any([signal, deadline.signal]));
      this.#write({ listing: latest });
      return latest;
    } catch (error) {
      if (!deadline.signal.aborted) throw error;
      this.#write({ listing: this.listing, timedOutAt: Date.now() });
      throw tooSlow;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Makes the list be fetched again before the next model request. */
  markStale(): void {
    this.#update({ listedAt: 0 });
  }

  /** Connects over the link. If the server has forgotten its session, it ran nothing, so a new link is tried once. */
  async connect<T>(link: ServerLink, signal: AbortSignal, work: (connection: McpConnection) => Promise<T>): Promise<T> {
    try {
      return await this.server.connect(link, signal, work);
    } catch (error) {
      if (!sessionExpired(link, error)) throw error;
      const renewed = await this.server.handshake(signal);
      if (this.listing?.link.sessionId === link.sessionId) this.#update({ link: renewed, listedAt: 0 });
      return this.server.connect(renewed, signal, work);
    }
  }

  async #list(known: ServerLink | undefined, signal: AbortSignal): Promise<Listing> {
    // A session may hold state that tools rely on. Any other link is made again, to notice an upgrade.
    const link = known?.sessionId === undefined ? await this.server.handshake(signal) : known;
    return this.connect(link, signal, async (connection) => {
      const { tools, ttlMs } = await listTools(connection);
      return {
        link: connection.link,
        tools: tools.map(({ name, title, description, inputSchema, annotations, execution }) => ({
          name,
          title,
          description,
          inputSchema,
          annotations,
          execution,
        })),
        listedAt: Date.now(),
        ttlMs: typeof ttlMs === "number" ? ttlMs : undefined,
      };
    });
  }

  #update(change: Partial<Listing>): void {
    const { listing } = this;
    if (listing) this.#write({ listing: { ...listing, ...change } });
  }

  #read(): Omit<CacheEntry, "url"> {
    const stored = this.#cache.get() as CacheEntry | undefined;
    return stored?.url === this.#url ? stored : {};
  }

  #write(value: Omit<CacheEntry, "url">): void {
    this.#cache.set(toJson({ ...value, url: this.#url }));
  }
}

async function listTools({ link, client }: McpConnection): Promise<ListToolsResult> {
  if (link.era === "modern") return link.capabilities.tools ? client.listTools() : { tools: [] };
  // On a restored session `listTools()` answers empty without asking.
  const tools: ListToolsResult["tools"] = [];
  let cursor: string | undefined;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const page = await client.request({ method: "tools/list", params: { cursor } });
    tools.push(...page.tools);
    cursor = page.nextCursor;
    if (!cursor) return { tools };
  }
  throw new SdkError(SdkErrorCode.ListPaginationExceeded, "The list of tools has too many pages");
}

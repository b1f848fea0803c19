import type { ErrorBody } from "../protocol/errors.ts";
import { BelayError, isTransient } from "./errors.ts";
import { backoff, pause } from "./pause.ts";

export interface Endpoint {
  /** Where the Worker is mounted, without `/v1`. In a browser it may be relative to the page. */
  url: string;
  /**
   * Makes the HTTP requests, such as through a service binding or a proxy.
   * @default globalThis.fetch
   */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

export interface ApiOptions extends Endpoint {
  /** The id of the session: 1 to 200 characters, with no `/`. */
  sessionId: string;
  /**
   * A session token, or on a server the API key. A function is called at first use, and again whenever its token is
   * refused.
   */
  token: string | (() => string | Promise<string>);
  /**
   * How many times a request that is safe to repeat is tried again. Five retries take about 8 seconds.
   * @default 5
   */
  retries?: number;
}

interface RequestOptions {
  body?: unknown;
  signal?: AbortSignal;
}

type RetriedRequestOptions = RequestOptions & { retries?: number };

/** One attempt at one route. Anything but a 2xx throws a `BelayError`. */
export async function attempt(
  endpoint: Endpoint,
  method: string,
  path: string,
  { body, signal, token }: RequestOptions & { token?: string },
): Promise<Response> {
  const url = urlOf(endpoint, path);
  const headers = new Headers(token ? { authorization: `Bearer ${token}` } : {});
  if (body !== undefined) headers.set("content-type", "application/json");
  const init = { method, headers, signal, body: JSON.stringify(body) };
  const response = await (endpoint.fetch ?? fetch)(url, init).catch((cause: unknown) => {
    throw unreachable(url, cause);
  });
  if (response.ok) return response;
  const answer = (await response.json().catch(() => null)) as { error?: Partial<ErrorBody> } | null;
  const { code = "bad_response", message = `${url} answered ${response.status}.` } = answer?.error ?? {};
  throw new BelayError(response.status, code, message, {
    retryAfter: Number(response.headers.get("retry-after")) || undefined,
  });
}

export async function readJson<T>(response: Response): Promise<T> {
  const text = await response.text().catch((cause: unknown) => {
    throw unreachable(response.url, cause);
  });
  try {
    return (response.status === 204 ? undefined : JSON.parse(text)) as T;
  } catch {
    throw new BelayError(response.status, "bad_response", `${response.url} did not answer JSON. Check the url.`);
  }
}

export function readBlob(response: Response): Promise<Blob> {
  return response.blob().catch((cause: unknown) => {
    throw unreachable(response.url, cause);
  });
}

export function unreachable(url: string, cause: unknown): BelayError {
  return new BelayError(0, "unreachable", `Could not reach ${url}.`, { cause });
}

function urlOf({ url }: Endpoint, path: string): string {
  // No escape keeps these two in a URL. Removing the schedule `..` would be a request to erase its session.
  if (/\/\.\.?([/?]|$)/.test(path)) throw new BelayError(400, "invalid_request", "No URL can carry the ids . and ..");
  const page = (globalThis as { location?: { href: string } }).location?.href;
  return new URL(`${url.replace(/\/$/, "")}/v1${path}`, page).href;
}

/** The routes of one session. */
export function sessionApi(options: ApiOptions): Api {
  return new Api(options, `/sessions/${encodeURIComponent(options.sessionId)}`);
}

/** The routes below one path, with the token kept fresh and safe requests retried. */
export class Api {
  readonly #options: Omit<ApiOptions, "sessionId">;
  readonly #root: string;
  #token: Promise<string> | undefined;

  /** `root` is the path after `/v1`. */
  constructor(options: Omit<ApiOptions, "sessionId">, root: string) {
    this.#options = options;
    this.#root = root;
  }

  url(path: string): string {
    return urlOf(this.#options, this.#root + path);
  }

  /** Requests made together share one promise, and so one renewal. */
  token(): Promise<string> {
    const { token } = this.#options;
    this.#token ??= Promise.resolve()
      .then(() => (typeof token === "string" ? token : token()))
      .catch((error: unknown) => {
        this.#token = undefined;
        // A function that fetches its token throws a TypeError while the network is down.
        throw error instanceof TypeError ? unreachable("the token's source", error) : error;
      });
    return this.#token;
  }

  holds(token: Promise<string>): boolean {
    return this.#token === token;
  }

  forget(token: Promise<string>): void {
    if (this.holds(token)) this.#token = undefined;
  }

  /** One request, made again with a new token if the first is refused. */
  async open(method: string, path: string, options: RequestOptions, renewed = false): Promise<Response> {
    const token = this.token();
    try {
      return await attempt(this.#options, method, this.#root + path, { ...options, token: await token });
    } catch (error) {
      const refused = error instanceof BelayError && error.status === 401;
      if (!refused || renewed || typeof this.#options.token === "string") throw error;
      this.forget(token);
      return this.open(method, path, options, true);
    }
  }

  json<T>(method: string, path: string, options: RetriedRequestOptions = {}): Promise<T> {
    return this.read(method, path, options, readJson<T>);
  }

  async read<T>(
    method: string,
    path: string,
    options: RetriedRequestOptions,
    read: (response: Response) => Promise<T>,
  ): Promise<T> {
    const retries = options.retries ?? this.#options.retries ?? 5;
    for (let failures = 0; ; failures++) {
      try {
        return await read(await this.open(method, path, options));
      } catch (error) {
        options.signal?.throwIfAborted();
        if (failures >= retries || !isTransient(error)) throw error;
        await pause(backoff(failures), options.signal);
      }
    }
  }
}

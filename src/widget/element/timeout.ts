const TIMEOUT_MS = 10_000;
/** A slow phone still uploads this much. */
const CHARS_PER_MS = 10;

/** A `fetch` that gives up on a server which takes the request and never begins to answer. */
export async function fetchWithTimeout(url: string, init: RequestInit): Promise<Response> {
  const controller = new AbortController();
  const abort = (): void => controller.abort(new TypeError(`${url} did not answer.`));
  const timer = setTimeout(abort, TIMEOUT_MS + (typeof init.body === "string" ? init.body.length / CHARS_PER_MS : 0));
  if (init.signal?.aborted) abort();
  init.signal?.addEventListener("abort", abort);
  try {
    return await fetch(url, { ...init, signal: controller.signal });
  } finally {
    clearTimeout(timer);
  }
}

/** The options that every client of the widget shares. Given only a `fetch`, a client would use no WebSocket. */
export const NETWORK = { fetch: fetchWithTimeout, transport: "websocket" } as const;

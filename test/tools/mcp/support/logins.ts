// A Worker that can keep logins, and as much of a browser as a login needs.
import { API_KEY, startWorker, type WorkerProcess } from "../../../support/node.ts";

export const LOGIN_KEY = "a-login-key-that-is-long-enough-0001";

export function startLoginWorker(bindings: Record<string, unknown> = {}) {
  const durableObjects = {
    SESSION: { className: "Session", useSQLite: true },
    DIRECTORY: { className: "Directory", useSQLite: true },
  };
  return startWorker({
    entry: "test/tools/mcp/support/agent-with-logins.ts",
    bindings: { BELAY_LOGIN_KEY: LOGIN_KEY, ...bindings },
    miniflare: { durableObjects },
  });
}

export function request(worker: WorkerProcess, token: string, method: string, path: string, body?: unknown) {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  return fetch(`${worker.origin}/v1${path}`, { method, headers, body: JSON.stringify(body) });
}

export async function tokenFor(worker: WorkerProcess, grant: object) {
  return ((await (await request(worker, API_KEY, "POST", "/tokens", grant)).json()) as { token: string }).token;
}

/** A new owner, unless one is named, with their token and a browser of their own. */
export async function ownerOn(worker: WorkerProcess, { tenant = "acme", owner = `user-${crypto.randomUUID()}` } = {}) {
  const token = await tokenFor(worker, { tenant, owner });
  const browser = new Browser(worker.origin);

  /** What `client.logIn()` does, up to the authorization server's address. */
  async function begin(call: { id: string }) {
    const body = { callId: call.id, browser: await browser.openConnectPage() };
    const answer = (await (await request(worker, token, "POST", "/logins", body)).json()) as {
      url: string;
      error?: { message: string };
    };
    if (answer.error) throw new Error(answer.error.message);
    return answer.url;
  }

  return {
    tenant,
    owner,
    token,
    browser,
    begin,
    logIn: async (call: { id: string }, account = owner) =>
      browser.open(await browser.signIn(await begin(call), account)),
    async session(context: object) {
      const session = worker.session();
      await request(worker, API_KEY, "POST", "/sessions", { tenant, owner, id: session.id });
      await session.setContext(context);
      return session;
    },
  };
}

export class Browser {
  readonly #worker: string;
  readonly #cookies = new Map<string, Map<string, string>>();

  constructor(worker: string) {
    this.#worker = worker;
  }

  /** Returns what the page would tell its opener. */
  async openConnectPage() {
    const { text } = await this.open(`${this.#worker}/v1/logins/connect?origin=${this.#worker}`);
    return /data-browser="([\w-]+)"/.exec(text)![1]!;
  }

  /** Goes through the authorization server's pages, and returns the callback's URL without opening it. */
  async signIn(start: string, account: string | { declines: true }) {
    let url = start;
    for (let pages = 0; !url.startsWith(this.#worker); pages++) {
      let page = await this.open(url);
      const prompt = /name="prompt" value="(\w+)"/.exec(page.text)?.[1];
      if (prompt && typeof account !== "string") page = await this.open(`${url}/abort`);
      else if (prompt)
        page = await this.open(url, new URLSearchParams({ prompt, login: account as string, password: "any" }));
      if (!page.location || pages > 10) throw new Error(`The login stopped with ${page.status}: ${page.text}`);
      url = new URL(page.location, url).href;
    }
    return url;
  }

  async open(url: string, form?: URLSearchParams) {
    const { origin, hostname } = new URL(url);
    if (!["127.0.0.1", "localhost"].includes(hostname)) throw new Error(`A test may not visit ${origin}.`);
    const jar = this.#cookies.get(origin) ?? new Map<string, string>();
    this.#cookies.set(origin, jar);
    const headers = { cookie: [...jar].map((pair) => pair.join("=")).join("; ") };
    const response = await fetch(url, { method: form ? "POST" : "GET", body: form, headers, redirect: "manual" });
    for (const cookie of response.headers.getSetCookie()) {
      const [, name = "", value] = /^([^=]+)=([^;]*)/.exec(cookie)!;
      if (value) jar.set(name, value);
      else jar.delete(name);
    }
    return { status: response.status, location: response.headers.get("location"), text: await response.text() };
  }
}

import { setTimeout as sleep } from "node:timers/promises";
import { BelayError, createDirectoryClient, createToken } from "../../../src/client/index.ts";
import { API_KEY } from "../../support/node.ts";
import type { Workerd } from "../workerd.ts";

const MAX_TRIES = 100;

/** Makes the typed clients, and carries their requests across kills. */
export class Connection {
  readonly #workerd: Workerd;

  constructor(workerd: Workerd) {
    this.#workerd = workerd;
  }

  /** Its own retries are off, since they would sleep through most of the next process's life. */
  client(tenant: string, token = API_KEY, transport?: "websocket" | "sse") {
    return createDirectoryClient({ url: this.#workerd.url, token, tenant, transport, retries: 0 });
  }

  async ownerToken(tenant: string, owner: string) {
    const scopes = ["read", "send", "stop", "respond", "approve", "inspect", "delete"] as const;
    const body = { tenant, owner, scopes: [...scopes], ttlSeconds: 86_400 };
    return (await this.retry(() => createToken({ url: this.#workerd.url, apiKey: API_KEY }, body))).token;
  }

  /** Repeats a request until it gets an answer. Only a kill excuses a failure: a 5xx is thrown. */
  async retry<Answer>(request: () => Promise<Answer>): Promise<Answer> {
    for (let tries = 1; ; tries++) {
      await this.#workerd.up;
      try {
        return await request();
      } catch (error) {
        if (!hasCode(error, "unreachable") || tries === MAX_TRIES) throw error;
        await sleep(20);
      }
    }
  }
}

export function hasCode(error: unknown, ...codes: BelayError["code"][]) {
  return error instanceof BelayError && codes.includes(error.code);
}

// Cloudflare's APIs in the shape that a tenant's directory takes.
import { DurableObject } from "cloudflare:workers";
import { INTERNAL_ORIGIN, refusalResponse, UPGRADE_HEADER } from "../access/endpoints.ts";
import { RequestDepth } from "../durable/depth.ts";
import { alarmOf } from "../durable/platform.ts";
import { SYSTEM_CLOCK } from "../protocol/clock.ts";
import { Refusal } from "../protocol/errors.ts";
import { callDirectory, type Envelope, messageSession, METHODS, type WatchArgs } from "./endpoints.ts";
import { loginKeysOf } from "./logins/seal.ts";
import type { Waiter } from "./logins/waits.ts";
import type { Home, Report, SessionMessage } from "./messages.ts";
import type { SqlValue } from "./tenant/database.ts";
import { REGISTRY } from "./tenant/registry.ts";
import { Tenant, type TenantHost } from "./tenant/tenant.ts";
import { Watchers } from "./tenant/watchers.ts";

/**
 * The Durable Object class of the directory. Each of its objects is one tenant's copy of its sessions. Export it from
 * the Worker, and bind it as `DIRECTORY`.
 */
export class Directory<Env = Cloudflare.Env> extends DurableObject<Env> {
  readonly #watchers = new Watchers(this.ctx);
  // Each session that is pushed a halt reports back, so the chain of subrequests grows as it does with sub-agents.
  readonly #depth: RequestDepth = new RequestDepth(() => this.#open().pusher.reconcile());
  #tenant: Tenant | Refusal = new Refusal("unavailable", "The directory is starting. Try again.");

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    void ctx.blockConcurrencyWhile(async () => {
      try {
        this.#tenant = new Tenant(this.#host((await ctx.storage.getAlarm()) ?? Infinity));
        // What a restart has cut goes on at once, and does not wait for the alarm.
        this.#tenant.pusher.reconcile();
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        this.#tenant = error;
      }
    });
  }

  override async fetch(request: Request): Promise<Response> {
    try {
      return request.url === `${INTERNAL_ORIGIN}/watch` ? this.#watch(request) : await this.#serve(request);
    } catch (error) {
      if (error instanceof Refusal) return refusalResponse(error);
      throw error;
    }
  }

  override alarm(): void {
    this.#depth.alarmRang();
    this.#open().pusher.alarmRang();
  }

  /** A live list's socket takes no commands. */
  override webSocketMessage(): void {}

  override webSocketClose(socket: WebSocket): void {
    socket.close();
  }

  async #serve(request: Request): Promise<Response> {
    const method = METHODS.find((name) => request.url === `${INTERNAL_ORIGIN}/${name}`);
    if (!method) throw new Refusal("not_found", "A directory's object serves no routes. Use createWorker().");
    const { home, args, depth } = await request.json<Envelope<never>>();
    this.#depth.received(depth);
    return Response.json(await this.#open()[method](args, home));
  }

  #watch(request: Request): Response {
    const { home, args } = JSON.parse(
      decodeURIComponent(request.headers.get(UPGRADE_HEADER) ?? ""),
    ) as Envelope<WatchArgs>;
    this.#open().admit(args, home);
    return new Response(null, { status: 101, webSocket: this.#watchers.accept(args) });
  }

  #open(): Tenant {
    if (this.#tenant instanceof Refusal) throw this.#tenant;
    return this.#tenant;
  }

  #host(alarm: number): TenantHost {
    const { env } = this;
    const { storage } = this.ctx;
    return {
      alarm,
      clock: SYSTEM_CLOCK,
      db: {
        all: <Row>(statement: string, ...values: SqlValue[]) =>
          storage.sql.exec(statement, ...values).toArray() as Row[],
        transaction: (writes) => storage.transactionSync(writes),
      },
      setAlarm: alarmOf(storage),
      deadline: () => this.#depth.alarmAt,
      watchers: this.#watchers,
      register: (home) =>
        this.#depth.send((depth) =>
          callDirectory(env, { ...home, tenant: REGISTRY }, "register", { tenant: home.tenant }, depth),
        ),
      push: (home, to, status) => this.#send<Report>(home, to, { action: "hear", status }),
      logins: {
        keys: loginKeysOf(env),
        tell: (home, to, callIds) => this.#send<string[]>(home, to, { action: "loggedIn", callIds }),
      },
    };
  }

  #send<Answer>(home: Home, to: Waiter, message: SessionMessage): Promise<Answer> {
    return this.#depth.send((depth) => messageSession<Answer>(this.env, home, to, message, depth));
  }
}

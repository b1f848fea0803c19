// The service behind every tool. It takes no idempotency key, so each request that reaches it can have an effect.
import { setTimeout as sleep } from "node:timers/promises";
import type { Random } from "../../sim/random.ts";
import type { ToolRequest } from "../messages.ts";

/** All that the service has received and done for one call. */
export interface Account extends ToolRequest {
  /** When the Worker began each start. */
  starts: number[];
  effects: number;
  output: string;
  /** Every start of one call gets the same answer, as an idempotent tool needs. */
  isDeclined?: boolean;
  /** A start that began before this time has no effect. */
  fencedAt: number;
  job?: "running" | "done" | "cancelled";
  polls: number;
  cancels: number;
  verifies: number;
  undos: number;
  undone?: true;
}

/** The service turns a request down, having done nothing. */
export class Declined extends Error {}

export class Service {
  /** By call id. */
  readonly accounts = new Map<string, Account>();
  readonly #random: Random;

  constructor(random: Random) {
    this.#random = random;
  }

  /** A request that has arrived goes on after its sender has died or hung up. */
  async execute(request: ToolRequest) {
    const account = await this.#begin(request);
    if ((account.isDeclined ??= this.#random.percent(5))) throw new Declined("The card was declined.");
    account.effects++;
    await this.#lag();
    return account.output;
  }

  async start(request: ToolRequest, onDone?: (output: string) => void) {
    const account = await this.#begin(request);
    if (!account.job) {
      account.job = "running";
      account.effects++;
      const finish = () => {
        if (account.job !== "running") return;
        account.job = "done";
        onDone?.(account.output);
      };
      // Some jobs never finish, so that only a cancel ends them.
      if (!this.#random.percent(15)) setTimeout(finish, this.#random.below(1500));
    }
    await this.#lag();
    return { status: "pending", handle: account.callId };
  }

  poll(request: ToolRequest) {
    const account = this.#accountOf(request);
    account.polls++;
    return account.job === "done" ? { status: "done", output: account.output } : { status: "pending" };
  }

  async cancel(request: ToolRequest) {
    const account = this.#accountOf(request);
    this.#failAtTimes(account.cancels++);
    account.fencedAt = Date.now();
    if (account.job === "running") account.job = "cancelled";
    await this.#lag();
    return account.job === "done" ? { status: "done", output: account.output } : null;
  }

  async verify(request: ToolRequest) {
    const account = this.#accountOf(request);
    this.#failAtTimes(account.verifies++);
    const output = this.findOrFence(request);
    await this.#lag();
    return output ? { status: "done", output } : { status: "absent" };
  }

  async undo(request: ToolRequest) {
    const account = this.#accountOf(request);
    this.#failAtTimes(account.undos++);
    account.undone = true;
    await this.#lag();
    return null;
  }

  /** The call's output if it has had an effect. Otherwise no start so far can still have one. */
  findOrFence(request: ToolRequest) {
    const account = this.#accountOf(request);
    account.fencedAt = Math.max(account.fencedAt, request.at);
    return account.effects ? account.output : undefined;
  }

  async #begin(request: ToolRequest) {
    const account = this.#accountOf(request);
    account.starts.push(request.at);
    await this.#lag();
    if (request.at <= account.fencedAt) throw new Declined("The request came too late.");
    return account;
  }

  #accountOf(request: ToolRequest) {
    const { callId, secret = "nothing" } = request;
    const counts = { effects: 0, fencedAt: 0, polls: 0, cancels: 0, verifies: 0, undos: 0 };
    const account = this.accounts.get(callId) ?? {
      ...request,
      ...counts,
      starts: [],
      output: `${callId} did ${secret}`,
    };
    this.accounts.set(callId, account);
    return account;
  }

  /** Only a first try fails, since Belay waits twice as long after each. */
  #failAtTimes(earlierTries: number) {
    if (!earlierTries && this.#random.percent(30)) throw new Declined("Try again later.");
  }

  #lag() {
    return sleep(this.#random.below(this.#random.percent(30) ? 500 : 20));
  }
}

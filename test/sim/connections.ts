// The platform's limit on requests that wait for an answer. It would queue one more where no stop could reach it.
import type { ToolInvocation } from "../../src/tools/invocation.ts";
import { must } from "./must.ts";
import type { SimObject } from "./object.ts";
import { TOOL_KINDS, type ToolKind } from "./tool-kinds.ts";

/** How long code that may run for long counts as waiting for its answer. */
const LEASE_MS = 10_000;

export class Connections {
  readonly #object: SimObject;
  readonly #open = new Set<{ isStart: boolean; until: number; signal: AbortSignal }>();

  constructor(object: SimObject) {
    this.#object = object;
  }

  /** Runs a step of a call, which holds a connection until it ends or is signalled. */
  async use(
    step: ToolKind["has"][number] | "verify" | "undo",
    { signal }: ToolInvocation,
    tool: string,
    run: () => Promise<unknown>,
  ) {
    const { world } = this.#object;
    const { finishOnStop, signalStart } = TOOL_KINDS[tool]!;
    if (step === "execute" && !finishOnStop) return run();

    const mayRunLong = step === "execute" || (step === "start" && signalStart);
    const isStart = step === "execute" || step === "start";
    const connection = { isStart, signal, until: mayRunLong ? world.now + LEASE_MS : Infinity };
    this.#open.add(connection);
    const open = [...this.#open].filter((each) => !each.signal.aborted && each.until > world.now);
    const starts = open.filter((each) => each.isStart).length;
    const { connections = 6 } = world.setup;
    this.#object.record(() => {
      must(open.length <= connections, `No more than ${connections} steps wait for an answer`);
      must(!isStart || starts <= Math.max(connections - 1, 1), "Starts leave a connection for polls and cancels");
      if (open.length === connections) world.reached(`${step} took the last connection`);
    });
    try {
      return await run();
    } finally {
      this.#open.delete(connection);
    }
  }

  clear() {
    this.#open.clear();
  }
}

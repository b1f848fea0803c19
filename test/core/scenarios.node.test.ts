// Each file in scenarios/ states a rule, and plays it against `decide`. A line that starts with ">" is an input. The
// indented lines after it are what followed: the events stored, and the work started (+) and aborted (-).
// To add a scenario, write its inputs, run vitest with -u, and read what it fills in.
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import type { ToolTraits } from "../../src/core/calls/records.ts";
import { decide } from "../../src/core/decide.ts";
import type { SessionInput } from "../../src/core/inputs.ts";
import type { ModelReply, StepResult, WorkResult } from "../../src/core/outcomes.ts";
import { eventView } from "../../src/core/event-view.ts";
import { wanted, type Work } from "../../src/core/wanted.ts";
import { Journal } from "../../src/durable/storage/journal.ts";
import { Refusal } from "../../src/protocol/errors.ts";
import type { StoredEvent } from "../../src/protocol/frames.ts";
import { DEFAULT_LIMITS } from "../../src/protocol/limits.ts";
import { Disk } from "../sim/disk.ts";

/** A call's id is its tool's name. */
const TOOLS: Record<string, ToolTraits> = {
  pay: { kind: "handler", timeoutMs: 60_000 },
  search: { kind: "handler", timeoutMs: 60_000, idempotent: true },
  query: { kind: "task", timeoutMs: 60_000, idempotent: true, signalStart: true },
  render: { kind: "task", timeoutMs: 60_000, pollIntervalMs: 1000, cancels: true },
};

const labelOf = (work: Work) =>
  "call" in work ? `${work.kind} ${work.call.id}` : "job" in work ? `job ${work.job.kind}` : work.kind;

class Scenario {
  readonly #journal = new Journal(new Disk(), "session");
  /** The latest work under each label, whether or not it is still wanted, so that it can end late. */
  readonly #started = new Map<string, Work>();
  #inFlight: Work[] = [];
  #now = 0;

  play(line: string): string[] {
    try {
      const inputs = this.#inputsOf(line);
      if (!inputs) return [];
      const changes = decide(this.#journal, inputs, this.#now, DEFAULT_LIMITS);
      this.#journal.commit(changes);
      const lines = [...changes.events.map((event) => describe(eventView(this.#journal, event))), ...this.#reconcile()];
      return lines.length ? lines : ["nothing"];
    } catch (error) {
      if (error instanceof Refusal) return [`refused: ${error.code}`];
      throw error;
    }
  }

  #reconcile(): string[] {
    const [before, after] = [this.#inFlight, wanted(this.#journal, this.#now)];
    const without = (all: Work[], others: Work[]) => all.filter((work) => !others.some(({ key }) => key === work.key));
    const started = without(after, before);
    for (const work of started) this.#started.set(labelOf(work), work);
    this.#inFlight = after;
    return [
      ...without(before, after).map((work) => `- ${labelOf(work)}`),
      ...started.map((work) => `+ ${labelOf(work)}`),
    ];
  }

  #inputsOf(line: string): SessionInput[] | undefined {
    const [label = "", outcome] = line.split(": ");
    if (outcome) {
      const work = this.#started.get(label)!;
      this.#inFlight = this.#inFlight.filter(({ key }) => key !== work.key);
      return [{ key: work.key, ...resultOf(work, outcome) }];
    }
    const [command, argument = ""] = line.split(" ");
    const caller = { id: "ann", claims: {} };
    switch (command) {
      case "send":
        return [{ type: "send", runId: argument, input: "Hello", caller, ifBusy: "queue" }];
      case "stop":
        return [{ type: "abort", runId: argument || undefined, cancel: { by: "client", when: "now" } }];
      case "stop-after-round":
        return [{ type: "abort", cancel: { by: "client", when: "after_round" } }];
      case "approve":
        return [{ type: "approval", callId: argument, decision: true, by: "ann", vouched: true }];
      case "set-context":
        return [{ type: "setContext", context: argument }];
      case "wait":
        this.#now += parseInt(argument) * 1000;
        return [{ type: "tick" }];
      case "wait-with-no-alarm":
        this.#now += parseInt(argument) * 1000;
        return undefined;
      case "restart":
        this.#inFlight = [];
        return [{ type: "restarted" }];
      default:
        throw new Error(`There is no such input: ${line}`);
    }
  }
}

function resultOf(work: Work, outcome: string): WorkResult {
  if (work.kind === "prepare") {
    const purpose = { kind: "reply", refusable: false } as const;
    const request = { id: work.key, purpose, provider: "provider", model: "model", tokens: 100 };
    return { type: "prepared", next: { kind: "request", request } };
  }
  if (work.kind === "request") return { type: "replied", reply: replyOf(outcome.split(" ").slice(1)) };
  if (!("call" in work)) throw new Error(`A scenario cannot end ${work.kind}.`);

  const { id: callId, traits } = work.call;
  const check = { traits, needsApproval: outcome === "needs approval", approvalMs: 60_000 };
  if (work.kind === "check") return { type: "checked", callId, check };
  if (work.kind === "retry") return { type: "retryDecided", callId, check };
  const steps: Record<string, StepResult> = {
    done: { status: "done", output: { value: "An output" } },
    pending: { status: "pending", handle: 1 },
    threw: { status: "threw", error: "An error" },
    stopped: { status: "stopped" },
  };
  return { type: "stepEnded", callId, from: work.kind, step: steps[outcome]! };
}

function replyOf(tools: string[]): ModelReply {
  return {
    parts: tools.map((callId) => ({ type: "call", callId, providerId: callId })),
    calls: tools.map((tool) => ({ id: tool, tool, input: {}, traits: TOOLS[tool]! })),
    finishReason: tools.length ? "tool-calls" : "stop",
    usage: { inputTokens: 100, outputTokens: 10, complete: true },
    timeToFirstChunkMs: 0,
    durationMs: 0,
  };
}

function describe(event: StoredEvent): string {
  if ("call" in event) {
    const { id, status, settlement } = event.call;
    return `${event.type} ${id} ${status}${settlement ? `, settlement ${settlement.state}` : ""}`;
  }
  if ("result" in event) return `${event.type} ${event.runId} ${event.result.stopReason}`;
  if ("usage" in event) return `${event.type} ${event.usage.complete ? "complete" : "incomplete"}`;
  return `${event.type} ${"round" in event ? event.round : event.runId}`;
}

const FOLDER = `${import.meta.dirname}/scenarios`;

test.each(readdirSync(FOLDER))("%s", async (name) => {
  const scenario = new Scenario();
  const played = readFileSync(`${FOLDER}/${name}`, "utf8")
    .split("\n")
    .filter((line) => !line.startsWith(" "))
    .flatMap((line) => [
      line,
      ...(line.startsWith("> ") ? scenario.play(line.slice(2)) : []).map((each) => `    ${each}`),
    ]);
  await expect(played.join("\n")).toMatchFileSnapshot(`${FOLDER}/${name}`);
});

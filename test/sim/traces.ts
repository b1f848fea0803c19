// The collector, and the rules for what it is sent.
import { CREATE_TRACER } from "../../src/agent/tracing.ts";
import { otlp } from "../../src/otel/index.ts";
import { sameJson } from "../../src/protocol/json.ts";
import type { Tracer } from "../../src/work/tracer.ts";
import { type ReceivedSpan, spansIn } from "../otel/received.ts";
import { childRunOf } from "./calls.ts";
import { CONTENT } from "./files.ts";
import { must } from "./must.ts";
import type { SimObject } from "./object.ts";
import { callsOf, type SeenCall, type SeenRun } from "./seen.ts";
import type { World } from "./world.ts";

/** The collector takes spans of this age without fail, so that none is given up. */
const OLD_MS = 1_800_000;
const CONTENT_ATTRIBUTE = /\.messages$|\.arguments$|\.result$|\.reason$/;

export class Collector {
  readonly #world: World;
  /** Each span that it has been sent, without its content, by its id. */
  readonly #sent = new Map<string, ReceivedSpan>();
  /** The spans that it has taken, with their senders. */
  readonly #taken = new Map<ReceivedSpan, SimObject>();

  constructor(world: World) {
    this.#world = world;
  }

  tracer() {
    const { tracing } = this.#world.setup;
    const options = tracing && { url: "http://127.0.0.1/v1/traces", captureContent: tracing === "with content" };
    return otlp<null>(() => options)[CREATE_TRACER](null) as Tracer | undefined;
  }

  /** Stands for `fetch`. Its answer is no real `Response`, whose body would take turns of the event loop. */
  readonly fetch = (_url: string, { body }: { body: string }) => {
    const world = this.#world;
    const object = world.sim.current as SimObject;
    return world.request(object, "an export", () => {
      const spans = spansIn(body).map((span) => this.#check(object, span));
      const isOld = world.now - Number(BigInt(spans[0]!.endTimeUnixNano) / 1_000_000n) > OLD_MS;
      const fate = isOld ? "takes" : world.random.weighted({ takes: 12, busy: 3, hangs: 1, "answer lost": 2 });
      if (fate === "hangs") return undefined;
      if (fate !== "busy") for (const span of spans) this.#taken.set(span, object);
      return () => {
        if (fate === "answer lost") throw new Error("Network connection lost.");
        const ok = fate === "takes";
        return { ok, status: ok ? 200 : 503, headers: new Map(), json: async () => ({}) };
      };
    });
  };

  /** Returns the span as it was first sent. */
  #check({ monitor }: SimObject, span: ReceivedSpan) {
    const world = this.#world;
    const run = monitor.runs.get(span.attributes["belay.run.id"]);
    if (!run) world.reached("a span exported after an erasure");
    const mayHaveContent = run && world.setup.tracing === "with content";
    must(
      mayHaveContent || !CONTENT.test(JSON.stringify(span)),
      "A span has no content unless asked for, and none that was erased",
    );

    const attributes = Object.entries(span.attributes).filter(([key]) => !CONTENT_ATTRIBUTE.test(key));
    const bare = { ...span, attributes: Object.fromEntries(attributes), status: { code: span.status.code } };
    const first = this.#sent.get(span.spanId) ?? bare;
    must(sameJson(first, bare), `${span.name} is the same each time that it is sent`);
    if (first !== bare) world.reached("a span exported again");
    this.#sent.set(span.spanId, first);
    return first;
  }

  audit() {
    const world = this.#world;
    if (!world.setup.tracing) return must(!this.#sent.size, "An agent with no tracing exports nothing");
    for (const object of world.objects.values()) {
      must(!object.disk.rows.has("spans"), "Spans that outlived an erasure are deleted once they are exported");
      const { first, depth } = object.monitor;
      const runs = (depth ? (first ? [first] : []) : world.runs).filter((run) => run.result);
      const spans = [...this.#taken].flatMap(([span, from]) => (from === object ? span : []));
      const roots = spans.filter((span) => span.name.startsWith("invoke_agent "));
      must(roots.length === runs.length, `Each run of ${object.name} has one invoke_agent span`);
      // An id can be used again after an erasure, and the spans of its runs then come in their order.
      for (const run of runs) {
        const index = roots.findIndex((span) => span.attributes["belay.run.id"] === run.id);
        must(index >= 0, `${run.id} has an invoke_agent span`);
        this.#auditRun(run, roots.splice(index, 1)[0]!);
      }
    }
  }

  #auditRun(run: SeenRun, root: ReceivedSpan) {
    const { stopReason } = run.result!;
    must(root.attributes["belay.run.stop_reason"] === stopReason, `The span of ${run.id} says how it ended`);
    must(!!root.status.code === (stopReason === "error"), "Only the span of a run that failed is an error");
    must(run.monitor.depth || !root.parentSpanId, "A run that was sent with no traceparent begins its trace");

    const calls = callsOf(run);
    const children = calls.flatMap((call) => childRunOf(this.#world, call.view.id) ?? []);
    const own = [...run.charges.values()].filter(({ id }) => !children.some((child) => child.charges.has(id)));
    const chats = this.#below(root, "chat");
    must(chats.length === own.length, `Each model request of ${run.id} has one chat span`);
    const counted = chats.flatMap((chat) => [chat, ...this.#below(chat, "settle_usage")]);
    must(
      sum(counted.map((span) => span.attributes["gen_ai.usage.output_tokens"])) ===
        sum(own.map(({ usage }) => usage.outputTokens)),
      `The spans of ${run.id} add up to its ledger`,
    );

    const tools = this.#below(root, "execute_tool");
    must(tools.length === calls.length, `Each call of ${run.id} has one execute_tool span`);
    for (const call of calls)
      this.#auditCall(
        call,
        tools.find((span) => span.attributes["belay.call.id"] === call.view.id),
      );
  }

  #auditCall({ view }: SeenCall, span: ReceivedSpan | undefined) {
    must(span?.attributes["belay.call.status"] === view.status, `The span of ${view.id} has its status`);
    const { attributes } = this.#below(span, "settle_tool").at(-1) ?? span;
    must(attributes["belay.settlement.state"] === view.settlement?.state, `The trace has the settlement of ${view.id}`);
    if (view.undo?.state === "done" || view.undo?.state === "failed") {
      const undo = this.#below(span, "undo_tool").at(-1);
      must(undo?.attributes["belay.undo.state"] === view.undo.state, `The trace has the undo of ${view.id}`);
    }
    if (!childRunOf(this.#world, view.id)) return;
    must(this.#below(span, "invoke_agent").length === 1, `The sub-agent of ${view.id} is below its call`);
    this.#world.reached("a sub-agent in a trace");
  }

  #below({ traceId, spanId }: ReceivedSpan, operation: string) {
    return [...this.#taken.keys()].filter(
      (span) => span.traceId === traceId && span.parentSpanId === spanId && span.name.startsWith(`${operation} `),
    );
  }
}

/** No frame says so, but the audit finds a session whose spans wait for ever. */
export function hasUnsentSpans({ disk, world }: SimObject) {
  return !!world.setup.tracing && !!disk.rows.get("head")?.includes('"traces":');
}

function sum(numbers: number[]) {
  return numbers.reduce((total, number) => total + number, 0);
}

import { onTestFinished, vi } from "vitest";
import { otlp } from "belay-agents/otel";
import type { OtlpOptions } from "../../src/otel/options.ts";
import { Log, start, until } from "../support/index.ts";
import { type ReceivedSpan, spansIn } from "./received.ts";

export const COLLECTOR_URL = "http://127.0.0.1:4318/v1/traces";

/** A collector in place of `fetch`, until the test ends. */
export class Collector {
  readonly requests = new Log<{ spans: ReceivedSpan[]; body: string }>("export");
  /** The spans of the requests that it answered with success. */
  readonly spans: ReceivedSpan[] = [];
  answer: (signal: AbortSignal) => Response | Promise<Response> = () => Response.json({});

  constructor() {
    const stub = vi.spyOn(globalThis, "fetch").mockImplementation(async (_url, init) => {
      const body = init!.body as string;
      const spans = spansIn(body);
      this.requests.push({ spans, body });
      const response = await this.answer(init!.signal!);
      if (response.ok) this.spans.push(...spans);
      return response;
    });
    onTestFinished(() => stub.mockRestore());
  }

  all(name: string) {
    return this.spans.filter((span) => span.name.startsWith(name));
  }

  /** Waits for the span whose name starts with this, or for a later one of them. */
  span(name: string, index = 0) {
    return until(
      () => this.all(name)[index],
      () => `${name} among ${this.spans.map((span) => span.name).join(", ")}`,
    );
  }
}

type Start = Parameters<typeof start>;

export function startTraced(agent: Start[0] = {}, options: Partial<OtlpOptions> = {}, setup: Start[1] = {}) {
  const collector = new Collector();
  return { collector, ...start(agent, { tracing: otlp(() => ({ url: COLLECTOR_URL, ...options })), ...setup }) };
}

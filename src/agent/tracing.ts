/** A symbol, since only the runtime calls it. */
export const CREATE_TRACER: unique symbol = Symbol("createTracer");

/** Where an agent's traces go. `otlp()` from `belay-agents/otel` makes one. */
export interface Tracing<Env = Cloudflare.Env> {
  /** For the runtime alone. */
  readonly [CREATE_TRACER]: (env: Env) => object | undefined;
}

/** Where an agent's traces go. `otlp()` from `belay-agents/otel` makes one. */
export interface Tracing<Env = Cloudflare.Env> {
  /** For the runtime alone. */
  readonly createTracer: (env: Env) => object | undefined;
}

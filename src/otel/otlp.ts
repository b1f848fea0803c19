import { CREATE_TRACER, type Tracing } from "../agent/tracing.ts";
import { messageOf } from "../protocol/errors.ts";
import type { Tracer } from "../work/tracer.ts";
import { exportSpans, type Settings } from "./export.ts";
import { traceparentOf } from "./ids.ts";
import { checkOtlpOptions, type OtlpOptions } from "./options.ts";
import { RULES } from "./rules.ts";

/**
 * Exports each run as a trace, as OTLP over HTTP with JSON. Give the result to `defineAgent` as `tracing`.
 * @param configure Returns the options, or nothing to turn tracing off. It runs whenever a session wakes.
 */
export function otlp<Env = Cloudflare.Env>(configure: (env: Env) => OtlpOptions | undefined): Tracing<Env> {
  if (typeof configure !== "function") throw new TypeError("otlp: Expected a function that returns the options.");
  return { [CREATE_TRACER]: (env) => tracerFor(() => configure(env)) };
}

/** A mistake in the options must not break a session. Its spans wait instead, so a deploy can still save them. */
function tracerFor(configure: () => OtlpOptions | undefined): Tracer | undefined {
  const settings = settingsOf(configure);
  return (
    settings && {
      rules: RULES,
      traceparent: traceparentOf,
      deliver: (ctx, consumer, signal) => exportSpans(ctx, settings, consumer, signal),
    }
  );
}

function settingsOf(configure: () => OtlpOptions | undefined): Settings | undefined {
  let options: OtlpOptions | undefined;
  try {
    options = configure();
  } catch {
    // The text of the app's own error may hold a secret.
    return { problem: "The function that was given to otlp() threw." };
  }
  try {
    if (options) checkOtlpOptions(options);
    return options ? { options } : undefined;
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

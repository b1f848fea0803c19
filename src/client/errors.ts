import type { ErrorCode } from "../protocol/errors.ts";
import type { AgentResult } from "../protocol/shapes/result.ts";

/** `unreachable`: no answer came. `bad_response`: something other than Belay answered, such as a proxy. */
export type ClientErrorCode = ErrorCode | "cancelled" | "invalid_output" | "unreachable" | "bad_response";

/** A request that the server refused, or that got no usable response. */
export class BelayError extends Error {
  override readonly name = "BelayError";
  /** The HTTP status, or 0 when no response came. */
  readonly status: number;
  /**
   * The server's error code, or one of the client's own: `unreachable` when no response came, `bad_response` when
   * something other than Belay responded, `cancelled` for a `Cancellation`, and `invalid_output` when an
   * `outputSchema` refuses an answer that fits its JSON Schema.
   */
  readonly code: ClientErrorCode;
  /** The seconds to wait before trying again, if the server named them. */
  readonly retryAfter?: number;

  constructor(
    status: number,
    code: ClientErrorCode,
    message: string,
    options?: ErrorOptions & { retryAfter?: number },
  ) {
    super(message, options);
    this.status = status;
    this.code = code;
    this.retryAfter = options?.retryAfter;
  }
}

// A shared symbol, unlike a class, is the same in every copy of this package on a page.
const CANCELLED = Symbol.for("belay.cancelled");

/** What `run()` throws for a cancelled run, when its `cancellation` option is `"throw"`. */
export type Cancellation = BelayError & {
  /** The cancelled run's result, with its partial reply and its usage. */
  readonly result: AgentResult;
};

export function cancellation(result: AgentResult): Cancellation {
  return Object.assign(new BelayError(409, "cancelled", "cancelled"), { result, [CANCELLED]: true });
}

/** True only for what `run()` throws for a cancelled run: never for another 409, or for an `AbortError`. */
export function isCancellation(error: unknown): error is Cancellation {
  return error instanceof Object && CANCELLED in error;
}

/** Whether the same request may well work a little later. */
export function isTransient(error: unknown): boolean {
  if (!(error instanceof BelayError)) return false;
  return error.code === "unreachable" || (error.status >= 500 && error.code !== "not_configured");
}

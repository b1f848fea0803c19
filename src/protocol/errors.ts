export const STATUS = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  busy: 409,
  run_conflict: 409,
  call_closed: 409,
  input_changed: 409,
  thread_conflict: 409,
  owner_conflict: 409,
  halt_conflict: 409,
  gone: 410,
  too_large: 413,
  refused: 422,
  rate_limited: 429,
  not_configured: 503,
  unavailable: 503,
} as const;

export type ErrorCode = keyof typeof STATUS;
/** Why a request was refused. */
export type ErrorBody = {
  /** The kind of refusal, for a program to act on. */
  code: ErrorCode;
  /** For a person. It names the wrong field, or the fix. */
  message: string;
};

/** A request that was turned down and changed nothing. */
export class Refusal extends Error {
  override readonly name = "Refusal";
  readonly code: ErrorCode;
  readonly status: number;

  constructor(code: ErrorCode, message: string, options?: { cause: unknown }) {
    super(message, options);
    this.code = code;
    this.status = STATUS[code];
  }

  toJSON(): ErrorBody {
    return { code: this.code, message: this.message };
  }
}

/** The text of whatever was thrown: user code and providers do not always throw an `Error`. */
export function messageOf(error: unknown): string {
  try {
    if (typeof error !== "object" || error === null) return String(error);
    const { message } = error as { message?: unknown };
    return typeof message === "string" ? message : String(JSON.stringify(error));
  } catch {
    return "An error that cannot be shown as text.";
  }
}

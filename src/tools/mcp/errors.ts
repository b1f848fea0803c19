// What a failure of the MCP client means, in words that hold no credential.
import {
  InsufficientScopeError,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
} from "@modelcontextprotocol/client";
import { SourceError } from "../source-runtime.ts";

/** A failure before the request was sent. */
export class SetupError extends SourceError {}

/** Whether the request is known not to be running: it was never sent, or the server answered it with an error. */
export function wasRefused(error: unknown): boolean {
  if (error instanceof SdkHttpError) return error.status < 500 && error.status !== 408;
  return error instanceof ProtocolError || error instanceof SetupError || error instanceof InsufficientScopeError;
}

/** Some servers refuse an unknown session with a 503, which otherwise may come after the work has run. */
export function blamesSession({ status, message }: SdkHttpError): boolean {
  return status === 503 && /session/i.test(message);
}

/** The answer says to try again later, and nothing about the session. */
export function isBusy({ status }: SdkHttpError): boolean {
  return status === 408 || status === 429;
}

/** The message completes "The MCP server ...". It quotes no HTTP body or network error, which may hold the URL. */
export function describeError(error: unknown): SourceError {
  if (error instanceof SourceError) return error;
  if (error instanceof ProtocolError) return new SourceError(`answered with an error: ${error.message}`, "refused");
  if (error instanceof InsufficientScopeError) {
    return new SourceError("answered HTTP 403, since the token lacks a scope.", "unauthorized", 403);
  }
  if (error instanceof SdkHttpError) {
    const { status } = error;
    return status === 401 || status === 403
      ? new SourceError(`answered HTTP ${status}. Check the source's \`headers\`.`, "unauthorized", status)
      : new SourceError(`answered HTTP ${status}.`, "http", status);
  }
  switch (error instanceof SdkError && error.code) {
    case SdkErrorCode.RequestTimeout:
      return new SourceError("did not answer in time.", "timeout");
    case SdkErrorCode.ConnectionClosed:
      return new SourceError("had not answered when the connection closed.", "unreachable");
    case SdkErrorCode.InvalidResult:
    case SdkErrorCode.UnsupportedResultType:
    case SdkErrorCode.ClientHttpUnexpectedContent:
      return new SourceError("sent an answer that is not valid MCP.", "invalid_answer");
    case SdkErrorCode.ListPaginationExceeded:
      return new SourceError("lists its tools over too many pages.", "invalid_answer");
    default:
      return new SourceError("could not be reached, or does not speak MCP over Streamable HTTP.", "unreachable");
  }
}

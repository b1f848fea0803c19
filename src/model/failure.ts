import { AISDKError, APICallError, LoadAPIKeyError, LoadSettingError } from "@ai-sdk/provider";
import type { Failure } from "../core/outcomes.ts";
import { messageOf } from "../protocol/errors.ts";
import { clip, count, dig } from "../protocol/json.ts";
import { asName } from "./values.ts";

/** Providers share no code for this. A match only has trimming tried sooner, so the list need not be complete. */
const TOO_LONG =
  /context.(length|window|size|limit)|(prompt|input) is too long|too many input tokens|maximum prompt length|(input|prompt) token count|input tokens exceed|model token limit|reduce the length of the messages|request.too.large/i;
/** Some servers refuse a file with a 500, and Workers AI's provider with a bare error. */
const BAD_FILE =
  /\b(image|audio|video|file)s?\b.{0,40}\bnot supported|not support\w* .{0,20}\b(image|audio|video|file)/i;

/** The stream ended, or fell silent, before the reply had finished. */
export class BrokenStream extends Error {}

/** The reply was whole, and asking again would bring another like it. */
export class UnusableReply extends Error {}

/** Classifies whatever a provider threw or sent, by what should be done about it. */
export function failureOf(error: unknown, streaming: boolean): Failure {
  const message = clip(messageOf(error), 2000);
  const status = statusOf(error);
  const kind = kindOf(error, message, status, streaming);
  const free = !streaming && (status !== undefined || isLocal(error) || kind === "invalid" || kind === "too_long");
  const isUnexplained = status === 500 || (status === undefined && streaming && !(error instanceof BrokenStream));
  const mayBeRefusal = kind === "transient" && isUnexplained;
  const mayFallBack = lacksSetting(error) || dig(error, "name") === "TimeoutError";
  return { kind, message, status, retryAfterMs: retryAfter(error), free, mayBeRefusal, mayFallBack };
}

function kindOf(error: unknown, message: string, status: number | undefined, streaming: boolean): Failure["kind"] {
  const name = dig(error, "name");
  if (error instanceof UnusableReply || name === "AbortError" || name === "TimeoutError") return "fatal";
  if (lacksSetting(error)) return "fatal";
  // In a stream this is a chunk that could not be read, and its text is the model's, whatever it may seem to say.
  if (isLocal(error)) return streaming ? "transient" : "invalid";
  // OpenAI's 429 for a prompt that is larger than a whole minute's allowance. No wait would help.
  if (message.includes("tokens must be reduced")) return "too_long";
  if (status === 408 || status === 429) return "transient";
  if (status === 401 || status === 402) return "fatal";

  const said = [message, dig(error, "code"), dig(error, "type"), dig(error, "responseBody")]
    .filter((word) => typeof word === "string")
    .join(" ");
  if (status === 413 || TOO_LONG.test(said)) return "too_long";
  if (BAD_FILE.test(message)) return "invalid";
  // Any other 4xx may be about the prompt. A 403 or 404 is also how a file's URL, or an expired item, is refused.
  if (status !== undefined) return status >= 500 ? "transient" : "invalid";
  if (said.includes("invalid_request")) return "invalid";
  return dig(error, "isRetryable") === false && !APICallError.isInstance(error) ? "fatal" : "transient";
}

function lacksSetting(error: unknown): boolean {
  return LoadAPIKeyError.isInstance(error) || LoadSettingError.isInstance(error);
}

/** Raised by the provider's package, about a setting, the prompt or a chunk. An empty body is the network's doing. */
function isLocal(error: unknown): boolean {
  return AISDKError.isInstance(error) && !APICallError.isInstance(error) && error.name !== "AI_EmptyResponseBodyError";
}

/** The status of a refusal. A stream that drops is reported with its 200, which says nothing. */
function statusOf(error: unknown): number | undefined {
  return ["statusCode", "status", "code"]
    .map((field) => Number(asName(dig(error, field))))
    .find((status) => status >= 400 && status < 600);
}

function retryAfter(error: unknown): number | undefined {
  if (!APICallError.isInstance(error)) return undefined;
  const { "retry-after-ms": ms, "retry-after": header } = error.responseHeaders ?? {};
  // Google says it in the body.
  const after = header ?? /"retryDelay":\s*"([\d.]+)s"/.exec(error.responseBody ?? "")?.[1];
  return count(Number(ms || NaN)) ?? count(Number(after || NaN) * 1000) ?? count(Date.parse(after ?? "") - Date.now());
}

// A user may replace a call's input, and the call can then wait for a manager under the same id.
import type { DecideBody } from "./commands.ts";
import type { ErrorBody } from "./errors.ts";
import { sameJson } from "./json.ts";
import type { Call } from "./shapes/call.ts";

/** Whether the call waits with another input than the one shown. An input that is hidden is not compared. */
export function hasOtherInput({ status, input }: Call, shownInput: unknown): boolean {
  if (status !== "awaiting_approval" || input === undefined || shownInput === undefined) return false;
  // A chat shows a null input as an empty object.
  return !sameJson(input ?? {}, shownInput ?? {});
}

/**
 * Sends a decision. A session of the first release refuses `shownInput`, and a model may write an input that is larger
 * than a request may be. In both cases the input is compared here.
 */
export function sendDecision<Body extends DecideBody>(
  body: Body,
  send: (body: Body) => Promise<Call>,
  read: () => Promise<Call>,
): Promise<Call> {
  return send(body).catch(async (error: ErrorBody) => {
    const isUnknown = error.code === "invalid_request" && error.message.includes('key: "shownInput"');
    const isTooLarge = error.code === "too_large" && body.shownInput !== undefined;
    if (!(isUnknown || isTooLarge) || hasOtherInput(await read(), body.shownInput)) throw error;
    return send({ ...body, shownInput: undefined });
  });
}

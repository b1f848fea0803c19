// The tool's own code that runs on what a client posts to a call, before the command is decided.
import type { CallRecord } from "../core/calls/records.ts";
import type { ToolOutput } from "../core/history/messages.ts";
import { messageOf, Refusal } from "../protocol/errors.ts";
import type { Json } from "../protocol/json.ts";
import { parseInput } from "../tools/definition.ts";
import type { WorkContext } from "./context.ts";
import { convertForModel } from "./output.ts";
import { withTimeout } from "./timeout.ts";
import { findToolCall } from "./tool-call.ts";

/** A posted output is kept even if the agent's code fails. The model then reads it as it is. */
export async function convertPostedOutput(
  ctx: WorkContext,
  call: CallRecord,
  output: Json,
): Promise<ToolOutput | undefined> {
  const found = await findToolCall(ctx, call).catch(() => undefined);
  // The hook gets a copy, since the output is yet to be stored.
  return found && convertForModel(ctx, found, structuredClone(output));
}

/** Refuses an approver's input that does not fit the tool's schema. */
export async function checkEditedInput(ctx: WorkContext, call: CallRecord, input: Json): Promise<void> {
  const unavailable = (why: string): never => {
    throw new Refusal("unavailable", `${why} Try again.`);
  };
  const found = await findToolCall(ctx, call).catch(() =>
    unavailable("The agent could not be loaded to check the input."),
  );
  // A tool that is gone fails the call with an error of its own, once the call is decided.
  if (!found) return;
  const findFault = (): Promise<string | undefined> => parseInput(found.tool, input).then(() => undefined, messageOf);
  const fault = await withTimeout(ctx.clock, found.agent.timeouts.stepMs, undefined, findFault).catch(() =>
    unavailable("The tool's schema took too long to check the input."),
  );
  if (fault !== undefined) throw new Refusal("invalid_request", `input does not fit the tool's schema. ${fault}`);
}

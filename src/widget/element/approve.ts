import type { Call, Client } from "../../client/index.ts";
import { sameJson } from "../../protocol/json.ts";

export class InputChanged extends Error {
  /** The call as it now stands. */
  readonly call: Call;

  constructor(call: Call) {
    super("The input has changed since it was shown, so nothing was approved. Read it again.");
    this.call = call;
  }
}

/** A manager's approval. A user who may decide the call may replace its input, and it can then wait again under the same id. */
export async function approveAsShown(client: Client, { id, input, approver }: Call): Promise<Call> {
  if (approver !== "user") return client.decide(id, { decision: true });
  const latest = await client.getCall(id);
  if (latest.status === "awaiting_approval" && !sameJson(latest.input, input)) throw new InputChanged(latest);
  // With the input named, a change at the last moment cannot take its place.
  return client.decide(id, { decision: true, input });
}
